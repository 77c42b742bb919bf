"""Step 3 of a check: whether both sides run the same thing."""
