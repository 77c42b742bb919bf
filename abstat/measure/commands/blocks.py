"""From the launcher's runs to a Block."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from abstat.machine.processes import Counting, Run
from abstat.measure.commands.intrusion import asleep
from abstat.model.record import Block, Conditions

_CROWDED_INTERVAL = 10_000_000  # ns; threads that share a core swap more often than this


def _seconds(nanoseconds: float) -> float:
    return round(nanoseconds) / 1e9


def _counted(run: Run, counting: Counting, count: int) -> int | None:
    return count if run.counting == counting else None


def _switches(run: Run) -> int | None:
    if not run.sleeps + run.preemptions:  # even exiting is one, so this kernel does not count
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
    readings = {}
    for name, read in _READERS.items():
        values = tuple(float(value) for run in runs if (value := read(run)) is not None)
        if len(values) == len(runs):
            readings[name] = values
    return readings


def _crowded(run: Run) -> bool:
    """Preempted again and again while the core stayed its own: by its own threads, then."""
    preempted = run.preemptions - run.pauses - run.sleeps
    return run.off_cpu < 0.1 * run.turns and preempted >= max(3, run.turns / _CROWDED_INTERVAL)


def block_of(
    runs: Sequence[Run],
    start: float,
    around: Conditions,
    intrusions: Sequence[int] | None = None,
    *,
    one_thread: bool = False,
) -> Block:
    """`around` holds what was read around the runs, and the turn's length if they were sliced.

    `intrusions` are what other work took of each run, and are left out of its time. A neighbour
    that wakes often and briefly preempts a program just as its own threads would, so one known
    to have `one_thread` is never called crowded.
    """
    taken = intrusions or [0] * len(runs)
    conditions = replace(around, excluded=_seconds(max(0, sum(taken))))
    walls: list[float]
    if around.turn is not None:  # being stopped and started is not the variant's time
        walls = [run.turns - run.overhead - took for run, took in zip(runs, taken, strict=True)]
    else:
        walls = [run.elapsed - took for run, took in zip(runs, taken, strict=True)]
        off_cpu = _seconds(sum(run.off_cpu for run in runs)) - conditions.excluded
        waiting = 0.0 if intrusions else _seconds(sum(run.kept_waiting for run in runs))
        withheld = max(around.steal, around.throttled) - conditions.excluded
        conditions = replace(
            conditions,
            lost=round(max(0.0, min(off_cpu, max(waiting, withheld))), 9),
            crowded=0.0 if one_thread else sum(map(_crowded, runs)) / len(runs),
        )
    sleep = _seconds(sum(asleep(run, sliced=around.turn is not None) for run in runs))
    clocks = [run.hz / 1e9 for run in runs if run.hz]
    conditions = replace(
        conditions,
        span=_seconds(sum(walls)),
        asleep=round(max(0.0, sleep - around.steal - around.throttled), 9),
        probing=_seconds(sum(run.probing for run in runs)),
        orphans=float(sum(run.orphans for run in runs)),
        ghz=median(clocks) if clocks else None,
    )
    readings = {"wall": tuple(map(_seconds, walls)), **_readings(runs)}
    return Block(readings, runs=len(runs), start=start, conditions=conditions)
