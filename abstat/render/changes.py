"""A Report's comparisons, sorted by what became of them."""

import math
from collections.abc import Iterable

from abstat.model.report import Comparison, Details, Report
from abstat.render.explanations import explanation_parts
from abstat.render.gate import gate_word, margin_text
from abstat.render.page import Folded, Heading, Part, Table
from abstat.render.phrases import change_text, full_name, title_of
from abstat.render.tables import shown_metrics
from abstat.units import plural, quantity

IN_ONE_LAYOUT = "faster in one layout"
# Each kind of news, the worst first, with its heading in a document.
_HEADINGS = {
    "failed": "Regressions",
    "worse": "Worse",
    "undecided": "Undecided",
    "accepted": "Accepted",
    "improved": "Improvements",
    IN_ONE_LAYOUT: "Faster in one layout, which may be its luck",
    "changed": "Changed",
}
_NO_NEWS = "passed"
_MOST_IN_VIEW = 20  # rows of a gate's table. The others are folded away.


def _heading(comparison: Comparison, details: Details) -> str:
    if comparison.accepted:
        return "accepted"
    if comparison.gate == "undecided":
        return "undecided"
    if comparison.gate == "fail":
        return "failed"
    if comparison.verdict == "worse" and comparison.gate is None:
        return "worse"
    is_within_luck = (comparison.candidate, comparison.metric) in details.gains_within_luck
    if comparison.verdict == "better" and is_within_luck:
        return IN_ONE_LAYOUT
    return {"better": "improved", "changed": "changed"}.get(comparison.verdict, _NO_NEWS)


def worsening(comparison: Comparison) -> float:
    """The change, with positive for worse. One from zero is the largest of all."""
    change = comparison.change
    if change is None:
        change = math.copysign(math.inf, comparison.difference) if comparison.difference else 0.0
    return -change if comparison.higher_is_better else change


def by_heading(comparisons: Iterable[Comparison], report: Report) -> dict[str, list[Comparison]]:
    """The comparisons by their kind of news, the worst kind first, and in each the largest."""
    sorted_out: dict[str, list[Comparison]] = {heading: [] for heading in (*_HEADINGS, _NO_NEWS)}
    details = {result.benchmark.name: result.details for result in report.results}
    for comparison in sorted(comparisons, key=worsening, reverse=True):
        sorted_out[_heading(comparison, details[comparison.benchmark])].append(comparison)
    for gains in ("improved", IN_ONE_LAYOUT):
        sorted_out[gains].reverse()
    return {heading: listed for heading, listed in sorted_out.items() if listed}


def _row(comparison: Comparison, report: Report) -> list[str]:
    name = full_name(comparison, report)
    if len(report.results) == 1 and not report.gate:
        name = f"{comparison.candidate} ({title_of(comparison)})"
    row = [
        name,
        quantity(comparison.baseline_mean, comparison.unit),
        quantity(comparison.candidate_mean, comparison.unit),
        change_text(comparison),
    ]
    if report.gate:
        row.append(f"{gate_word(comparison)}; {margin_text(comparison, report)}")
    return row


def _table(comparisons: list[Comparison], report: Report) -> Table:
    headers = ["benchmark", "baseline", "candidate", "change"]
    if report.gate:
        headers.append("gate")
    return Table(headers, [_row(comparison, report) for comparison in comparisons])


def _news(comparisons: list[Comparison], report: Report) -> list[Part]:
    if report.gate is None or len(comparisons) <= _MOST_IN_VIEW:
        return [_table(comparisons, report)]
    rest = comparisons[_MOST_IN_VIEW:]
    folded = Folded(f"{len(rest):,} more", [_table(rest, report)])
    return [_table(comparisons[:_MOST_IN_VIEW], report), folded]


def listed_comparisons(report: Report) -> list[Comparison]:
    """The comparisons that a document lists: with a gate, only those that it judged."""
    listed = []
    for result in report.results:
        for metric in shown_metrics(result, verbose=False):
            if metric.is_gated or report.gate is None:
                listed += metric.comparisons
    return listed


def change_tables(report: Report) -> list[Part]:
    """A table for each kind of news, the worst first, with the rest folded away."""
    sorted_out = by_heading(listed_comparisons(report), report)
    rest = sorted_out.pop(_NO_NEWS, None)
    parts: list[Part] = []
    explanations = explanation_parts(report, brief=False)
    for heading, comparisons in sorted_out.items():
        parts += [Heading(_HEADINGS[heading]), *_news(comparisons, report), *explanations]
        explanations = []  # they follow the worst news
    parts += explanations
    if rest:
        what = "unchanged or within the margin" if report.gate else "with no difference found"
        parts.append(Folded(f"{plural(len(rest), 'comparison')} {what}", [_table(rest, report)]))
    return parts
