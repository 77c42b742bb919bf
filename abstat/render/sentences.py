"""The answer in words, shared by every format."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from abstat.model.callers import advise
from abstat.model.caveats import SUITE_CHANGED
from abstat.model.metrics import is_ours, title
from abstat.model.record import Caveat
from abstat.model.report import BenchmarkResult, Change, Comparison, LoneMean, MetricResult, Report
from abstat.units import percent, percent_range, plural, quantity

_ROOM_FOR_NAMES = 80


def title_of(c: Comparison) -> str:
    return title(c.metric, c.unit)


def _size(comparison: Comparison) -> tuple[str, str]:
    """How large a proven difference is, and its interval, both without signs."""
    c = comparison
    if c.change is None or c.low is None or c.high is None:
        size, margin = abs(c.difference), c.difference_margin or 0.0
        ends = [quantity(size + side * margin, c.unit) for side in (-1, 1)]
        return quantity(size, c.unit), " to ".join(ends)
    ends = [percent(end, signed=False) for end in sorted((abs(c.low), abs(c.high)))]
    return percent(abs(c.change), signed=False), " to ".join(ends)


def _estimate(c: Comparison) -> str:
    if c.change is not None:
        return percent(c.change)
    amount = quantity(c.difference, c.unit)
    return f"+{amount}" if c.difference > 0 else amount


def change_text(c: Comparison) -> str:
    """The change with its interval, as short as a table cell needs it."""
    change = _estimate(c)
    if c.low is not None and c.high is not None:
        return f"{change} ({percent_range(c.low, c.high)})"
    if c.difference_margin is None:
        return f"{change} (no interval)"
    low, high = (c.difference + side * c.difference_margin for side in (-1, 1))
    return f"{change} ({quantity(low, c.unit)} to {quantity(high, c.unit)})"


def estimate_text(change: Change) -> str:
    if change.interval is None:
        return percent(change.estimate)
    return f"{percent(change.estimate)} ({percent_range(*change.interval)})"


def too_few(c: Comparison) -> str:
    if min(c.baseline_n, c.n) == 0:
        return "an interval needs the number of samples, which the file leaves out"
    if min(c.baseline_n, c.n) > 1:
        if c.method.startswith("sequential"):
            return "an interval needs more rounds"
        return "an interval needs the deviation, which the file leaves out"
    return f"an interval needs at least 2 samples a side, not {c.baseline_n} and {c.n}"


def _main_clause(c: Comparison) -> str:
    subject = f"{c.candidate} and {c.baseline}"
    if c.difference_margin is None:
        return f"{c.candidate} reads {_estimate(c)} against {c.baseline}, unproven: {too_few(c)}"
    if c.verdict == "inconclusive":
        if c.low is not None and c.high is not None:
            ends = percent(c.low), percent(c.high)
        else:
            low, high = (c.difference + side * c.difference_margin for side in (-1, 1))
            ends = quantity(low, c.unit), quantity(high, c.unit)
        where = "" if c.metric in ("wall", "value") else f" in {title_of(c)}"
        return f"{subject}: no difference found{where}; any is between {ends[0]} and {ends[1]}"
    size, interval = _size(c)
    if c.metric == "wall" and is_ours(c.metric, c.unit) and not c.higher_is_better:
        word = "slower" if c.difference > 0 else "faster"
        text = f"{c.candidate} is {size} {word} than {c.baseline} ({interval})"
        # "90% faster" alone could be read as 1.9 times the speed.
        if c.change is not None and -1 < c.change <= -0.25:
            text += f", {1 / (1 + c.change):.3g} times the speed"
        return text
    word = "higher" if c.difference > 0 else "lower"
    meaning = f"which is {c.verdict}"
    if c.verdict == "changed":
        meaning = "and nothing says which way is good (see --metric and --higher-is-better)"
    return (
        f"{c.candidate} is {size} {word} than {c.baseline} in {title_of(c)} ({interval}), {meaning}"
    )


def _cycles_clause(main: Comparison, cycles: Comparison | None) -> str:
    if cycles is None or cycles.difference_margin is None:
        return ""
    if cycles.verdict == "inconclusive":
        return "" if main.verdict == "inconclusive" else ", with no difference found in cycles"
    amount = f"{_size(cycles)[0]} {'more' if cycles.difference > 0 else 'fewer'} cycles"
    if main.verdict == "inconclusive":
        return f", though {main.candidate} takes {amount}"
    return f", {'and' if cycles.verdict == main.verdict else 'but'} takes {amount}"


def _asked_about(result: BenchmarkResult) -> list[MetricResult]:
    judged = [result.metrics[name] for name in result.judged]
    if result.benchmark.mode == "results" and not any(
        c.gate for m in judged for c in m.comparisons
    ):
        judged = judged[:1]
    return judged or list(result.metrics.values())[:1]


def _answers(result: BenchmarkResult) -> list[str]:
    sentences = []
    for metric in _asked_about(result):
        cycles = {}
        if metric.name == "wall" and "cycles" in result.metrics:
            cycles = {c.candidate: c for c in result.metrics["cycles"].comparisons}
        for c in metric.comparisons:
            sentences.append(f"{_main_clause(c)}{_cycles_clause(c, cycles.get(c.candidate))}.")
    return sentences


def _tallies(report: Report) -> list[str]:
    tallies: dict[tuple[str, str, str], Counter[str | None]] = {}
    for result in report.results:
        for metric in _asked_about(result):
            on = "" if metric is result.main else f", on {metric.title}"
            for c in metric.comparisons:
                verdict = None if c.difference_margin is None else c.verdict
                tallies.setdefault((c.candidate, c.baseline, on), Counter())[verdict] += 1
    found = []
    for (candidate, baseline, on), tally in tallies.items():
        text = (
            f"{candidate} against {baseline}{on}, in {plural(tally.total(), 'benchmark')}: "
            f"{tally['better']} better, {tally['worse']} worse, "
            f"{tally['inconclusive']} with no difference found"
        )
        if tally["changed"]:
            text += f", {tally['changed']} changed with no known direction"
        if tally[None]:
            text += f", {tally[None]} with too few samples"
        found.append(f"{text}.")
    return found


def _missed_precision(report: Report) -> list[str]:
    if not report.imprecise:
        return []
    names = _some_of([subject(c, report) for c in report.imprecise])
    wanted = f"{100 * (report.record.plan.precision or 0):g}%"
    advice = advise("[--max-time]", report.record.plan.caller)
    return [f"The precision of {wanted} was not reached in {names}; allow more with {advice}."]


def _alone(name: str, metric: MetricResult, alone: LoneMean, confidence: float) -> list[str]:
    unit = metric.metric.unit
    low, mean, high = (quantity(alone.mean + side * alone.half_width, unit) for side in (-1, 0, 1))
    drift = "No drift showed during the run, but"
    if alone.drift:
        least, most = (quantity(end, unit) for end in alone.drift)
        drift = f"It drifted between {least} and {most} during the run, and"
    return [
        f"{name} has a mean {metric.title} of {mean} ({low} to {high}, at {100 * confidence:g}%).",
        f"{drift} a machine's speed wanders: to compare two things, measure them together.",
    ]


def ranking(report: Report) -> list[str]:
    """A heading, and a line for each variant, to be numbered."""
    if report.ranking is None:
        return []
    metric, ranks = report.ranking
    lines = [f"By {metric.title}, best first, each against the best; the intervals hold together:"]
    for rank in ranks:
        line = f"{rank.variant}: {quantity(rank.mean, metric.metric.unit)}"
        if rank.behind:
            line += f", {estimate_text(rank.behind)}"
        if rank.ties:
            line += f"; cannot be told from {_some_of([f'no. {tie}' for tie in rank.ties])}"
        lines.append(line)
    return lines


def answers(report: Report) -> list[str]:
    """A sentence for each candidate."""
    if not report.results:
        return ["This shard has no benchmarks."]
    first, *others = report.results
    if report.ranking:
        return _missed_precision(report)
    if found := _tallies(report) if others else _answers(first):
        return found + _missed_precision(report)
    if not others and (only := first.main) and len(only.samples) == 1:
        ((name, sample),) = only.samples.items()
        mean = quantity(sample.mean, only.metric.unit)
        if first.details.alone:
            return _alone(name, only, first.details.alone, report.record.plan.confidence)
        return [f"{name} has a mean {only.title} of {mean}, and nothing to compare it with."]
    return ["Nothing was compared: no benchmark has results for a second variant."]


def subject(c: Comparison, report: Report) -> str:
    """As much as it takes to tell this comparison from the others."""
    if len(report.results) == 1 and not report.results[0].benchmark.named:
        return f"{c.candidate} ({title_of(c)})"
    if report.has_several_candidates:
        return f"{c.benchmark}, {c.candidate} ({title_of(c)})"
    return f"{c.benchmark} ({title_of(c)})"


def gate_word(c: Comparison) -> str:
    return "accepted" if c.accepted else str(c.gate)


def gate_evidence(c: Comparison) -> str:
    """The gate's bounds, in words."""
    least, most = c.slowdown_at_least, c.slowdown_at_most
    if least is None or most is None:
        means = f"{quantity(c.baseline_mean, c.unit)} to {quantity(c.candidate_mean, c.unit)}"
        return f"{means}; {too_few(c)}" if c.difference_margin is None else means
    if c.verdict == "changed":
        return f"changed by {change_text(c)}"
    if least == most == 0:
        return "unchanged"
    if least >= 0:
        return f"worse by at least {percent(least)}, at most {percent(most)}"
    best, worst = (percent(abs(bound), signed=False) for bound in (least, most))
    if most < 0:
        return f"better by at least {worst}, at most {best}"
    return f"between {best} better and {worst} worse"


