"""A Report's comparisons, sorted by what became of them."""

from abstat.model.report import Comparison, Report
from abstat.render.explanations import explanation_parts
from abstat.render.gate import gate_evidence, gate_word, margin_text
from abstat.render.page import Folded, Heading, Part, Table
from abstat.render.phrases import change_text, full_name, title_of
from abstat.render.tables import shown_metrics
from abstat.units import plural, quantity

_HEADINGS = ("Regressions", "Worse", "Undecided", "Accepted", "Improvements", "Changed")


def _heading(comparison: Comparison) -> str | None:
    """The heading under which a comparison belongs; None for one that is no news."""
    if comparison.accepted:
        return "Accepted"
    if comparison.gate == "undecided":
        return "Undecided"
    if comparison.gate == "fail":
        return "Regressions"
    if comparison.verdict == "worse" and comparison.gate is None:
        return "Worse"
    return {"better": "Improvements", "changed": "Changed"}.get(comparison.verdict)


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
        evidence = gate_evidence(comparison)
        row.append(f"{gate_word(comparison)}: {evidence}, {margin_text(comparison)}")
    return row


def _table(comparisons: list[Comparison], report: Report) -> Table:
    headers = ["benchmark", "baseline", "candidate", "change"]
    if report.gate:
        headers.append("gate")
    return Table(headers, [_row(comparison, report) for comparison in comparisons])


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
    by_heading: dict[str | None, list[Comparison]] = {}
    for comparison in listed_comparisons(report):
        by_heading.setdefault(_heading(comparison), []).append(comparison)
    parts: list[Part] = []
    explanations = explanation_parts(report, brief=False)
    for heading in _HEADINGS:
        if heading in by_heading:
            parts += [Heading(heading), _table(by_heading[heading], report), *explanations]
            explanations = []  # they follow the worst news
    parts += explanations
    rest = by_heading.get(None)
    if rest:
        what = "unchanged or within the margin" if report.gate else "with no difference found"
        parts.append(Folded(f"{plural(len(rest), 'comparison')} {what}", [_table(rest, report)]))
    return parts
