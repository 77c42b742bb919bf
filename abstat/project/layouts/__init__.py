"""For step 4 of a check: relinking both builds into many code layouts."""
