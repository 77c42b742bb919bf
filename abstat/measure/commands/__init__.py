"""The executors for commands, around one runner."""
