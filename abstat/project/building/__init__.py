"""Step 1 of a check: build both revisions."""
