"""Plan to Record: the scheduler, its executors and the machine."""
