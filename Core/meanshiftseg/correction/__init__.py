"""A person's corrections to an outline of either method: points that are in or out, and a tighter or looser fit."""
