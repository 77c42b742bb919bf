"""A Report as a Page. The sections are made once, and a terminal and a document each order them.

A terminal ends on the answer; a document leads with it, and folds the rest away.
"""

from dataclasses import dataclass

from abstat.model.report import BenchmarkResult, MetricResult, Report
from abstat.render import ministat_style, revisions, sentences
from abstat.render.caveats import caveat_kinds, caveat_lines
from abstat.render.changes import change_tables, listed_comparisons
from abstat.render.conditions import condition_lines, effort_lines
from abstat.render.explanations import explanation_parts
from abstat.render.gate import blind_spot_lines, gate_lines, outcome_lines
from abstat.render.outlook import outlook_lines
from abstat.render.page import Bullets, Folded, Heading, Page, Paragraph, Part, machine_table
from abstat.render.reach import not_run_lines, touched_lines
from abstat.render.report_figures import report_figures
from abstat.render.summary import has_summary, summary_parts
from abstat.render.sweeps import order_lines, sweep_figures
from abstat.render.tables import legend, suite_tables

_TITLE = "abstat report"
_HANG = "    "
_FEW_CAVEATS = 6  # beyond which a suite gives each kind only once


@dataclass(frozen=True)
class _Sections:
    outcome: list[str]
    answers: list[str]
    conditions: list[str]
    remarks: list[str]  # on a lone benchmark: its lesser metrics, its controls
    detail: list[Part]  # on a lone benchmark, under --verbose
    caveats: list[str]
    hints: list[str]


def _plotted(result: BenchmarkResult) -> list[MetricResult]:
    """The metric that is judged, and cycles if that is time."""
    if result.lead is None:
        return []
    if result.lead.name == "wall" and "cycles" in result.metrics:
        return [result.lead, result.metrics["cycles"]]
    return [result.lead]


def _remarks(result: BenchmarkResult, labels: dict[str, str]) -> list[str]:
    plotted = {metric.name for metric in _plotted(result)}
    lines = []
    for metric in result.metrics.values():
        is_asked_for = result.benchmark.is_self_timed or metric.name in result.judged
        if metric.name not in plotted and (is_asked_for or metric.prominence != "verbose"):
            lines.append(ministat_style.metric_line(metric, labels))
    return lines + ministat_style.method_lines(result, labels)


def _sections(report: Report, *, verbose: bool, by_marks: bool) -> _Sections:
    remarks: list[str] = []
    detail: list[Part] = []
    if len(report.results) == 1:
        (result,) = report.results
        labels = ministat_style.marks_of(result)
        if not by_marks:
            labels = {name: name for name in labels}
        if "wall" in result.metrics and result.metrics["wall"].metric.incidental:
            detail.append(ministat_style.side_by_side(result, labels))
        else:
            remarks = _remarks(result, labels)
        if verbose:
            detail.append(ministat_style.detail_table(result, labels))
            detail.append(Bullets(ministat_style.sensor_lines(result, labels), "", _HANG))
    caveats = caveat_lines(report)
    if len(report.results) > 1 and len(caveats) > _FEW_CAVEATS and not verbose:
        caveats = [kind.line for kind in caveat_kinds(report)]
    return _Sections(
        outcome=outcome_lines(report),
        answers=[*sentences.answers(report), *order_lines(report)],
        conditions=condition_lines(report.results),
        remarks=remarks,
        detail=detail,
        caveats=caveats,
        hints=[] if report.gate else list(report.hints),  # a gate has its own advice
    )


def _lone_benchmark(report: Report, sections: _Sections) -> list[Part]:
    (result,) = report.results
    benchmark = result.benchmark
    names = [f"{mark} {name}" for name, mark in ministat_style.marks_of(result).items()]
    if benchmark.named and not benchmark.is_timed_by_abstat:
        names.insert(0, benchmark.name)
    parts: list[Part] = [Bullets([*names, *sections.conditions], "", "  ")]
    sequential = report.record.plan.sequential
    for metric in _plotted(result):
        parts.append(ministat_style.plot_and_table(result, metric, sequential=sequential))
    if benchmark.no_cycles and "cycles" not in result.metrics:
        parts.append(Paragraph(f"cycles: unavailable, because {benchmark.no_cycles}"))
    return parts


