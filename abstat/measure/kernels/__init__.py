"""The executor for functions, and its workers."""
