"""Reading images, seeds and settings, and writing results."""
