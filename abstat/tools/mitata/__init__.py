"""Scripts that use mitata."""
