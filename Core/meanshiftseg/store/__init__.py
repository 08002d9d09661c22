"""A study as stored text, and as a result folder."""
