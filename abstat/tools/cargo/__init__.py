"""`cargo bench`, with Criterion or libtest."""
