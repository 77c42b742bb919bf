"""Report to outcome: is a slowdown beyond the margin proven, ruled out, or neither?"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from abstat.errors import AbstatError, NothingJudged
from abstat.model.caveats import CATALOGUE, GONE, NO_DIRECTION
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Benchmark, Caveat, is_named_by
from abstat.model.report import BenchmarkResult, Comparison, Finding, Outcome, Report
from abstat.stats.student import critical_value

_BY_RANK: tuple[Outcome, ...] = ("fail", "undecided", "pass")
_MAY_CLEAR_UP = {concern.code for concern in CATALOGUE if concern.may_clear_up}


def margin_of(benchmark: Benchmark, plan: Plan) -> float | None:
    return plan.margin if benchmark.margin is None else benchmark.margin


def judged_metrics(result: BenchmarkResult, plan: Plan) -> tuple[str, ...]:
    """The metrics that decide a gate or a precision for this benchmark."""
    benchmark = result.benchmark
    compared = tuple(name for name, metric in result.metrics.items() if metric.findings)
    if not compared:
        return ()
    everything = tuple(result.metrics)
    chosen = benchmark.judged or plan.judged
    for name in chosen or everything[:1]:
        if name not in compared:
            message = f"--metric {name}: {benchmark.name} does not have it on both sides"
            if name == "cycles" and benchmark.no_cycles:
                message += f" ({benchmark.no_cycles})"
            raise AbstatError(f"{message}; it has {', '.join(compared)}")
    if chosen:
        return chosen
    if benchmark.mode == "results":
        return tuple(name for name in compared if not result.metrics[name].metric.incidental)
    return everything[:1]


def judge(report: Report) -> Report:
    """The report with its judged metrics named, and the gate's outcomes if there is a margin."""
    plan = report.record.plan
    named = (replace(result, judged=judged_metrics(result, plan)) for result in report.results)
    report = replace(report, results=tuple(named))
    gated = {
        (index, metric): margin
        for index, result in enumerate(report.results)
        for metric in result.judged
        if (margin := margin_of(result.benchmark, plan)) is not None
    }
    gone = _gone(report)
    lacking = tuple(name for name in gone if not _is_accepted(name, plan))
    if not gated and not gone:
        wanted = plan.margin is not None and report.record.ended == "complete"
        if wanted and plan.shard is None:
            raise NothingJudged(
                "--max-slowdown: no benchmark has both sides, so nothing was judged"
            )
        return report
    family = sum(len(report.results[index].metrics[name].findings) for index, name in gated)
    if plan.shard:
        family += plan.shard.elsewhere
    doubts: dict[str | None, list[Caveat]] = defaultdict(list)
    for caveat in report.caveats:
        if caveat.undermines:
            doubts[caveat.benchmark].append(caveat)
    results = list(report.results)
    for (index, name), margin in gated.items():
        metrics = dict(results[index].metrics)
        benchmark = results[index].benchmark
        caveats = doubts[None] + doubts[benchmark.name]
        findings = [_judge(f, margin, family, plan, caveats) for f in metrics[name].findings]
        if metrics[name].metric.undirected:
            findings = [_either_way(f, margin, family, plan, caveats) for f in findings]
        if _is_accepted(benchmark.name, plan):
            findings = list(map(_accepted, findings))
        metrics[name] = replace(metrics[name], findings=tuple(findings))
        results[index] = replace(results[index], metrics=metrics)
    judged = replace(report, results=tuple(results), lacking=lacking)
    at_best: Outcome = "undecided" if lacking else "pass"
    return replace(judged, gate=_overall([at_best, *(c.gate for c in judged.comparisons)]))


def _gone(report: Report) -> list[str]:
    """The gated benchmarks that the baseline has, and a candidate lacks."""
    plan = report.record.plan
    names = [c.benchmark or "" for c in report.caveats if c.code == GONE.code]
    for benchmark in report.record.benchmarks:
        baseline, *candidates = benchmark.variants
        is_gated = margin_of(benchmark, plan) is not None
        if is_gated and baseline.has_data and not all(c.has_data for c in candidates):
            names.append(benchmark.name)
    return names


def _is_accepted(name: str, plan: Plan) -> bool:
    """A row may be named with or without its suite."""
    names = name, name.partition("/")[2]
    return any(is_named_by(pattern, own) for pattern in plan.accepted for own in names if own)


