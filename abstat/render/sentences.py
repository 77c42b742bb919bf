"""The answer in words, shared by every format."""

from collections import Counter, defaultdict

from abstat.model.callers import advise
from abstat.model.metrics import is_ours
from abstat.model.report import BenchmarkResult, Comparison, LoneMean, MetricResult, Report
from abstat.render.phrases import (
    ends_text,
    estimate_text,
    full_name,
    signed_size,
    some_of,
    title_of,
    too_few,
    why_no_interval,
)
from abstat.render.summary import count_lines, has_summary
from abstat.units import AS_A_FACTOR, factor, percent, plural, quantity

_ALSO_AS_SPEED = -0.25  # from here, "90% faster" and its like could be read as 1.9 times the speed


def _unsigned_size(comparison: Comparison) -> tuple[str, str]:
    """How large a proven difference is, and its interval, both without signs."""
    if comparison.change is None or comparison.low is None or comparison.high is None:
        size = abs(comparison.difference)
        low, high = ends_text(size, comparison.difference_margin or 0.0, comparison.unit)
        return quantity(size, comparison.unit), f"{low} to {high}"
    least, most = sorted((abs(comparison.low), abs(comparison.high)))
    if most >= AS_A_FACTOR:
        size_text = f"{factor(1 + comparison.change)} times"
        return size_text, f"{factor(1 + least)} to {factor(1 + most)} times"
    interval = f"{percent(least, signed=False)} to {percent(most, signed=False)}"
    return percent(abs(comparison.change), signed=False), interval


def _no_difference(comparison: Comparison, half_width: float) -> str:
    if comparison.low is not None and comparison.high is not None:
        low = percent(comparison.low)
        high = percent(comparison.high)
    else:
        low, high = ends_text(comparison.difference, half_width, comparison.unit)
    where = "" if comparison.metric in ("wall", "value") else f" in {title_of(comparison)}"
    both = f"{comparison.candidate} and {comparison.baseline}"
    if lack := too_few(comparison):
        return f"{both}: no difference found{where}, with {lack} to tell"
    return f"{both}: no difference found{where}; any is between {low} and {high}"


def _faster_or_slower(comparison: Comparison) -> str:
    size, interval = _unsigned_size(comparison)
    word = "slower" if comparison.difference > 0 else "faster"
    text = f"{comparison.candidate} is {size} {word} than {comparison.baseline} ({interval})"
    if comparison.change is not None and -1 < comparison.change <= _ALSO_AS_SPEED:
        text += f", {factor(1 / (1 + comparison.change))} times the speed"
    return text


def _higher_or_lower(comparison: Comparison) -> str:
    size, interval = _unsigned_size(comparison)
    word = "higher" if comparison.difference > 0 else "lower"
    meaning = f"which is {comparison.verdict}"
    if comparison.verdict == "changed":
        meaning = "and nothing says which way is good (see --metric and --higher-is-better)"
    return (
        f"{comparison.candidate} is {size} {word} than {comparison.baseline} "
        f"in {title_of(comparison)} ({interval}), {meaning}"
    )


def _main_clause(comparison: Comparison) -> str:
    if comparison.identical:
        return f"{comparison.candidate} and {comparison.baseline} run the same bytes"
    if comparison.untouched:
        return f"{comparison.candidate} and {comparison.baseline} run no code that differs"
    if comparison.difference_margin is None:
        return (
            f"{comparison.candidate} reads {signed_size(comparison)} against "
            f"{comparison.baseline}, unproven: {why_no_interval(comparison)}"
        )
    if comparison.verdict == "inconclusive":
        return _no_difference(comparison, comparison.difference_margin)
    is_time = comparison.metric == "wall" and is_ours(comparison.metric, comparison.unit)
    if is_time and not comparison.higher_is_better:
        return _faster_or_slower(comparison)
    return _higher_or_lower(comparison)


def _cycles_clause(main: Comparison, cycles: Comparison | None) -> str:
    if cycles is None or cycles.difference_margin is None:
        return ""
    if cycles.verdict == "inconclusive":
        return "" if main.verdict == "inconclusive" else ", with no difference found in cycles"
    size, _ = _unsigned_size(cycles)
    word = "more" if cycles.difference > 0 else "fewer"
    if main.verdict == "inconclusive":
        return f", though {main.candidate} takes {size} {word} cycles"
    link = "and" if cycles.verdict == main.verdict else "but"
    return f", {link} takes {size} {word} cycles"


def _asked_about(result: BenchmarkResult) -> list[MetricResult]:
    """The metrics that the answer speaks of."""
    judged = [result.metrics[name] for name in result.judged]
    if not judged:
        return list(result.metrics.values())[:1]
    is_gated = any(metric.is_gated for metric in judged)
    if result.benchmark.is_self_timed and not result.benchmark.has_servers and not is_gated:
        return judged[:1]
    return judged


