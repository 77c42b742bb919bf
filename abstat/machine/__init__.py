"""What abstat asks of a machine, and Linux's answer."""
