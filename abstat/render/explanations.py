"""Where a difference lies."""

from abstat.model.report import BenchmarkResult, Breakdown, Report
from abstat.render.page import Paragraph, Part, Table
from abstat.render.phrases import estimate_text
from abstat.units import percent, percent_range

_LONGEST_NAME = 44  # in a terminal


def _name(function: str, *, brief: bool) -> str:
    if brief and len(function) > _LONGEST_NAME:
        return f"{function[: _LONGEST_NAME // 2 - 1]}…{function[-_LONGEST_NAME // 2 :]}"
    return function


def _breakdown_parts(
    result: BenchmarkResult, breakdown: Breakdown, report: Report, *, brief: bool
) -> list[Part]:
    benchmark = result.benchmark
    if not benchmark.named:
        name = breakdown.candidate
    elif report.has_several_candidates:
        name = f"{benchmark.name}, {breakdown.candidate}"
    else:
        name = benchmark.name
    rounds = f"{breakdown.rounds} sampled rounds"
    if not breakdown.proven:
        return [Paragraph(f"{name}: no function is proven to differ, in {rounds}.")]
    rows = []
    one_sided = []
    for explanation in breakdown.proven[: breakdown.shown]:
        interval = percent_range(explanation.low, explanation.high)
        change = f"{percent(explanation.change)} ({interval})"
        rows.append([_name(explanation.function, brief=brief), change])
        if explanation.only_in:
            one_sided.append(f"{explanation.function} is only in {explanation.only_in}")
    rows.append(["everything else", estimate_text(breakdown.rest)])
    intro = (
        f"{name}: where the difference lies, as shares of the baseline's time, from {rounds}. "
        "The intervals hold together."
    )
    parts: list[Part] = [Paragraph(intro), Table(["function", "change"], rows)]
    if one_sided:
        parts.append(
            Paragraph(f"{'; '.join(one_sided)}. Inlining or renaming moves time between functions.")
        )
    return parts


def explanation_parts(report: Report, *, brief: bool) -> list[Part]:
    """A table of functions for each sampled candidate, and why any was not sampled."""
    parts: list[Part] = []
    for result in report.results:
        for breakdown in result.details.breakdowns:
            parts += _breakdown_parts(result, breakdown, report, brief=brief)
    reasons = dict.fromkeys(result.benchmark.unexplained for result in report.results)
    parts += [Paragraph(f"No explanation, because {why}.") for why in reasons if why]
    return parts
