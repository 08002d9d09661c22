"""Grids, volumes and ellipsoids in physical space."""
