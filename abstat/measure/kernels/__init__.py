"""The executor for kernels and for suites of them, which run in workers."""