def _gate_line(c: Comparison, report: Report) -> str:
    margin = c.max_slowdown or 0
    line = f"{gate_word(c)}: {subject(c, report)}: {gate_evidence(c)}; margin {100 * margin:g}%"
    if c.gate == "undecided" and c.slowdown_at_most is not None and c.slowdown_at_most < margin:
        line += ", but a caveat undermines it"
    return line


def gate_lines(report: Report) -> list[str]:
    """Each outcome with the bounds that decided it, the worst last."""
    return [
        _gate_line(c, report)
        for outcome in ("pass", "undecided", "fail")
        for c in report.comparisons
        if c.gate == outcome
    ]


def _some_of(names: Sequence[str]) -> str:
    shown = max(1, sum(end <= _ROOM_FOR_NAMES for end in accumulate(map(len, names))))
    text = ", ".join(names[:shown])
    if len(names) > shown:
        text += f" and {len(names) - shown} more"
    return text


def blind_spot(report: Report) -> list[str]:
    """After a pass: n runs rule out only what is commoner than about 3 in n."""
    runs = [r.details.amount.fewest_runs for r in report.results if r.details.amount and r.judged]
    if report.gate != "pass" or not runs:
        return []
    seen, rarity = plural(min(runs), "run"), max(2, min(runs) // 3)
    return [f"In {seen} a side, a slow run rarer than 1 in {rarity:,} could have been missed."]


def outcome(report: Report) -> list[str]:
    """The gate's sentence, if there is a gate."""
    if report.gate is None:
        return []
    if report.gate == "pass":
        if accepted := [subject(c, report) for c in report.comparisons if c.accepted]:
            return [
                f"PASS: a slowdown is accepted in {_some_of(accepted)}, and ruled out elsewhere."
            ]
        return ["PASS: a slowdown beyond the margin is ruled out."]
    if report.gate == "undecided" and report.lacking:
        return [
            f"UNDECIDED: the candidate lacks {_some_of(report.lacking)}, which the baseline has. "
            "Restore it, or accept its removal with --accept."
        ]
    names = _some_of([subject(c, report) for c in report.comparisons if c.gate == report.gate])
    if report.gate == "fail":
        return [f"FAIL: a slowdown beyond the margin is proven in {names}."]
    findings = (f for r in report.results for m in r.metrics.values() for f in m.findings)
    if doubt := next((finding.blocked_by for finding in findings if finding.blocked_by), None):
        return [f"UNDECIDED in {names}, because of a caveat ({doubt.code}): {doubt.text}"]
    return [f"UNDECIDED: a slowdown beyond the margin is neither proven nor ruled out in {names}."]


def caveat_lines(report: Report) -> list[str]:
    """Caveats as sentences. One that holds for several benchmarks is said once."""
    groups: dict[str, list[Caveat]] = {}
    for caveat in report.caveats:
        if caveat.code == SUITE_CHANGED.code:  # it heads the report
            continue
        groups.setdefault(caveat.text, []).append(caveat)
    lines = []
    for text, group in groups.items():
        names = ", ".join(caveat.benchmark for caveat in group if caveat.benchmark)
        only = len(report.results) == 1 and report.results[0].benchmark.name == names
        lines.append(f"{names}: {text}" if names and not only else text)
    return lines


def conditions(results: Sequence[BenchmarkResult]) -> list[str]:
    """Lines on how and where these were measured; none for results that were read from files."""
    live = [result.benchmark for result in results if result.details.amount]
    extents = [result.details.amount for result in results if result.details.amount]
    if not live:
        return []
    counts = [extent.rounds for extent in extents]
    text = plural(max(counts), "sliced round" if all(b.mode == "sliced" for b in live) else "round")
    if min(counts) < max(counts):
        text = f"{min(counts):,} to {text}"
    if len(live) == 1 and extents[0].runs_per_block > 1:
        noun = "call" if live[0].mode == "kernels" else "run"
        text += f" of {plural(extents[0].runs_per_block, noun)}"
    if len(live) == 1 and extents[0].groups:
        text += f" in {plural(extents[0].groups, 'layout' if live[0].layouts else 'set')}"
    cpus = sorted({cpu for benchmark in live for cpu in benchmark.cpus})
    if not cpus:
        text += ", unpinned"
    elif len(cpus) == 1:
        text += f" on CPU {cpus[0]}"
    else:
        text += f" on CPUs {','.join(map(str, cpus))}"
    if clocks := [ghz for extent in extents for ghz in extent.clocks or ()]:
        text += f", clock {min(clocks):.2f}-{max(clocks):.2f} GHz (chain)"
    if retaken := max(extent.retaken for extent in extents):
        text += f"; up to {retaken:,} retaken" if len(live) > 1 else f"; {retaken:,} retaken"
    methods: dict[str, list[str]] = {}
    for benchmark in live:
        if benchmark.method:
            methods.setdefault(benchmark.method, []).append(benchmark.name)
    if len(live) == 1:
        return [text, *methods]
    return [text, *(f"{_some_of(names)}: {method}" for method, names in methods.items())]
