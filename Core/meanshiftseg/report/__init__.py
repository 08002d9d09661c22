"""A run's folder, with the pages on which people review it."""
