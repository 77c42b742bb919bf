"""The benchmark harnesses whose suites abstat can list and run, one file to each."""
