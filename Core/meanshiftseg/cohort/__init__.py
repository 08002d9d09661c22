"""Running a whole study from a manifest, on any executor."""
