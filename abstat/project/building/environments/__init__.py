"""The virtual environment that each revision of a Python project gets."""
