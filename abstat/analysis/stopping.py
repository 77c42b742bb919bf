"""Whether more rounds are needed."""

from abstat.analysis import gate
from abstat.analysis.reports import analyse
from abstat.model.caveats import CATALOGUE
from abstat.model.record import Record
from abstat.model.report import Comparison, Report

_MAY_CLEAR_UP = {concern.code for concern in CATALOGUE if concern.may_clear_up}


def _is_precise(c: Comparison, precision: float) -> bool:
    if c.low is None or c.high is None:
        return c.difference_margin == 0
    return c.high - c.low <= 2 * precision


def _is_settled(c: Comparison, report: Report) -> bool:
    precision = report.record.plan.precision
    if precision is not None and _is_precise(c, precision):
        return True
    if c.gate != "undecided":
        return c.gate is not None
    # Held back by a caveat alone: more rounds help only if that caveat can go away.
    within = c.slowdown_at_most is not None and c.slowdown_at_most < (c.max_slowdown or 0)
    return within and not any(
        caveat.code in _MAY_CLEAR_UP and caveat.benchmark == c.benchmark
        for caveat in report.caveats
    )


def unsettled(record: Record) -> set[str]:
    """The benchmarks whose gate is still open, or whose interval is still too wide."""
    report = gate.judge(analyse(record))
    plan = record.plan
    return {
        result.benchmark.name
        for result in report.results
        if plan.precision is not None or gate.margin_of(result.benchmark, plan) is not None
        for metric in gate.judged_metrics(result, plan)
        if not all(_is_settled(c, report) for c in result.metrics[metric].comparisons)
    }
