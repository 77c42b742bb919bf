"""The trial: untimed work that shows what a row costs, when it settles, and what cores it needs.

Each executor supplies the steps, which are runs of a command, blocks of calls or bursts of load.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from abstat.measure.context import RunContext
from abstat.model import caveats
from abstat.model.pacing import Pacing
from abstat.model.record import Caveat

_RECENT_SHARE = 1 / 3  # of a trial's steps, which show the lasting state


class Usage(NamedTuple):
    """What some work used of the machine, in seconds."""

    span: float = 0.0  # for which the work lasted, or would last with a core for each thread
    cpu: float = 0.0  # in all threads
    ready: float = 0.0  # for which threads ran or waited for a core, added up
    asleep: float = 0.0

    def is_parallel(self, pacing: Pacing) -> bool:
        """Whether the work used several cores; or, since those may be busy, had the threads to."""
        uses_cores = self.cpu > pacing.parallel_cores * self.span
        return uses_cores or self.ready > pacing.parallel_threads * self.span


class Step(NamedTuple):
    """One variant's part in one step of a trial."""

    runs: int
    seconds: float  # for all the runs, with whatever surrounds them
    figure: float  # for one run. The figure falls as the variant warms up.
    usage: Usage = Usage()


class Limits(NamedTuple):
    """When a trial may end."""

    least_seconds: float
    most_seconds: float
    fewest_steps: int = 1
    most_steps: float = math.inf
    settled_within: float = math.inf  # multiple of the lasting figure at which a variant is warm


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What the trial showed of one variant."""

    cost: float  # seconds for the quickest run, with whatever surrounds a run
    best_figure: float
    settling_runs: int  # that a new process needs to get warm
    is_settled: bool  # False if the figure was still falling when the trial ended
    is_parallel: bool
    usage: Usage  # once the variant is warm


def try_out(
    take_step: Callable[[], Mapping[int, Step]], limits: Limits, pacing: Pacing
) -> dict[int, Trial]:
    """Take steps until the variants have settled, and any sign of being parallel has lasted."""
    steps: dict[int, list[Step]] = {}
    seconds = 0.0
    enough = limits.least_seconds
    for count in itertools.count(1):
        latest = take_step()
        for variant, step in latest.items():
            steps.setdefault(variant, []).append(step)
        seconds += max(step.seconds for step in latest.values())
        is_over = seconds >= limits.most_seconds or count >= limits.most_steps
        if count < limits.fewest_steps or (seconds < enough and not is_over):
            continue
        # A compiler works in stages, so a figure must hold for as long as it took to reach.
        enough = 2 * max(_seconds_to_settle(own, limits.settled_within) for own in steps.values())
        seems_parallel = any(_recent_usage(own).is_parallel(pacing) for own in steps.values())
        is_in_doubt = seems_parallel and seconds < pacing.parallel_watch
        if (is_over or seconds >= enough) and not is_in_doubt:
            break
    return {variant: trial_of(own, limits.settled_within, pacing) for variant, own in steps.items()}


def trial_of(steps: Sequence[Step], settled_within: float, pacing: Pacing) -> Trial:
    """What one variant's steps show."""
    usage = _recent_usage(steps)
    return Trial(
        cost=min(step.seconds / step.runs for step in steps),
        best_figure=min(step.figure for step in steps),
        settling_runs=sum(step.runs for step in _cold(steps, settled_within)),
        is_settled=not _is_falling([step.figure for step in steps], pacing),
        is_parallel=usage.is_parallel(pacing),
        usage=usage,
    )


def cores_for(
    parallel: Sequence[str], row: str, context: RunContext
) -> tuple[tuple[int, ...], list[Caveat]]:
    """The cores to pin a row to, given its parallel variants. No core at all means no pinning."""
    if not parallel or not context.may_unpin:
        return context.placement.cpus, []
    caller = context.settings.caller
    return (), [caveats.SEVERAL_CORES.caveat(row, caller=caller, name=parallel[0])]


def _recent(steps: Sequence[Step]) -> Sequence[Step]:
    return steps[-math.ceil(_RECENT_SHARE * len(steps)) :]


def _recent_usage(steps: Sequence[Step]) -> Usage:
    return Usage(*map(sum, zip(*(step.usage for step in _recent(steps)), strict=True)))


def _cold(steps: Sequence[Step], settled_within: float) -> list[Step]:
    """The steps before the first whose figure is about as low as the last steps' figures."""
    warm = settled_within * median(step.figure for step in _recent(steps))
    return list(itertools.takewhile(lambda step: step.figure > warm, steps))


def _seconds_to_settle(steps: Sequence[Step], settled_within: float) -> float:
    return sum(step.seconds for step in _cold(steps, settled_within))


def _is_falling(figures: Sequence[float], pacing: Pacing) -> bool:
    last_half = figures[(len(figures) - 1) // 2 :]
    middle = len(last_half) // 2
    if not middle:
        return False
    return min(last_half[:middle]) > pacing.still_warming * max(last_half[middle:])
