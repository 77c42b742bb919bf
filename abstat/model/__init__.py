"""What abstat talks about: specs, plans, records, reports, metrics and caveats."""
