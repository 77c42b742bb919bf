"""What a change reaches, and what no benchmark runs, in words."""

from collections.abc import Sequence
from statistics import median_high

from abstat.model.report import Comparison, Report
from abstat.render.phrases import short_function, some_of
from abstat.units import percent

_MOST_FAILURES = 3  # that are told of
_MOST_FUNCTIONS = 4


def screened_out(comparisons: Sequence[Comparison]) -> str:
    """What the screens of some untouched rows have ruled out."""
    bounds = [each.slowdown_at_most for each in comparisons if each.slowdown_at_most is not None]
    if len(bounds) < len(comparisons):
        return "a screen showed no slowdown"
    usual, worst = (percent(pick(bounds), signed=False) for pick in (median_high, max))
    if usual == worst:
        return f"a screen ruled out a slowdown over {worst}"
    return f"a screen ruled out a slowdown over {usual} in half of them, and over {worst} in all"


def touched_lines(report: Report) -> list[str]:
    """For the first benchmarks that failed, the changes that each meets."""
    failed = {each.benchmark for each in report.comparisons if each.gate == "fail"}
    names_by_changes: dict[tuple[str, ...], list[str]] = {}
    for benchmark in report.record.benchmarks:
        if benchmark.name in failed and benchmark.touched_by:
            names_by_changes.setdefault(benchmark.touched_by, []).append(benchmark.name)
    return [
        f"Changed code in {some_of(names)}: {functions_text(changes)}."
        for changes, names in list(names_by_changes.items())[:_MOST_FAILURES]
    ]


def not_run_lines(report: Report) -> list[str]:
    """A line on the changed functions that the check could not see, if there are any."""
    reach = report.record.reach
    if reach is None or not reach.not_run:
        return []
    count = len(reach.not_run)
    subject = f"{count:,} of the {reach.changed:,} changed functions"
    if reach.changed == 1:
        subject = "The one changed function"
    verb = "is" if count == 1 else "are"
    unless = ", unless inlined into one that is" if reach.may_be_inlined else ""
    return [f"{subject} {verb} run by no benchmark{unless}: {functions_text(reach.not_run)}."]


def functions_text(names: Sequence[str]) -> str:
    """The first few functions, without the folders of their packages."""
    text = ", ".join(map(short_function, names[:_MOST_FUNCTIONS]))
    if len(names) > _MOST_FUNCTIONS:
        text += f" and {len(names) - _MOST_FUNCTIONS:,} more"
    return text
