"""Gradient vector flow, and its mean shift variant (Keuper et al., ICPR 2010)."""
