"""The classes of the PriorMeanShift module."""
