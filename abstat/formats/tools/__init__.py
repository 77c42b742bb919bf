"""A reader for each tool's own format."""
