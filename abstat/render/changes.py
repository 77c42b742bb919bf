"""A Report's comparisons, sorted by what became of them."""

from abstat.model.report import Comparison, Report
from abstat.render import sentences
from abstat.render.explanations import explanation_parts
from abstat.render.page import Folded, Heading, Part, Table
from abstat.render.tables import shown_metrics
from abstat.units import plural, quantity

_GROUPS = ("Regressions", "Worse", "Undecided", "Accepted", "Improvements", "Changed")


def _group(c: Comparison) -> str | None:
    if c.accepted:
        return "Accepted"
    if c.gate == "undecided":
        return "Undecided"
    if c.gate == "fail":
        return "Regressions"
    if c.verdict == "worse" and c.gate is None:
        return "Worse"
    return {"better": "Improvements", "changed": "Changed"}.get(c.verdict)


def _gate_cell(c: Comparison) -> str:
    margin = f"margin {100 * (c.max_slowdown or 0):g}%"
    return f"{sentences.gate_word(c)}: {sentences.gate_evidence(c)}, {margin}"


def _row(c: Comparison, report: Report) -> list[str]:
    cells = [quantity(mean, c.unit) for mean in (c.baseline_mean, c.candidate_mean)]
    cells.append(sentences.change_text(c))
    if report.gate:
        return [sentences.subject(c, report), *cells, _gate_cell(c)]
    if len(report.results) == 1:
        return [f"{c.candidate} ({sentences.title_of(c)})", *cells]
    return [sentences.subject(c, report), *cells]


def _table(comparisons: list[Comparison], report: Report) -> Table:
    headers = ["benchmark", "baseline", "candidate", "change"]
    if report.gate:
        headers.append("gate")
    return Table(headers, [_row(c, report) for c in comparisons])


def listed_comparisons(report: Report) -> list[Comparison]:
    return [
        c
        for result in report.results
        for metric in shown_metrics(result, verbose=False)
        for c in metric.comparisons
        if c.gate or report.gate is None
    ]


def change_tables(report: Report) -> list[Part]:
    listed, parts = listed_comparisons(report), list[Part]()
    explanations = explanation_parts(report, brief=False)
    for name in _GROUPS:
        if members := [c for c in listed if _group(c) == name]:
            parts += [Heading(name), _table(members, report), *explanations]
            explanations = []  # they follow the worst news
    parts += explanations
    if rest := [c for c in listed if _group(c) is None]:
        what = "unchanged or within the margin" if report.gate else "with no difference found"
        parts.append(Folded(f"{plural(len(rest), 'comparison')} {what}", [_table(rest, report)]))
    return parts
