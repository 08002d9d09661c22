"""The ``meanshiftseg`` command."""
