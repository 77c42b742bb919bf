"""Where a difference lies."""

from abstat.model.report import BenchmarkResult, Breakdown, Report
from abstat.render.page import Paragraph, Part, Table
from abstat.render.sentences import estimate_text
from abstat.units import percent, percent_range

_LONGEST_NAME = 44  # in a terminal


def _name(function: str, *, brief: bool) -> str:
    if brief and len(function) > _LONGEST_NAME:
        return f"{function[: _LONGEST_NAME // 2 - 1]}…{function[-_LONGEST_NAME // 2 :]}"
    return function


def _account(
    result: BenchmarkResult, account: Breakdown, report: Report, *, brief: bool
) -> list[Part]:
    benchmark = result.benchmark
    subject = account.candidate
    if benchmark.named:
        subject = (
            f"{benchmark.name}, {subject}" if report.has_several_candidates else benchmark.name
        )
    if not account.proven:
        return [
            Paragraph(
                f"{subject}: no function is proven to differ, in {account.rounds} sampled rounds."
            )
        ]
    shown = account.proven[: account.shown]
    rows = [
        [_name(e.function, brief=brief), f"{percent(e.change)} ({percent_range(e.low, e.high)})"]
        for e in shown
    ]
    rows.append(["everything else", estimate_text(account.rest)])
    intro = (
        f"{subject}: where the difference lies, as shares of the baseline's time, from "
        f"{account.rounds} sampled rounds. The intervals hold together."
    )
    parts: list[Part] = [Paragraph(intro), Table(["function", "change"], rows)]
    if lone := [f"{e.function} is only in {e.only_in}" for e in shown if e.only_in]:
        parts.append(
            Paragraph(f"{'; '.join(lone)}. Inlining or renaming moves time between functions.")
        )
    return parts


def explanation_parts(report: Report, *, brief: bool) -> list[Part]:
    parts = [
        part
        for result in report.results
        for account in result.details.breakdowns
        for part in _account(result, account, report, brief=brief)
    ]
    reasons = dict.fromkeys(result.benchmark.unexplained for result in report.results)
    return [*parts, *(Paragraph(f"No explanation, because {why}.") for why in reasons if why)]
