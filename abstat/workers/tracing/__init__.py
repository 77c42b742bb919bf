"""The folder that a traced run has first on PYTHONPATH, so that each Python loads the tracer."""
