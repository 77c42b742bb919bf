"""Relinking two builds into many code layouts, paired between them."""
