"""Scripts that use benchmark.js."""
