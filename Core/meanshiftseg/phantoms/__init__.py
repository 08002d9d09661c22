"""Synthetic images with exact truth, for the demo, the self-tests and the tests."""
