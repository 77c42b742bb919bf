"""Jobs, each joining measuring, reading, analysis and rendering."""
