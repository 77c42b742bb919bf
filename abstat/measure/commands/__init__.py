"""The executors for commands: those that abstat times, and those that report their own figures."""
