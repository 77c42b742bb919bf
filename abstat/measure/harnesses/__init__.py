"""The executor for the suites of harnesses, whose programs time themselves."""
