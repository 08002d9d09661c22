"""The study model: scans, findings and what people did to them, free of Slicer and of files."""
