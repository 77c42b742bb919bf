"""Finding the benchmarks of a project that has no suite."""
