"""Measurements from an image and a mask alone."""
