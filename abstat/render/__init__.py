"""Report to text, in each output format."""