def _accepted(finding: Finding) -> Finding:
    if finding.comparison.gate == "pass":
        return finding
    comparison = replace(finding.comparison, gate="pass", accepted=True)
    return replace(finding, comparison=comparison, doubt=None, hopeless=False)


def _either_way(
    finding: Finding, margin: float, family: int, plan: Plan, caveats: list[Caveat]
) -> Finding:
    """A figure with no known direction passes if it stayed within the margin, and never fails."""
    c = finding.comparison
    mirrored = replace(finding, comparison=replace(c, higher_is_better=not c.higher_is_better))
    outcomes = {c.gate, _judge(mirrored, margin, family, plan, caveats).comparison.gate}
    if outcomes == {"pass"}:
        return finding
    finding = replace(finding, comparison=replace(c, gate="undecided"))
    if "fail" not in outcomes:
        return finding
    doubt = NO_DIRECTION.caveat(
        c.benchmark, c.candidate, caller=plan.caller, undermines=None, size=None, metric=c.metric
    )
    return replace(finding, doubt=doubt, hopeless=True)


def _overall(outcomes: Iterable[Outcome | None]) -> Outcome:
    seen = set(outcomes)
    return next(outcome for outcome in _BY_RANK if outcome in seen)


def _undermines(caveat: Caveat, comparison: Comparison) -> bool:
    return caveat.variant in (None, comparison.baseline, comparison.candidate) and not {
        EVERY_METRIC,
        comparison.metric,
    }.isdisjoint(caveat.undermines)


def _size(caveat: Caveat) -> float:
    return math.inf if caveat.size is None else caveat.size


def _widened(slowdown: float, factor: float, worse: int) -> float:
    """The slowdown, if the candidate's cost were so many times greater."""
    if factor == 1:
        return slowdown
    return worse * ((1 + worse * slowdown) * factor**worse - 1)


def _judge(
    finding: Finding, margin: float, family: int, plan: Plan, caveats: list[Caveat]
) -> Finding:
    comparison, contrast = replace(finding.comparison, max_slowdown=margin), finding.contrast
    if contrast is None:
        return replace(finding, comparison=replace(comparison, gate="undecided"))
    alpha = 1 - plan.confidence
    to_fail, to_pass = (
        critical_value(level, contrast.df, sides=1, stopping=plan.rule)
        for level in (alpha / family, alpha)
    )
    worse = -1 if comparison.higher_is_better else 1

    def beyond(slowdown: float, critical: float) -> bool:
        """Is the bound at this signed critical value a larger slowdown than the given one?"""
        # Testing at the margin itself equals comparing Fieller's bounds with it, and still works
        # where a baseline of zero leaves no ratio.
        allowed = worse * slowdown * math.copysign(1, contrast.baseline)
        excess = worse * (contrast.difference - allowed * contrast.baseline)
        return excess + contrast.half_width(critical, allowed) > 8 * math.ulp(contrast.baseline)

    doubts = [caveat for caveat in caveats if _undermines(caveat, comparison)]
    doubt = max(doubts, key=_size, default=None)
    hidden = math.prod(1 + _size(caveat) for caveat in doubts)

    def is_out_of_reach(critical: float) -> bool:
        return math.isinf(hidden) or beyond(_widened(margin, 1 / hidden, worse), critical)

    outcome: Outcome = "undecided"
    if beyond(margin, -to_fail):
        outcome = "fail"
    elif not is_out_of_reach(to_pass):
        outcome = "pass"
    if outcome != "undecided" or beyond(margin, to_pass):
        doubt = None
    lower, upper = contrast.change_interval(to_fail), contrast.change_interval(to_pass)
    at_most = max(worse * bound for bound in upper) if upper else None
    if at_most is not None and doubts and math.isfinite(hidden):
        at_most = _widened(at_most, hidden, worse)
    comparison = replace(
        comparison,
        gate=outcome,
        slowdown_at_least=min(worse * bound for bound in lower) if lower else None,
        slowdown_at_most=at_most,
    )
    hopeless = doubt is not None and doubt.code not in _MAY_CLEAR_UP and is_out_of_reach(-to_pass)
    return replace(finding, comparison=comparison, doubt=doubt, hopeless=hopeless)
