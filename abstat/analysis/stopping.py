"""Whether more rounds are needed."""

from collections.abc import Mapping

from abstat.analysis import gate
from abstat.analysis.alone import alone_of
from abstat.analysis.hints import is_precise
from abstat.analysis.reports import analyse
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Record
from abstat.model.report import Finding

# No interval covers what it never saw. This many runs meet a slow one in fifty 95% of the time.
_ENOUGH_RUNS, _ENOUGH_BUDGET = 150, 1 / 3
_PLAINLY_FASTER = -0.10
_CAUTION = 6


def _has_seen_enough(benchmark: Benchmark, plan: Plan, budget_used: float) -> bool:
    runs = min(sum(block.runs for block in variant.measured) for variant in benchmark.variants)
    met = [block.conditions for variant in benchmark.variants for block in variant.measured]
    if others := sum(conditions.excluded for conditions in met):  # in which no run was seen
        budget_used *= 1 - others / (others + sum(conditions.span for conditions in met))
    return plan.blocks is not None or runs >= _ENOUGH_RUNS or budget_used >= _ENOUGH_BUDGET


def _is_settled(finding: Finding, plan: Plan, seen_enough: bool) -> bool:
    c = finding.comparison
    if c.gate == "fail" or c.accepted or finding.hopeless:
        return True
    if c.gate == "pass":
        return seen_enough or (c.slowdown_at_most or 0) <= _PLAINLY_FASTER
    if plan.precision is None or not seen_enough:
        return False
    # With few rounds, an interval is narrow mostly when its variance was underestimated.
    return is_precise(c, plan.precision / (1 + _CAUTION / c.n))


def unsettled(record: Record, budget_used: Mapping[str, float]) -> set[str]:
    """The benchmarks whose gate is still open, or whose interval is still too wide."""
    plan, names = record.plan, set()
    for result in gate.judge(analyse(record)).results:
        benchmark = result.benchmark
        if plan.precision is None and gate.margin_of(benchmark, plan) is None:
            continue
        seen_enough = _has_seen_enough(benchmark, plan, budget_used[benchmark.name])
        if len(benchmark.variants) == 1 and plan.precision is not None:
            alone = alone_of(result, plan.confidence)
            if alone and not (seen_enough and alone.half_width <= plan.precision * abs(alone.mean)):
                names.add(benchmark.name)
        timed = (metric for metric in result.judged if not benchmark.variants[0].counted(metric))
        findings = (f for metric in timed for f in result.metrics[metric].findings)
        if not all(_is_settled(finding, plan, seen_enough) for finding in findings):
            names.add(benchmark.name)
    return names
