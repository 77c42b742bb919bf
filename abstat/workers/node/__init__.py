"""The worker for JavaScript. main.cjs starts it."""