def _numbered_ranking(report: Report) -> list[str]:
    heading, *ranks = sentences.ranking(report) or [""]
    return [heading, *(f"{place}. {rank}" for place, rank in enumerate(ranks, 1))]


def terminal_page(report: Report, *, verbose: bool) -> Page:
    """The report for a terminal, which ends on the answer."""
    if has_summary(report) and not verbose:
        return Page(_TITLE, summary_parts(report))
    sections = _sections(report, verbose=verbose, by_marks=True)
    parts: list[Part] = [
        Bullets(revisions.suite_changes(report), "Caveat: "),
        Bullets(revisions.commits(report), "", _HANG),
    ]
    if len(report.results) == 1:
        parts += _lone_benchmark(report, sections)
    else:
        parts += [Bullets(sections.conditions, "", ""), *suite_tables(report, verbose=verbose)]
        parts.append(Bullets(legend(report), "", ""))
    parts += [Bullets(sections.remarks, "", _HANG), *sections.detail, *sweep_figures(report)]
    if verbose:
        parts.append(Bullets(effort_lines(report.record), "", _HANG))
    if verbose and report.record.machine:
        facts = (" ".join(row) for row in machine_table(report.record.machine).rows)
        parts.append(Bullets(["; ".join(facts)], "machine: ", _HANG))
    parts += [
        Bullets(sections.caveats, "Caveat: "),
        Bullets(sections.hints, "", ""),
        Bullets(revisions.layouts(report), "", _HANG),
        Bullets(touched_lines(report), "", _HANG),
        *explanation_parts(report, brief=True),
        Bullets([*not_run_lines(report), *sections.answers], "", ""),
        Bullets(_numbered_ranking(report), "", "   "),
        Bullets(gate_lines(report), "", _HANG),
        Bullets([*blind_spot_lines(report), *outlook_lines(report), *sections.outcome], "", ""),
    ]
    return Page(_TITLE, parts)


def _caveat_parts(report: Report, sections: _Sections) -> list[Part]:
    """Of a suite, each kind of caveat is in view, and the rest is folded away."""
    in_view = sections.caveats
    every = caveat_lines(report)
    if has_summary(report):
        in_view = [*revisions.layout_summary(report), *(kind.line for kind in caveat_kinds(report))]
        every = [*revisions.layouts(report), *every]
    parts: list[Part] = [Heading("Caveats"), Bullets(in_view)] if in_view else []
    if set(every) - set(in_view):
        parts.append(Folded("Every caveat and layout", [Bullets(every)]))
    return parts


def document_page(report: Report, *, verbose: bool) -> Page:
    """The report for Markdown and HTML, which leads with the answer."""
    sections = _sections(report, verbose=verbose, by_marks=False)
    figures = [*sweep_figures(report), *report_figures(report)]
    parts: list[Part] = [Paragraph(outcome, strong=True) for outcome in sections.outcome]
    parts += map(Paragraph, [*touched_lines(report), *outlook_lines(report)])
    if changes := " ".join(revisions.suite_changes(report)):
        parts.append(Paragraph(changes, strong=True))
    parts += [Paragraph(answer, strong=not sections.outcome) for answer in sections.answers]
    if ranking := sentences.ranking(report):
        parts += [
            Paragraph(ranking[0], strong=not sections.outcome),
            Bullets(ranking[1:], numbered=True),
        ]
    layouts = [] if has_summary(report) else revisions.layouts(report)
    if lines := [*layouts, *revisions.commits(report)]:
        parts.append(Bullets(lines))
    parts += map(Paragraph, [*not_run_lines(report), *blind_spot_lines(report)])
    parts += [*figures[:1], *change_tables(report)]
    if sections.remarks:
        parts += [Heading("Also measured"), Bullets(sections.remarks)]
    parts += sections.detail
    parts += _caveat_parts(report, sections)
    parts += [*map(Paragraph, sections.hints), *figures[1:]]
    if len(report.results) > 1 or not listed_comparisons(report):
        parts.append(Folded("All figures", suite_tables(report, verbose=verbose)))
    method: list[Part] = [Bullets([*(f"{line}." for line in sections.conditions), *legend(report)])]
    if verbose:
        method += map(Paragraph, effort_lines(report.record))
    if report.record.machine:
        method.append(machine_table(report.record.machine))
    parts.append(Folded("Method and machine", method))
    return Page(_TITLE, parts)
