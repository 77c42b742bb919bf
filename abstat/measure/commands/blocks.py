"""From the launcher's runs to a Block."""

from collections.abc import Mapping, Sequence
from statistics import median

from abstat.machine.launcher import Counting, Run
from abstat.model.record import Block, Metric

COMMAND_METRICS = {
    "wall": Metric("s", source="monotonic clock"),
    "user": Metric("s", source="wait4"),
    "system": Metric("s", source="wait4"),
    "rss": Metric("B", source="wait4"),
}
SLICED_WALL = Metric("s", source="sum of its turns")
COUNTED_METRICS = {
    "cycles": Metric("cycles", source="hardware counter"),
    "instructions": Metric("instructions", source="hardware counter"),
    "cycles_user": Metric("cycles", source="hardware counter, user mode only"),
    "instructions_user": Metric("instructions", source="hardware counter, user mode only"),
}
_UNACCOUNTED = 30_000  # ns of each exit and wake-up that the kernel charges to nobody
_CROWDED_INTERVAL = 10_000_000  # ns; threads that share a core swap more often than this


def _seconds(nanoseconds: float) -> float:
    return round(nanoseconds) / 1e9


def _crowded(run: Run) -> bool:
    """Preempted again and again while the core stayed its own: by its own threads, then."""
    preempted = run.preemptions - run.pauses - run.sleeps
    return run.off_cpu < 0.1 * run.turns and preempted >= max(3, run.turns / _CROWDED_INTERVAL)


def block_of(
    runs: Sequence[Run],
    start: float,
    surroundings: Mapping[str, float],
    *,
    sliced: bool = False,
    one_thread: bool = False,
) -> Block:
    """`surroundings` holds what was read around the runs: steal, throttling and sensors.

    A neighbour that wakes often and briefly preempts a program just as its own threads would,
    so one known to have `one_thread` is never called crowded.
    """
    walls = [
        # Being stopped and started is not the variant's time, nor is what others took.
        run.turns - run.overhead - run.lost(sliced=True) if sliced else run.elapsed
        for run in runs
    ]
    readings = {
        "wall": tuple(map(_seconds, walls)),
        "user": tuple(_seconds(run.user) for run in runs),
        "system": tuple(_seconds(run.system) for run in runs),
        "rss": tuple(float(run.rss) for run in runs),
    }
    for counting, suffix in ((Counting.ALL, ""), (Counting.USER, "_user")):
        if all(run.counting == counting for run in runs):
            readings[f"cycles{suffix}"] = tuple(float(run.cycles) for run in runs)
            readings[f"instructions{suffix}"] = tuple(float(run.instructions) for run in runs)

    off_cpu = _seconds(sum(run.off_cpu for run in runs))
    denied = _seconds(sum(max(0, run.lost(sliced=sliced) - _UNACCOUNTED) for run in runs))
    withheld = max(surroundings.get("steal", 0.0), surroundings.get("throttled", 0.0))
    lost = min(off_cpu, max(denied, withheld))
    signals = {
        **surroundings,
        "span": _seconds(sum(walls)),
        "excluded" if sliced else "lost": denied if sliced else lost,
        "probing": _seconds(sum(run.probing for run in runs)),
        "orphans": sum(run.orphans for run in runs),
        "crowded": 0 if sliced or one_thread else sum(map(_crowded, runs)) / len(runs),
        "ghz": median([run.hz for run in runs if run.hz] or [0]) / 1e9,
    }
    signals = {name: float(value) for name, value in signals.items() if value}
    return Block(readings, runs=len(runs), start=start, signals=signals)
