"""The classes of the MSGVFSurface module."""
