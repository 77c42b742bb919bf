"""Whether a result is as narrow as was asked, and what would narrow it."""

from collections.abc import Iterator

from abstat.model.callers import advise
from abstat.model.record import Benchmark
from abstat.model.report import Comparison, Report

_MORE_TIME = "Halving the interval would take about {seconds} s more ([--max-time])."
_MORE_TO_HALVE = 3  # times the time spent, since half the width takes four times the samples


def _seconds_spent(benchmark: Benchmark) -> float | None:
    starts: list[float] = []
    for variant in benchmark.variants:
        starts += [block.start for block in variant.blocks if block.start is not None]
    if not starts:
        return None
    spent = max(starts) - min(starts)
    measured = benchmark.variants[0].measured
    if measured:
        spent += measured[-1].conditions.span
    return spent


def is_precise(comparison: Comparison, precision: float) -> bool:
    """Whether the half-width of the change is within this precision."""
    if comparison.low is None or comparison.high is None:
        return comparison.difference_margin == 0
    return comparison.high - comparison.low <= 2 * precision


def imprecise(report: Report) -> Iterator[Comparison]:
    """The judged comparisons that missed the plan's precision, and that no gate decided."""
    precision = report.record.plan.precision
    if precision is None:
        return
    for result in report.results:
        for metric in result.judged:
            for comparison in result.metrics[metric].comparisons:
                if comparison.gate in (None, "undecided") and not is_precise(comparison, precision):
                    yield comparison


def hints(report: Report) -> Iterator[str]:
    """Advice for a lone benchmark that found no difference: what a narrower answer would cost."""
    if len(report.results) != 1 or report.gate not in (None, "undecided"):
        return
    (result,) = report.results
    spent = _seconds_spent(result.benchmark)
    if result.lead is None or spent is None or result.benchmark.is_screened:
        return
    if all(comparison.verdict != "inconclusive" for comparison in result.lead.comparisons):
        return
    decimals = 0 if spent > 1 else 1
    seconds = f"{_MORE_TO_HALVE * spent:.{decimals}f}"
    yield advise(_MORE_TIME, report.record.plan.caller).format(seconds=seconds)
