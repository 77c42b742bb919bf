"""The suite, written or found, and what a change does to it."""
