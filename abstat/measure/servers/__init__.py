"""Servers as variants, and the loads that are put on them."""
