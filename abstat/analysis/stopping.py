"""Whether more rounds are needed."""

from collections.abc import Iterator, Mapping, Sequence

from abstat.analysis import gate
from abstat.analysis.as_built import awaits_layouts
from abstat.analysis.hints import is_precise
from abstat.analysis.lone_mean import lone_mean_of
from abstat.analysis.margins import margin_of
from abstat.analysis.rare_runs import has_enough_runs
from abstat.analysis.reports import analyse
from abstat.analysis.samples import measured_blocks
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Record
from abstat.model.report import BenchmarkResult, Comparison, Finding


def _has_seen_enough(benchmark: Benchmark, plan: Plan, budget_used: float) -> bool:
    """Whether a rare slow run has had its chance to show. No interval covers what it never saw."""
    if plan.blocks is not None or has_enough_runs(benchmark):
        return True
    blocks = measured_blocks(benchmark)
    other_work = sum(block.conditions.excluded for block in blocks)
    if other_work:  # no run was seen in that time
        timed = sum(block.conditions.span for block in blocks)
        budget_used *= 1 - other_work / (other_work + timed)
    return budget_used >= THRESHOLDS.enough_budget


def _is_plainly_slower(comparison: Comparison) -> bool:
    at_least = comparison.slowdown_at_least
    return at_least is None or at_least > THRESHOLDS.large_change  # None is a rise from zero


def _may_fail(comparison: Comparison, seen_enough: bool) -> bool:
    """Whether the estimate lies beyond the margin, or a rare slow run could yet put it there."""
    if comparison.change is None or not seen_enough:
        return True
    slowdown = -comparison.change if comparison.higher_is_better else comparison.change
    return slowdown > (comparison.max_slowdown or 0)


def _is_firm_gain(comparison: Comparison, plan: Plan, seen_enough: bool) -> bool:
    """Whether it proves the gain that was asked for, and a rare slow run would not undo that."""
    if comparison.speedup != "pass":
        return False
    to_spare = (comparison.speedup_at_least or 0) - (plan.min_speedup or 0)
    return seen_enough or to_spare >= THRESHOLDS.large_change


def _may_prove_gain(finding: Finding) -> bool:
    return finding.comparison.speedup in ("pass", "undecided") and not finding.is_blocked_for_good


def _is_finding_settled(finding: Finding, plan: Plan, seen_enough: bool) -> bool:
    comparison = finding.comparison
    if comparison.accepted or finding.is_blocked_for_good:
        return True
    if comparison.gate == "fail":
        return seen_enough or _is_plainly_slower(comparison)
    if comparison.gate == "pass":
        return seen_enough or (comparison.slowdown_at_most or 0) <= -THRESHOLDS.large_change
    if plan.precision is None or not seen_enough:
        return False
    caution = 1 + THRESHOLDS.precision_caution / comparison.n
    return is_precise(comparison, plan.precision / caution)


def _firmly_failed(findings: Sequence[Finding], plan: Plan, seen_enough: bool) -> set[str]:
    """The candidates that have failed on some metric, and need no more runs to be sure of it."""
    return {
        finding.comparison.candidate
        for finding in findings
        if finding.comparison.gate == "fail" and _is_finding_settled(finding, plan, seen_enough)
    }


def _is_lone_mean_settled(result: BenchmarkResult, plan: Plan, seen_enough: bool) -> bool:
    lone = lone_mean_of(result, plan.confidence)
    if lone is None or plan.precision is None:
        return True
    return seen_enough and lone.half_width <= plan.precision * abs(lone.mean)


def _open_to_rounds(result: BenchmarkResult) -> Iterator[Finding]:
    """The judged findings, but for those of untimed counts, to which rounds add nothing."""
    baseline = result.benchmark.variants[0]
    for metric in result.judged:
        if not baseline.counted(metric):
            yield from result.metrics[metric].findings


def unsettled(record: Record, budget_used: Mapping[str, float]) -> set[str]:
    """The benchmarks whose gate is still open, or whose interval is still too wide.

    `budget_used` gives the share of each benchmark's budget that is spent.
    """
    plan = record.plan
    names = set()
    may_fail = set()
    may_prove_gain = set()
    has_gain = False
    has_failed = False
    for result in gate.judge(analyse(record)).results:
        benchmark = result.benchmark
        if benchmark.is_screened:  # its screen is over
            continue
        if plan.precision is None and margin_of(benchmark, plan) is None:
            continue
        seen_enough = _has_seen_enough(benchmark, plan, budget_used[benchmark.name])
        if not _is_lone_mean_settled(result, plan, seen_enough):
            names.add(benchmark.name)
        findings = list(_open_to_rounds(result))
        failed = _firmly_failed(findings, plan, seen_enough)
        has_failed |= bool(failed)
        for finding in findings:
            if finding.comparison.candidate in failed:  # its other metrics cannot save it
                continue
            if awaits_layouts(finding, benchmark):
                continue
            if not _is_finding_settled(finding, plan, seen_enough):
                names.add(benchmark.name)
                if _may_fail(finding.comparison, seen_enough):
                    may_fail.add(benchmark.name)
            if _may_prove_gain(finding):
                may_prove_gain.add(benchmark.name)
            has_gain |= _is_firm_gain(finding.comparison, plan, seen_enough)
    if has_failed and plan.precision is None and len(record.benchmarks) > 1:
        # The gate has its answer, so the user waits only a little, to hear of other failures.
        return {name for name in may_fail if budget_used[name] < THRESHOLDS.enough_budget}
    return names if has_gain else names | may_prove_gain
