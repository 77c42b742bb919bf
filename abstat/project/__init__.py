"""abstat check: a project's suite, its revisions and their builds."""
