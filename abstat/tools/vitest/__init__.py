"""`vitest bench`."""
