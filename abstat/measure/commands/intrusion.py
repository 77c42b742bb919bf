"""How much of a run's time on one core went to other work, and not to its own sleep or threads."""

import math

from abstat.machine.processes import Run

LOOK_INTERVAL = 0.005
_UNACCOUNTED = 30_000  # ns of each exit and wake-up that the kernel charges to nobody
_STEAL_TICK = 0.01
_IN_OTHER_THREADS = 0.01  # the share of CPU time beyond which the main thread says too little
_SURE = 3.0  # standard errors


def asleep(run: Run, *, sliced: bool) -> int:
    """Nanoseconds for which none of its threads was ready to run."""
    if run.never_slept(sliced=sliced):
        return 0
    return run.asleep if run.looks else run.off_cpu - run.kept_waiting


class Intrusion:
    """One variant's account.

    The kernel says for how long a main thread was kept waiting, which settles a program of one
    thread. For others, the launcher's looks sample how long all its threads were asleep; the
    rest of its time off the CPU is another's. That estimate is unbiased but noisy, so it is used
    only once the sleep that was seen cannot explain the time that is missing. Under slicing,
    the looks are close enough together to be used at once.
    """

    def __init__(self) -> None:
        self.needs_looks = False
        self._unexplained = self._asleep = 0

    def in_run(self, run: Run, *, sliced: bool, looked: bool, withheld: float) -> int:
        """Nanoseconds. `withheld` is the seconds that the hypervisor or a quota took meanwhile."""
        proven = run.kept_waiting
        if run.never_slept(sliced=sliced):
            if sliced:
                return run.off_cpu
            # An exit is not always counted as a sleep, so the count alone could hide a real one.
            if withheld:
                proven = min(run.off_cpu, proven + round(1e9 * (withheld + _STEAL_TICK)))
        elif run.ran and run.cpu - run.ran > _IN_OTHER_THREADS * run.cpu:
            self.needs_looks = True
            if looked and (sliced or self._has_a_neighbour(run)):
                return run.off_cpu - run.asleep
        return proven if sliced else max(0, proven - _UNACCOUNTED)

    def _has_a_neighbour(self, run: Run) -> bool:
        self._unexplained += run.off_cpu
        self._asleep += run.asleep
        look = 1e9 * LOOK_INTERVAL
        error = look * math.sqrt(1 + self._asleep / look)
        return self._unexplained - self._asleep > _SURE * error
