"""From a worker's own timing and the system's accounts, where a block's time went."""

from typing import NamedTuple

from abstat.machine.processes import Account
from abstat.measure.kernels.replies import Timed

_CLOCK_SKEW = 20e-6  # seconds; the thread's and the process's accounts are not read at one instant
_REPLYING = 100e-6  # CPU seconds, at most, that a worker spends on a request and its reply
_SLOWEST_REPLY = 500e-6  # the same, when its caches are cold
_READING_CLOCKS = 5e-6  # CPU seconds, at most, for each call that is timed by itself
_MATERIAL_HELP = 0.2  # of the main thread's CPU time; a runtime's housekeeping takes less


class Timing(NamedTuple):
    """Where the time of some calls went, in seconds."""

    wall: float
    cpu: float
    lost: float = 0.0  # to other work, for certain
    in_threads: float = 0.0  # CPU time in its other threads
    background: float = 0.0  # CPU time that its threads took outside any block
    has_children: bool = False
    at_least: float = 0.0  # by the system's account, whatever the worker's own clock says
    queued: float = 0.0  # of the round trip, in which the worker or abstat waited for a core

    def plus(self, other: "Timing") -> "Timing":
        """The timing of both sets of calls together."""
        return Timing(
            self.wall + other.wall,
            self.cpu + other.cpu,
            self.lost + other.lost,
            self.in_threads + other.in_threads,
            self.background + other.background,
            self.has_children or other.has_children,
            self.at_least + other.at_least,
            self.queued + other.queued,
        )


def _cpu_in_other_threads(earlier: Account, later: Account) -> float:
    seconds = (later.process_cpu - earlier.process_cpu) - (later.thread_cpu - earlier.thread_cpu)
    return seconds if seconds > _CLOCK_SKEW else 0.0


def unaccounted(timed: Timed) -> Timing:
    """The timing where the system keeps no accounts. Only several cores' work shows threads."""
    excess = timed.cpu - timed.wall
    if excess > max(_REPLYING, _MATERIAL_HELP * timed.wall):
        return Timing(timed.wall, timed.cpu, in_threads=excess)
    return Timing(timed.wall, min(timed.cpu, timed.wall))


def accounted(
    timed: Timed, round_trip: float, previous: Account | None, before: Account, after: Account
) -> Timing:
    """The timing of a block, with the accounts read `before` its request and `after` its reply.

    `previous` was read after the worker's last block, and `round_trip` is the seconds from the
    request to the reply.
    """
    own_cpu = after.thread_cpu - before.thread_cpu
    in_threads = _cpu_in_other_threads(before, after)
    # Threads that share the core may have run on between the reply and the reading.
    beyond_the_block = after.process_cpu - before.process_cpu - timed.cpu - timed.untimed_cpu
    late = min(in_threads, max(0.0, beyond_the_block - _REPLYING))
    in_threads -= late
    if in_threads <= _MATERIAL_HELP * own_cpu:
        in_threads = 0.0
    background = late
    if previous is not None:
        background += _cpu_in_other_threads(previous, before)

    # The CPU clock is read outside the wall clock, so it also holds the cost of reading them.
    cpu = timed.cpu if in_threads else min(timed.cpu, timed.wall)
    lost = timed.wall - cpu
    queued = round_trip - own_cpu - _REPLYING
    if not _stayed_awake(before, after):
        queued = after.delay - before.delay
        # Its sleep is its own. Of its wait for a core, only what cannot lie outside the timed
        # calls is proven to be another's.
        idle_outside = (round_trip - timed.wall) - max(0.0, own_cpu - cpu)
        delay_inside = (after.delay - before.delay) - max(0.0, idle_outside)
        lost = min(lost, delay_inside - in_threads)
    return Timing(timed.wall, cpu, max(0.0, lost), in_threads, background, queued=max(0.0, queued))


def least_time(timed: Timed, calls: int, before: Account, after: Account) -> float:
    """The seconds that a block's calls must have taken, since they used that much CPU time."""
    seconds = after.thread_cpu - before.thread_cpu - _SLOWEST_REPLY
    if timed.untimed_cpu:
        seconds -= timed.untimed_cpu + calls * _READING_CLOCKS
    return max(0.0, seconds)


def _stayed_awake(before: Account, after: Account) -> bool:
    if before.sleeps is None or after.sleeps is None:
        return False
    waits_for_next_request = 1 if after.is_asleep else 0
    return after.sleeps - before.sleeps <= waits_for_next_request
