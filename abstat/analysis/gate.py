"""Report to outcome: is a slowdown beyond the margin proven, ruled out, or neither?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from abstat.analysis.accepting import Acceptance
from abstat.analysis.bounds import (
    Terms,
    judge_either_way,
    judge_finding,
    judge_screened,
    judge_speedup,
)
from abstat.analysis.margins import (
    chosen_metrics,
    margin_of,
    margin_of_metric,
    metric_margins,
    own_name,
)
from abstat.analysis.rare_runs import blind_spot_in, has_enough_runs
from abstat.analysis.screen import ruled_out
from abstat.errors import AbstatError, NothingJudged
from abstat.model.caveats import CRASHED, GONE, NEW, UNMEASURED
from abstat.model.plan import Plan
from abstat.model.record import Caveat
from abstat.model.report import BenchmarkResult, BlindSpot, Finding, MetricResult, Outcome, Report


def _judged_metrics(result: BenchmarkResult, plan: Plan) -> tuple[str, ...]:
    """The metrics that decide a gate or a precision for this benchmark."""
    benchmark = result.benchmark
    compared = tuple(name for name, metric in result.metrics.items() if metric.findings)
    if not compared:
        return ()
    main = next(iter(result.metrics))
    chosen = chosen_metrics(benchmark, plan)
    for name in chosen or (main,):
        if name not in compared:
            message = f"--metric {name}: {benchmark.name} does not have it on both sides"
            if name == "cycles" and benchmark.no_cycles:
                message += f" ({benchmark.no_cycles})"
            raise AbstatError(f"{message}; it has {', '.join(compared)}")
    if not chosen and benchmark.is_self_timed:
        chosen = tuple(name for name in compared if not result.metrics[name].metric.incidental)
    elif not chosen:
        chosen = (main,)
    with_margins = [name for name in metric_margins(benchmark, plan) if name in compared]
    return tuple(dict.fromkeys((*chosen, *with_margins)))


def _check_metric_margins(report: Report) -> None:
    """Refuse a margin that nothing would be held to, such as one with a misspelt name."""
    plan = report.record.plan
    compared = [result for result in report.results if result.judged]
    for result in compared:
        for name in result.benchmark.metric_margins:
            _check_has_metric([result], name, result.benchmark.name)
    if compared and plan.shard is None:
        for name in plan.metric_margins:
            _check_has_metric(compared, name, "what was measured")


def _check_has_metric(results: Sequence[BenchmarkResult], name: str, subject: str) -> None:
    if any(own_name(name, result.benchmark) in result.judged for result in results):
        return
    known = dict.fromkeys(metric for result in results for metric in result.metrics)
    raise AbstatError(
        f"--metric-margin {name}: {subject} does not have it on both sides; "
        f"it has {', '.join(known)}"
    )


def judge(report: Report) -> Report:
    """The report with its judged metrics named, and the gate's outcomes if there is a margin."""
    plan = report.record.plan
    results = [replace(result, judged=_judged_metrics(result, plan)) for result in report.results]
    report = replace(report, results=tuple(results))
    _check_metric_margins(report)
    gone = _gone(report)
    unmeasured = _noted(report, UNMEASURED.code) if plan.margin is not None else []
    crashed = _noted(report, CRASHED.code) if plan.margin is not None else []
    if not _count_gated(report.results, plan) and not gone and not unmeasured and not crashed:
        is_whole = report.record.ended == "complete" and plan.shard is None
        if plan.margin is not None and is_whole and not _noted(report, NEW.code):
            raise NothingJudged(
                "--max-slowdown: no benchmark has both sides, so nothing was judged"
            )
        return report
    measured = [result for result in report.results if not result.benchmark.is_screened]
    gated_comparisons = max(1, _count_gated(measured, plan))
    if plan.shard:
        gated_comparisons += plan.shard.elsewhere
    acceptance = Acceptance(report.record)
    report = replace(
        report,
        results=_gated_results(report, gated_comparisons, acceptance),
        lacking=tuple(name for name in gone if not acceptance.pattern_for(name)),
        unmeasured=tuple(name for name in unmeasured if not acceptance.pattern_for(name)),
        crashed=tuple(name for name in crashed if not acceptance.pattern_for(name)),
    )
    return replace(report, gate=_overall(report))


