"""From the launcher's runs to a Block."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median

from abstat.machine.processes import Counting, Run
from abstat.measure.commands.intrusion import asleep
from abstat.model.pacing import Pacing
from abstat.model.record import Block, Conditions

_MOSTLY_ON_CPU = 0.1  # the share of its time off the CPU, below which a run had the core to itself
_FEWEST_SWAPS = 3


def _seconds(nanoseconds: float) -> float:
    return round(nanoseconds) / 1e9


def _counted(run: Run, counting: Counting, count: int) -> int | None:
    return count if run.counting == counting else None


def _switches(run: Run) -> int | None:
    if not run.sleeps + run.preemptions:  # even exiting is one, so this system does not count
        return None
    probes = run.pauses if run.probing else 0
    return run.sleeps + max(0, run.preemptions - probes)


# How each metric but time is read from a run; None where this run does not tell.
_READERS: dict[str, Callable[[Run], float | None]] = {
    "user": lambda run: _seconds(run.user),
    "system": lambda run: _seconds(run.system),
    "rss": lambda run: run.rss,
    "page_faults": lambda run: run.minor_faults + run.major_faults,
    "context_switches": _switches,
    "cycles": lambda run: _counted(run, Counting.ALL, run.cycles),
    "instructions": lambda run: _counted(run, Counting.ALL, run.instructions),
    "cycles_user": lambda run: _counted(run, Counting.USER, run.cycles),
    "instructions_user": lambda run: _counted(run, Counting.USER, run.instructions),
}


def _readings(runs: Sequence[Run]) -> dict[str, tuple[float, ...]]:
    """The metrics that every one of the runs has."""
    readings = {}
    for name, read in _READERS.items():
        values = tuple(float(value) for value in map(read, runs) if value is not None)
        if len(values) == len(runs):
            readings[name] = values
    return readings


def _is_crowded(run: Run, pacing: Pacing) -> bool:
    """Whether it was preempted often while the core stayed its own: by its own threads, then."""
    swaps = run.preemptions - run.pauses - run.sleeps
    expected = max(_FEWEST_SWAPS, run.turns / 1e9 / pacing.crowded_interval)
    return run.off_cpu < _MOSTLY_ON_CPU * run.turns and swaps >= expected


def _still_lost(runs: Sequence[Run], conditions: Conditions, *, is_corrected: bool) -> float:
    """Seconds that other work is known to have taken from whole runs, and that are left in."""
    off_cpu = _seconds(sum(run.off_cpu for run in runs)) - conditions.excluded
    known = max(conditions.steal, conditions.throttled) - conditions.excluded
    if not is_corrected:
        known = max(known, _seconds(sum(run.kept_waiting for run in runs)))
    return round(max(0.0, min(off_cpu, known)), 9)


def block_of(
    runs: Sequence[Run],
    start: float,
    around: Conditions,
    pacing: Pacing,
    intrusions: Sequence[int] | None = None,
    *,
    one_thread: bool = False,
) -> Block:
    """One variant's consecutive runs as a block.

    `around` holds what was read around the runs, and the turn's length if they were sliced.
    `intrusions` are the nanoseconds that other work took of each run, and are left out of its time.
    A neighbour that wakes often and briefly preempts a program just as its own threads would, so
    one that is known to have `one_thread` is never called crowded.
    """
    is_sliced = around.turn is not None
    taken = intrusions or [0] * len(runs)
    walls = []
    for run, intrusion in zip(runs, taken, strict=True):
        # Being stopped and started is not the variant's time.
        elapsed = run.turns - run.overhead if is_sliced else run.elapsed
        walls.append(elapsed - intrusion)
    sleep = _seconds(sum(asleep(run, sliced=is_sliced) for run in runs))
    clocks = [run.hz / 1e9 for run in runs if run.hz]
    conditions = replace(
        around,
        span=_seconds(sum(walls)),
        excluded=_seconds(max(0, sum(taken))),
        asleep=round(max(0.0, sleep - around.steal - around.throttled), 9),
        probing=_seconds(sum(run.probing for run in runs)),
        orphans=float(sum(run.orphans for run in runs)),
        ghz=median(clocks) if clocks else None,
    )
    if is_sliced:
        napped = fmean(not run.never_slept(sliced=True) for run in runs)
        conditions = replace(conditions, napped=napped)
    else:
        lost = _still_lost(runs, conditions, is_corrected=intrusions is not None)
        crowded = 0.0
        if not one_thread:
            crowded = fmean(_is_crowded(run, pacing) for run in runs)
        conditions = replace(conditions, lost=lost, crowded=crowded)
    readings = {"wall": tuple(map(_seconds, walls)), **_readings(runs)}
    return Block(readings, runs=len(runs), start=start, conditions=conditions)
