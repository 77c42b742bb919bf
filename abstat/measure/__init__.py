"""Plan to Record: the scheduler, and the executors that it drives."""
