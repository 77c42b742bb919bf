"""A folder for each tool whose suites abstat runs. Only known.py names those folders."""
