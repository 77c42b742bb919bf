"""Scripts that use tinybench."""