def _sentence_per_candidate(result: BenchmarkResult) -> list[str]:
    sentences = []
    for metric in _asked_about(result):
        cycles = {}
        if metric.name == "wall" and "cycles" in result.metrics:
            cycles = result.metrics["cycles"].by_candidate
        for comparison in metric.comparisons:
            in_cycles = _cycles_clause(comparison, cycles.get(comparison.candidate))
            sentences.append(f"{_main_clause(comparison)}{in_cycles}.")
    return sentences


def _tally_text(tally: Counter[str]) -> str:
    text = (
        f"in {plural(tally.total(), 'benchmark')}: {tally['better']} better, "
        f"{tally['worse']} worse, {tally['inconclusive']} with no difference found"
    )
    for status in ("identical", "untouched"):
        if tally[status]:
            text += f", {tally[status]} {status}"
    if tally["changed"]:
        text += f", {tally['changed']} changed with no known direction"
    if tally["no interval"]:
        text += f", {tally['no interval']} with too few samples"
    return text


def _tallies(report: Report) -> list[str]:
    """For each candidate, how many benchmarks got each verdict. A gate counts its own outcomes."""
    if has_summary(report):
        return count_lines(report)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for result in report.results:
        for metric in _asked_about(result):
            on = "" if metric is result.main else f", on {metric.title}"
            for comparison in metric.comparisons:
                tally = tallies[f"{comparison.candidate} against {comparison.baseline}{on}"]
                if comparison.is_screened:
                    tally["identical" if comparison.identical else "untouched"] += 1
                elif comparison.difference_margin is None:
                    tally["no interval"] += 1
                else:
                    tally[comparison.verdict] += 1
    return [f"{compared}, {_tally_text(tally)}." for compared, tally in tallies.items()]


def _missed_precision(report: Report) -> list[str]:
    if not report.imprecise:
        return []
    names = some_of([full_name(comparison, report) for comparison in report.imprecise])
    wanted = f"{100 * (report.record.plan.precision or 0):g}%"
    advice = advise("[--max-time]", report.record.plan.caller)
    return [f"The precision of {wanted} was not reached in {names}; allow more with {advice}."]


def _drift(lone: LoneMean, unit: str) -> str:
    seen = "No drift showed during the run, but"
    if lone.drift:
        least, most = lone.drift
        between = f"{quantity(least, unit)} and {quantity(most, unit)}"
        seen = f"It drifted between {between} during the run, and"
    return f"{seen} a machine's speed wanders: to compare two things, measure them together."


def _lone_variant(metric: MetricResult, lone: LoneMean | None, confidence: float) -> list[str]:
    ((name, sample),) = metric.samples.items()
    unit = metric.metric.unit
    opening = f"{name} has a mean {metric.title} of {quantity(sample.mean, unit)}"
    if lone is None:
        return [f"{opening}, and nothing to compare it with."]
    low, high = ends_text(lone.mean, lone.half_width, unit)
    return [f"{opening} ({low} to {high}, at {100 * confidence:g}%).", _drift(lone, unit)]


def ranking(report: Report) -> list[str]:
    """A heading, and a line for each variant, to be numbered."""
    if report.ranking is None:
        return []
    metric = report.ranking.metric
    by = metric.title
    if report.ranking.benchmarks > 1:
        by = f"the geometric mean of {by} in {report.ranking.benchmarks:,} benchmarks"
    lines = [f"By {by}, best first, each against the best; the intervals hold together:"]
    for rank in report.ranking.ranks:
        line = f"{rank.variant}: {quantity(rank.mean, metric.metric.unit)}"
        if rank.behind:
            line += f", {estimate_text(rank.behind)}"
        if rank.ties:
            places = [f"no. {place}" for place in rank.ties]
            line += f"; cannot be told from {some_of(places)}"
        lines.append(line)
    return lines


def answers(report: Report) -> list[str]:
    """A sentence for each candidate, unless a ranking stands in for them."""
    if not report.results:
        return ["This shard has no benchmarks."] if report.record.plan.shard else []
    if report.ranking and len(report.results) == 1:
        return _missed_precision(report)
    first, *others = report.results
    sentences = _tallies(report) if others else _sentence_per_candidate(first)
    if sentences:
        return sentences + _missed_precision(report)
    if not others and first.main and len(first.main.samples) == 1:
        return _lone_variant(first.main, first.details.lone_mean, report.record.plan.confidence)
    if any(result.details.lone_mean for result in report.results):
        return [
            "These figures hold for this run. A machine's speed wanders, so to compare two things, "
            "measure them together: as variants, or as rows with --pair."
        ]
    return [
        "Nothing was compared: no benchmark has results for a second variant. To compare rows "
        "whose names differ by a word, give --pair."
    ]
