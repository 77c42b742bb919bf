"""abstat doctor and abstat clock: how far a machine's timings can be trusted."""
