"""How much of a run's time on one core went to other work, and not to its own sleep or threads."""

import math

from abstat.machine.processes import Run
from abstat.model.pacing import Pacing
from abstat.model.record import Conditions

_UNACCOUNTED = 30_000  # ns of each exit and wake-up that Linux charges to nobody
_STEAL_TICK = 0.01  # seconds: the resolution of /proc/stat


def asleep(run: Run, *, sliced: bool) -> int:
    """Nanoseconds for which none of a run's threads was ready."""
    if run.never_slept(sliced=sliced):
        return 0
    if run.looks:
        return run.asleep
    return run.off_cpu - run.kept_waiting


def needs_polls(run: Run, pacing: Pacing, *, sliced: bool) -> bool:
    """Whether so much ran in other threads that the main thread's account says too little."""
    if run.never_slept(sliced=sliced) or not run.ran:
        return False
    return run.cpu - run.ran > pacing.other_threads_share * run.cpu


class Intrusion:
    """Works out what other work took from each run of one variant.

    Linux says for how long a main thread was kept waiting, which settles a program of one thread.
    For others, the launcher's polls sample how long all its threads were asleep, and the rest of
    its time off the CPU is another's. That estimate is unbiased but noisy, so it is used only once
    the sleep that was seen cannot explain the time that is missing. In turns, the polls are close
    enough together to be used at once.
    """

    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing
        self._off_cpu = 0
        self._asleep = 0

    def in_run(self, run: Run, around: Conditions, was_polled: bool) -> int:
        """Nanoseconds that were taken from this run, whose block met the conditions `around`."""
        sliced = around.turn is not None
        proven = run.kept_waiting
        if run.never_slept(sliced=sliced):
            if sliced:
                return run.off_cpu
            # An exit is not always counted as a sleep, so the count alone could hide a real one.
            if withheld := around.steal + around.throttled:
                proven = min(run.off_cpu, proven + round(1e9 * (withheld + _STEAL_TICK)))
        elif was_polled and needs_polls(run, self._pacing, sliced=sliced):
            trusts_polls = sliced or self._has_a_neighbour(run)
            if trusts_polls:
                return run.off_cpu - run.asleep
        if sliced:
            return proven
        return max(0, proven - _UNACCOUNTED)

    def _has_a_neighbour(self, run: Run) -> bool:
        self._off_cpu += run.off_cpu
        self._asleep += run.asleep
        interval = 1e9 * self._pacing.poll_interval
        error = interval * math.sqrt(1 + self._asleep / interval)
        return self._off_cpu - self._asleep > self._pacing.neighbour_errors * error
