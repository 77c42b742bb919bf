"""Step 2 of a check: list the rows, and see what each row touches."""
