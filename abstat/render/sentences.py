"""The answer in words, shared by every format."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from abstat.model.metrics import is_ours, title
from abstat.model.record import Caveat
from abstat.model.report import BenchmarkResult, Comparison, Report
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
        return f"{subject}: no difference found; any is between {ends[0]} and {ends[1]}"
    size, interval = _size(c)
    if c.metric == "wall" and is_ours(c.metric, c.unit) and not c.higher_is_better:
        word = "slower" if c.difference > 0 else "faster"
        text = f"{c.candidate} is {size} {word} than {c.baseline} ({interval})"
        # "90% faster" alone could be read as 1.9 times the speed.
        if c.change is not None and -1 < c.change <= -0.25:
            text += f", {1 / (1 + c.change):.3g} times the speed"
        return text
    word = "higher" if c.difference > 0 else "lower"
    return (
        f"{c.candidate} is {size} {word} than {c.baseline} in {title_of(c)} ({interval}), "
        f"which is {c.verdict}"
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


def _answers(result: BenchmarkResult) -> list[str]:
    if result.main is None:
        return []
    cycles = {}
    if result.main.name == "wall" and "cycles" in result.metrics:
        cycles = {c.candidate: c for c in result.metrics["cycles"].comparisons}
    return [
        f"{_main_clause(c)}{_cycles_clause(c, cycles.get(c.candidate))}."
        for c in result.main.comparisons
    ]


def _tallies(report: Report) -> list[str]:
    tallies: dict[tuple[str, str], Counter[str | None]] = {}
    for main in filter(None, (result.main for result in report.results)):
        for c in main.comparisons:
            verdict = None if c.difference_margin is None else c.verdict
            tallies.setdefault((c.candidate, c.baseline), Counter())[verdict] += 1
    found = []
    for (candidate, baseline), tally in tallies.items():
        text = (
            f"{candidate} against {baseline}, in {plural(tally.total(), 'benchmark')}: "
            f"{tally['better']} better, {tally['worse']} worse, "
            f"{tally['inconclusive']} with no difference found"
        )
        if tally[None]:
            text += f", {tally[None]} with too few samples"
        found.append(f"{text}.")
    return found


def answers(report: Report) -> list[str]:
    """A sentence for each candidate."""
    if not report.results:
        return ["This shard has no benchmarks."]
    first, *others = report.results
    if found := _tallies(report) if others else _answers(first):
        return found
    if not others and (only := first.main) and len(only.samples) == 1:
        ((name, sample),) = only.samples.items()
        mean = quantity(sample.mean, only.metric.unit)
        return [f"{name} has a mean {only.title} of {mean}, and nothing to compare it with."]
    return ["Nothing was compared: no benchmark has results for a second variant."]


def subject(c: Comparison, report: Report) -> str:
    """As much as it takes to tell this comparison from the others."""
    if len(report.results) == 1 and not report.results[0].benchmark.named:
        return f"{c.candidate} ({title_of(c)})"
    if report.has_several_candidates:
        return f"{c.benchmark}, {c.candidate} ({title_of(c)})"
    return f"{c.benchmark} ({title_of(c)})"


def _gate_line(c: Comparison, report: Report) -> str:
    least, most = c.slowdown_at_least, c.slowdown_at_most
    bounds = [
        f"{words} {percent(bound)}"
        for words, bound in (("at least", least), ("at most", most))
        if bound is not None
    ]
    if bounds:
        evidence = f"worse by {', '.join(bounds)}"
    else:
        evidence = f"{quantity(c.baseline_mean, c.unit)} to {quantity(c.candidate_mean, c.unit)}"
        if c.difference_margin is None:
            evidence += f"; {too_few(c)}"
    line = f"{c.gate}: {subject(c, report)}: {evidence}; margin {100 * (c.max_slowdown or 0):g}%"
    if c.gate == "undecided" and most is not None and most < (c.max_slowdown or 0):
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


def outcome(report: Report) -> list[str]:
    """The gate's sentence, if there is a gate."""
    if report.gate is None:
        return []
    if report.gate == "pass":
        return ["PASS: a slowdown beyond the margin is ruled out."]
    names = _some_of([subject(c, report) for c in report.comparisons if c.gate == report.gate])
    if report.gate == "fail":
        return [f"FAIL: a slowdown beyond the margin is proven in {names}."]
    return [f"UNDECIDED: a slowdown beyond the margin is neither proven nor ruled out in {names}."]


def caveat_lines(report: Report) -> list[str]:
    """Caveats as sentences. One that holds for several benchmarks is said once."""
    groups: dict[str, list[Caveat]] = {}
    for caveat in report.caveats:
        groups.setdefault(caveat.text, []).append(caveat)
    lines = []
    for text, group in groups.items():
        names = ", ".join(caveat.benchmark for caveat in group if caveat.benchmark)
        only = len(report.results) == 1 and report.results[0].benchmark.name == names
        lines.append(f"{names}: {text}" if names and not only else text)
    return lines


def conditions(results: Sequence[BenchmarkResult]) -> list[str]:
    """A line on how and where these were measured; none for results that were read from files."""
    live = [result.benchmark for result in results if result.details.extent]
    extents = [result.details.extent for result in results if result.details.extent]
    if not live:
        return []
    counts = [extent.rounds for extent in extents]
    text = plural(max(counts), "sliced round" if all(b.mode == "sliced" for b in live) else "round")
    if min(counts) < max(counts):
        text = f"{min(counts):,} to {text}"
    if len(live) == 1 and extents[0].runs_per_block > 1:
        noun = "call" if live[0].mode == "kernels" else "run"
        text += f" of {plural(extents[0].runs_per_block, noun)}"
    if len(live) == 1 and extents[0].sets:
        text += f" in {plural(extents[0].sets, 'set')}"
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
    return [text]
