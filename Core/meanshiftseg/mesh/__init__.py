"""Closed triangle meshes that deform in a force field."""