def blind_spot_of(report: Report) -> BlindSpot | None:
    """What a judged report's pass could have missed, if abstat made the runs."""
    judged = [result.benchmark for result in report.results if result.judged]
    measured = [each for each in judged if not each.is_imported and not each.is_screened]
    return blind_spot_in(measured) if measured and report.gate == "pass" else None


def _count_gated(results: Sequence[BenchmarkResult], plan: Plan) -> int:
    """How many comparisons have a margin."""
    count = 0
    for result in results:
        if margin_of(result.benchmark, plan) is not None:
            count += sum(len(result.metrics[name].findings) for name in set(result.judged))
    return count


def _gated_results(
    report: Report, gated_comparisons: int, acceptance: Acceptance
) -> tuple[BenchmarkResult, ...]:
    """The results, with an outcome for each comparison that has a margin."""
    plan = report.record.plan
    caveats_about: dict[str | None, list[Caveat]] = defaultdict(list)
    for caveat in report.caveats:
        caveats_about[caveat.benchmark].append(caveat)
    results = []
    for result in report.results:
        margin = margin_of(result.benchmark, plan)
        if margin is None:
            results.append(result)
            continue
        caveats = caveats_about[None] + caveats_about[result.benchmark.name]
        terms = Terms(margin, gated_comparisons, plan, caveats, _was_cut_short(result, report))
        if result.benchmark.untouched:
            terms = replace(terms, screened_out=ruled_out(result.benchmark, plan))
        accepted_as = acceptance.pattern_for(result.benchmark.name)
        if accepted_as:
            terms = terms.with_costs_accepted()
        gated = {}
        for name in result.judged:
            own_terms = replace(terms, margin=margin_of_metric(name, result.benchmark, plan))
            gated[name] = _gated_metric(result.metrics[name], own_terms, accepted_as)
        results.append(replace(result, metrics={**result.metrics, **gated}))
    return tuple(results)


def _was_cut_short(result: BenchmarkResult, report: Report) -> bool:
    if report.record.ended == "complete" or not report.record.plan.sequential:
        return False
    return not has_enough_runs(result.benchmark)


def _gated_metric(result: MetricResult, terms: Terms, accepted_as: str | None) -> MetricResult:
    findings = []
    for finding in result.findings:
        if finding.comparison.is_screened:
            judged = judge_screened(finding, terms)
        elif result.metric.undirected or terms.why_either_way:
            judged = judge_either_way(finding, terms)
        else:
            judged = judge_finding(finding, terms)
        may_gain = not accepted_as or terms.has_accepted_costs
        if may_gain and terms.plan.min_speedup is not None and not result.metric.undirected:
            judged = judge_speedup(judged, terms, terms.plan.min_speedup)
        if accepted_as:
            judged = _accepted(judged, terms.plan.accepted_by.get(accepted_as))
        findings.append(judged)
    return replace(result, findings=tuple(findings))


def _noted(report: Report, code: str) -> list[str]:
    """The benchmarks that have a caveat with this code."""
    names = [caveat.benchmark or "" for caveat in report.caveats if caveat.code == code]
    return list(dict.fromkeys(names))


def _gone(report: Report) -> list[str]:
    """The gated benchmarks that the baseline has, and a candidate lacks."""
    names = _noted(report, GONE.code)
    for benchmark in report.record.benchmarks:
        if margin_of(benchmark, report.record.plan) is None:
            continue
        baseline, *candidates = benchmark.variants
        if baseline.has_data and not all(candidate.has_data for candidate in candidates):
            names.append(benchmark.name)
    return names


def _accepted(finding: Finding, commit: str | None) -> Finding:
    if finding.comparison.gate == "pass":
        return finding
    comparison = replace(
        finding.comparison, gate="pass", accepted=True, accepted_by=commit, blocked_by=None
    )
    return replace(finding, comparison=comparison, is_blocked_for_good=False, withheld_by=None)


def _overall(report: Report) -> Outcome:
    outcomes = {comparison.gate for comparison in report.comparisons}
    outcomes.add(report.speedup)
    if "fail" in outcomes:
        return "fail"
    if "undecided" in outcomes or report.lacking or report.unmeasured or report.crashed:
        return "undecided"
    return "pass"
