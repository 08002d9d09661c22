"""What the slice and 3D views show: the right scan, window, place and labels."""
