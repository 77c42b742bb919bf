"""Files to Record: one reader for each format."""
