"""What the two Slicer modules share. No other part of the package imports ``slicer`` or ``qt``."""
