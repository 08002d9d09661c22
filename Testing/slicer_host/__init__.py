"""Runs scripted modules without desktop Slicer: real MRML from slicer-core, and Qt under PythonQt's rules."""
