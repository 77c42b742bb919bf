"""The benchmarks of pytest-benchmark and pytest-codspeed."""
