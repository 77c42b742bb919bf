"""Where a row's times are far from those that the project's own tool gives.

The tool's runs are brief and do not alternate, so only a gross gap counts.
"""

from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from abstat.analysis.samples import series_by_round, wall_time
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Benchmark
from abstat.units import percent, quantity


class ToolTime(NamedTuple):
    """One side's time in one run by the tool."""

    seconds: float
    crowding: float = 1.0  # the factor by which other work may have raised the seconds


ToolTimes = Mapping[int, ToolTime]
"""By variant, for each that gave a figure."""


def first_times(benchmark: Benchmark) -> ToolTimes:
    """The times of the survey's reference run."""
    times = {}
    for index, variant in enumerate(benchmark.variants):
        if variant.reference:
            times[index] = ToolTime(variant.reference)
    return times


def disagreements(benchmark: Benchmark, times: ToolTimes, *, is_screen: bool) -> dict[str, str]:
    """Each gross gap between abstat and the tool, in words, under a key for the kind of gap.

    A screen may be slower than the tool: it is cold, and may keep a parallel row on one core.
    """
    found = {}
    usual = {}
    for index, theirs in times.items():
        variant = benchmark.variants[index]
        ours = series_by_round(variant.measured, wall_time).values
        if not len(ours) or not theirs.seconds:
            continue
        usual[index] = median(ours)
        text = (
            f"{variant.name} takes {quantity(usual[index], 's')} under abstat, and "
            f"{quantity(theirs.seconds, 's')} under its own tool"
        )
        if theirs.seconds / theirs.crowding > THRESHOLDS.far_from_tool * usual[index]:
            found[f"{index} is quicker"] = text
        elif not is_screen and min(ours) > THRESHOLDS.far_from_tool * theirs.seconds:
            found[f"{index} is slower"] = text
    if not usual.get(0):
        return found
    for index in usual.keys() - {0}:
        our_ratio = usual[index] / usual[0]
        their_ratio = times[index].seconds / times[0].seconds
        allowed = (1 + THRESHOLDS.missed_slowdown) * max(1.0, our_ratio)
        if our_ratio > THRESHOLDS.far_from_tool:  # the row fails, whatever the size of that
            return {}
        if our_ratio < 1 / THRESHOLDS.far_from_tool:  # blocks that suit the baseline cost it more
            found.pop(f"{index} is slower", None)
        if their_ratio / times[index].crowding > allowed:
            found[f"{index} slows down"] = (
                f"{benchmark.variants[index].name} changes by {percent(our_ratio - 1)} under "
                f"abstat, and by {percent(their_ratio - 1)} under its own tool"
            )
    return found
