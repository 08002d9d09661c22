"""Scenarios for the real application, driven by mouse and key events. They use unittest, since Slicer has no pytest."""
