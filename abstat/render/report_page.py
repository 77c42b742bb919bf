"""A Report as a page: the outcome first, then what changed, with the rest folded away."""

from abstat.model.report import Comparison, Report
from abstat.render import sentences
from abstat.render.page import Bullets, Folded, Heading, Page, Paragraph, Part, Table, machine_table
from abstat.render.report_figures import report_figures
from abstat.render.tables import legend, shown_metrics, suite_tables
from abstat.units import percent, plural, quantity

_SECTIONS = ("Regressions", "Undecided", "Improvements")


def _section(c: Comparison) -> str | None:
    if c.gate == "undecided":
        return "Undecided"
    if c.gate == "fail" or (c.verdict == "worse" and c.gate is None):
        return "Regressions"
    return "Improvements" if c.verdict == "better" else None


def _gate_cell(c: Comparison) -> str:
    if c.gate is None:
        return ""
    least, most = (
        "unbounded" if bound is None else percent(bound)
        for bound in (c.slowdown_at_least, c.slowdown_at_most)
    )
    return f"{c.gate}: worse by {least} to {most}, margin {100 * (c.max_slowdown or 0):g}%"


def _table(comparisons: list[Comparison], report: Report) -> Table:
    headers = ["benchmark", "baseline", "candidate", "change", "gate"]
    single = len(report.results) == 1 and report.gate is None
    rows = [
        [
            f"{c.candidate} ({sentences.title(c.metric)})"
            if single
            else sentences.subject(c, report),
            quantity(c.baseline_mean, c.unit),
            quantity(c.candidate_mean, c.unit),
            sentences.change_text(c),
            _gate_cell(c),
        ]
        for c in comparisons
    ]
    columns = 5 if report.gate else 4
    return Table(headers[:columns], [row[:columns] for row in rows])


def report_page(report: Report) -> Page:
    outcome = sentences.outcome(report)
    parts: list[Part] = [Paragraph(outcome, strong=True)] if outcome else []
    parts += [Paragraph(answer, strong=not outcome) for answer in sentences.answers(report)]
    figures = report_figures(report)
    parts += figures[:1]
    listed = [
        c
        for result in report.results
        for metric in shown_metrics(result, verbose=False)
        for c in metric.comparisons
        if c.gate or report.gate is None
    ]
    for name in _SECTIONS:
        if members := [c for c in listed if _section(c) == name]:
            parts += [Heading(name), _table(members, report)]
    if rest := [c for c in listed if _section(c) is None]:
        what = "unchanged or within the margin" if report.gate else "with no difference found"
        parts.append(Folded(f"{plural(len(rest), 'comparison')} {what}", [_table(rest, report)]))
    if caveats := sentences.caveat_lines(report):
        parts += [Heading("Caveats"), Bullets(caveats)]
    parts += figures[1:]
    if len(report.results) > 1 or not listed:
        parts.append(Folded("All figures", suite_tables(report)))
    conditions = sentences.conditions([result.benchmark for result in report.results])
    notes = [*([f"{conditions}."] if conditions else []), *legend(report)]
    machine = [machine_table(report.record.machine)] if report.record.machine else []
    parts.append(Folded("Method and machine", [Bullets(notes), *machine]))
    return Page("abstat report", parts)
