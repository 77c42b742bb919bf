"""Where a difference lies."""

from collections.abc import Sequence

from abstat.model.report import BenchmarkResult, Breakdown, Explanation, Report
from abstat.render.page import Paragraph, Part, Table
from abstat.render.phrases import estimate_text, short_function
from abstat.units import percent, percent_range

_LONGEST_NAME = 44  # in a terminal
_MOST_IMPORTS = 5
_MOST_IN_A_SUMMARY = 3  # benchmarks, and functions of each


def _name(function: str, *, brief: bool) -> str:
    if not brief or len(function) <= _LONGEST_NAME:
        return function
    name = short_function(function)
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME // 2 - 1]}…{name[-_LONGEST_NAME // 2 :]}"


def _row(explanation: Explanation, *, brief: bool) -> list[str]:
    interval = percent_range(explanation.low, explanation.high)
    return [_name(explanation.function, brief=brief), f"{percent(explanation.change)} ({interval})"]


def _wider_rows(breakdown: Breakdown, most: int, *, brief: bool) -> list[list[str]]:
    """Rows whose time is that of many functions: imports, or a function with its callees."""
    rows = []
    for module in breakdown.imports[:most]:
        name, change = _row(module, brief=brief)
        rows.append([f"importing {name}", change])
    if breakdown.caller:
        name, change = _row(breakdown.caller, brief=brief)
        rows.append([f"{name}, with its calls", change])
    return rows


def _one_sided_note(shown: Sequence[Explanation]) -> list[Part]:
    """A warning about the functions that only one side has, if any is shown."""
    clauses = [f"{each.function} is only in {each.only_in}" for each in shown if each.only_in]
    if not clauses:
        return []
    text = "; ".join(dict.fromkeys(clauses))
    return [Paragraph(f"{text}. Inlining or renaming moves time between functions.")]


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
    wider = _wider_rows(breakdown, _MOST_IMPORTS, brief=brief)
    if not breakdown.proven and not wider:
        return [Paragraph(f"{name}: no function is proven to differ, in {rounds}.")]
    shown = breakdown.proven[: breakdown.shown]
    rows = [_row(explanation, brief=brief) for explanation in shown]
    rows.append(["everything else", estimate_text(breakdown.rest)])
    intro = (
        f"{name}: where the difference lies, as shares of the baseline's time, from {rounds}. "
        "The intervals hold together."
    )
    parts: list[Part] = [Paragraph(intro)]
    if wider:
        parts.append(Table(["taken together", "change"], wider))
    if breakdown.proven:
        parts.append(Table(["function", "change"], rows))
    return [*parts, *_one_sided_note(shown)]


def explanation_parts(report: Report, *, brief: bool) -> list[Part]:
    """A table of functions for each sampled candidate, and why any was not sampled."""
    parts: list[Part] = []
    for result in report.results:
        for breakdown in result.details.breakdowns:
            parts += _breakdown_parts(result, breakdown, report, brief=brief)
    reasons = dict.fromkeys(result.benchmark.unexplained for result in report.results)
    parts += [Paragraph(f"No explanation, because {why}.") for why in reasons if why]
    return parts


def _is_mostly_elsewhere(breakdown: Breakdown) -> bool:
    """Then the functions that are named would mislead, without the rest."""
    if not breakdown.proven:
        return False
    return abs(breakdown.rest.estimate) > abs(breakdown.proven[0].change)


def shortest_explanations(report: Report) -> list[Part]:
    """One table, of the functions that changed most in each of a few sampled benchmarks."""
    sampled = [result for result in report.results if result.details.breakdowns]
    rows = []
    shown: list[Explanation] = []
    for result in sampled[:_MOST_IN_A_SUMMARY]:
        breakdown = result.details.breakdowns[0]
        own = _wider_rows(breakdown, _MOST_IN_A_SUMMARY, brief=True)
        if not own:
            largest = breakdown.proven[:_MOST_IN_A_SUMMARY]
            shown += largest
            own = [_row(each, brief=True) for each in largest]
            if _is_mostly_elsewhere(breakdown):
                own.append(["everything else", estimate_text(breakdown.rest)])
        rows.append([f"{result.benchmark.name}:", "" if own else "none is proven"])
        rows += [[f"- {function}", change] for function, change in own]
    if not rows:
        return []
    table = Table(["where the time went, by function", "of the baseline's time"], rows)
    return [table, *_one_sided_note(shown)]
