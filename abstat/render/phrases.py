"""Figures and names in words: the pieces from which sentences and table cells are made."""

import re
from collections.abc import Sequence

from abstat.model.metrics import title
from abstat.model.report import Change, Comparison, Report
from abstat.units import AS_A_FACTOR, percent, percent_within, quantity

_ROOM_FOR_NAMES = 80  # characters

# A last folder such as v2 is only a version, so the folder before a version stays.
_FOLDERS = re.compile(r"^([\w.~-]+/)+(?=\w)(?!v\d+[._])")


def short_function(name: str) -> str:
    """A function's name, without the folders of its package."""
    return _FOLDERS.sub("", name)


def title_of(comparison: Comparison) -> str:
    """The name of a comparison's metric, as a reader sees it."""
    return title(comparison.metric, comparison.unit)


def full_name(comparison: Comparison, report: Report) -> str:
    """A name for a comparison, as long as it takes to tell it from the report's others."""
    metric = title_of(comparison)
    if len(report.results) == 1 and not report.results[0].benchmark.named:
        return f"{comparison.candidate} ({metric})"
    if report.has_several_candidates:
        return f"{comparison.benchmark}, {comparison.candidate} ({metric})"
    return f"{comparison.benchmark} ({metric})"


def row_name(comparison: Comparison, report: Report) -> str:
    """The same for a gate's table, which need not say that it judges time."""
    if report.gated_metrics == {"wall"} and not report.has_several_candidates:
        return comparison.benchmark
    return full_name(comparison, report)


def names_of(comparisons: Sequence[Comparison], report: Report) -> str:
    """As many of their names as fit in a line."""
    return some_of([full_name(comparison, report) for comparison in comparisons])


def some_of(names: Sequence[str]) -> str:
    """As many of the names as fit in a line, and a count of the rest."""
    shown = len(names)
    length = 0
    for index, name in enumerate(names):
        length += len(name)
        if length > _ROOM_FOR_NAMES:
            shown = max(1, index)
            break
    text = ", ".join(names[:shown])
    if len(names) > shown:
        text += f" and {len(names) - shown} more"
    return text


def ends_text(middle: float, half_width: float, unit: str) -> tuple[str, str]:
    """The two ends of an interval, as quantities."""
    return quantity(middle - half_width, unit), quantity(middle + half_width, unit)


def signed_size(comparison: Comparison) -> str:
    """The change without its interval; or the difference, where there is no ratio."""
    if comparison.change is not None:
        return percent(comparison.change)
    amount = quantity(comparison.difference, comparison.unit)
    return f"+{amount}" if comparison.difference > 0 else amount


def too_few(comparison: Comparison) -> str | None:
    """Words in place of an interval that runs from below no change to many times over."""
    if comparison.low is None or comparison.high is None:
        return None
    if comparison.low > 0 or comparison.high < AS_A_FACTOR:
        return None
    return "too few rounds" if "paired" in comparison.method else "too few samples"


def change_text(comparison: Comparison) -> str:
    """The change with its interval, as short as a table cell needs it."""
    if comparison.identical:
        return "identical"
    if comparison.untouched:
        return "untouched"
    change = signed_size(comparison)
    if lack := too_few(comparison):
        return f"{change} ({lack})"
    if comparison.change is not None and comparison.low is not None and comparison.high is not None:
        return percent_within(comparison.change, comparison.low, comparison.high)
    if comparison.difference_margin is None:
        return f"{change} (no interval)"
    low, high = ends_text(comparison.difference, comparison.difference_margin, comparison.unit)
    return f"{change} ({low} to {high})"


def estimate_text(change: Change) -> str:
    """A change, with its interval if it has one."""
    if change.interval is None:
        return percent(change.estimate)
    return percent_within(change.estimate, *change.interval)


def why_no_interval(comparison: Comparison) -> str:
    """What a comparison with no interval would need."""
    fewest = min(comparison.baseline_n, comparison.n)
    if fewest == 0:
        return "an interval needs the number of samples, which the file leaves out"
    if fewest == 1:
        counts = f"{comparison.baseline_n} and {comparison.n}"
        return f"an interval needs at least 2 samples a side, not {counts}"
    if comparison.method.startswith("sequential"):
        return "an interval needs more rounds"
    return "an interval needs the deviation, which the file leaves out"
