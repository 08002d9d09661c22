"""Prior-constrained scale-space mean shift (Okada, Singh and Ramesh)."""
