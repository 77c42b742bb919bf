"""Reading a git repository, and making clean copies of its revisions."""
