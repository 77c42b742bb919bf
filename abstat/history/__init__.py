"""abstat track and abstat history: results over time."""
