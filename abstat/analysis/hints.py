"""Whether a result is as narrow as was asked, and what would narrow it."""

from collections.abc import Iterator

from abstat.model.callers import advise
from abstat.model.record import Benchmark
from abstat.model.report import Comparison, Report

_MORE_TIME = "Halving the interval would take about {seconds} s more ([--max-time])."


def _seconds_spent(benchmark: Benchmark) -> float | None:
    starts = [b.start for v in benchmark.variants for b in v.blocks if b.start is not None]
    if not starts:
        return None
    last = benchmark.variants[0].measured[-1:]
    return max(starts) - min(starts) + sum(block.conditions.span for block in last)


def is_precise(c: Comparison, precision: float) -> bool:
    if c.low is None or c.high is None:
        return c.difference_margin == 0
    return c.high - c.low <= 2 * precision


def imprecise(report: Report) -> Iterator[Comparison]:
    if (precision := report.record.plan.precision) is None:
        return
    for result in report.results:
        for name in result.judged:
            undecided = (
                c for c in result.metrics[name].comparisons if c.gate in (None, "undecided")
            )
            yield from (c for c in undecided if not is_precise(c, precision))


def hints(report: Report) -> Iterator[str]:
    if len(report.results) != 1 or report.gate not in (None, "undecided"):
        return
    (result,), caller = report.results, report.record.plan.caller
    spent = _seconds_spent(result.benchmark)
    if result.main is None or spent is None:
        return
    unproven = [c for c in result.main.comparisons if c.verdict == "inconclusive"]
    if not unproven:
        return
    decimals = 0 if spent > 1 else 1
    yield advise(_MORE_TIME, caller).format(seconds=f"{3 * spent:.{decimals}f}")
