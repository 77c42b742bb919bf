"""Columns of numbers, as people save them."""
