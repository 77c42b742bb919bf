"""The answer in words, shared by every format."""

from collections import Counter
from itertools import accumulate

from abstat.analysis.samples import cpu_share, total
from abstat.model.record import Benchmark, Caveat
from abstat.model.report import BenchmarkResult, Comparison, Report
from abstat.units import percent, percent_range, plural, quantity

_TITLES = {"wall": "time", "cpu": "CPU time", "rss": "peak memory"}
_WORTH_SLICING = 0.005
_ROOM_FOR_NAMES = 80


def title(metric: str) -> str:
    return _TITLES.get(metric, metric)


def _size(comparison: Comparison) -> tuple[str, str]:
    """How large a proven difference is, and its interval, both without signs."""
    c = comparison
    if c.change is None or c.low is None or c.high is None:
        size, margin = abs(c.difference), c.difference_margin or 0.0
        ends = [quantity(size + side * margin, c.unit) for side in (-1, 1)]
        return quantity(size, c.unit), " to ".join(ends)
    ends = [percent(end, signed=False) for end in sorted((abs(c.low), abs(c.high)))]
    return percent(abs(c.change), signed=False), " to ".join(ends)


def change_text(c: Comparison) -> str:
    """The change with its interval, as short as a table cell needs it."""
    sign = "+" if c.difference > 0 else ""
    change = sign + quantity(c.difference, c.unit) if c.change is None else percent(c.change)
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
        more = "more rounds" if "paired" in c.method else "the deviation, which the file leaves out"
        return f"an interval needs {more}"
    return f"an interval needs at least 2 samples a side, not {c.baseline_n} and {c.n}"


def _main_clause(c: Comparison) -> str:
    subject = f"{c.candidate} and {c.baseline}"
    if c.difference_margin is None:
        change = change_text(c).removesuffix(" (no interval)")
        return f"{c.candidate} reads {change} against {c.baseline}, unproven: {too_few(c)}"
    if c.verdict == "inconclusive":
        if c.low is not None and c.high is not None:
            ends = percent(c.low), percent(c.high)
        else:
            low, high = (c.difference + side * c.difference_margin for side in (-1, 1))
            ends = quantity(low, c.unit), quantity(high, c.unit)
        return f"{subject}: no difference found; any is between {ends[0]} and {ends[1]}"
    size, interval = _size(c)
    if c.metric == "wall" and not c.higher_is_better:
        word = "slower" if c.difference > 0 else "faster"
        text = f"{c.candidate} is {size} {word} than {c.baseline} ({interval})"
        # "90% faster" alone could be read as 1.9 times the speed.
        if c.change is not None and -1 < c.change <= -0.25:
            text += f", {1 / (1 + c.change):.3g} times the speed"
        return text
    word = "higher" if c.difference > 0 else "lower"
    return (
        f"{c.candidate} is {size} {word} than {c.baseline} in {title(c.metric)} ({interval}), "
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
    cycles = result.metrics.get("cycles") if result.main.name == "wall" else None
    by_candidate = {c.candidate: c for c in cycles.comparisons} if cycles else {}
    return [
        f"{_main_clause(c)}{_cycles_clause(c, by_candidate.get(c.candidate))}."
        for c in result.main.comparisons
    ]


def answers(report: Report) -> list[str]:
    """A sentence for each candidate."""
    if len(report.results) == 1:
        found = _answers(report.results[0])
    else:
        tallies: dict[tuple[str, str], Counter[str]] = {}
        for result in report.results:
            for c in result.main.comparisons if result.main else ():
                verdict = "too few samples" if c.difference_margin is None else c.verdict
                tallies.setdefault((c.candidate, c.baseline), Counter())[verdict] += 1
        found = [
            f"{candidate} against {baseline}, in {plural(tally.total(), 'benchmark')}: "
            f"{tally['better']} better, {tally['worse']} worse, "
            f"{tally['inconclusive']} with no difference found"
            + (f", {few} with too few samples." if (few := tally["too few samples"]) else ".")
            for (candidate, baseline), tally in tallies.items()
        ]
    if found:
        return found
    if not report.results:
        return ["This shard has no benchmarks."]
    only = report.results[0].main if len(report.results) == 1 else None
    if only and len(only.samples) == 1:
        ((name, sample),) = only.samples.items()
        mean = quantity(sample.mean, only.metric.unit)
        return [f"{name} has a mean {title(only.name)} of {mean}, and nothing to compare it with."]
    return ["Nothing was compared: no benchmark has results for a second variant."]


def subject(c: Comparison, report: Report) -> str:
    """As much as it takes to tell this comparison from the others."""
    benchmarks = [result.benchmark for result in report.results]
    if not any(b.named for b in benchmarks):
        return f"{c.candidate} ({title(c.metric)})"
    several = any(len(benchmark.variants) > 2 for benchmark in benchmarks)
    return f"{c.benchmark}{f', {c.candidate}' if several else ''} ({title(c.metric)})"


def gate_line(c: Comparison, report: Report) -> str:
    """One outcome with the bounds that decided it."""
    margin = f"margin {100 * (c.max_slowdown or 0):g}%"
    least, most = c.slowdown_at_least, c.slowdown_at_most
    bounds = [f"at least {percent(least)}"] if least is not None else []
    bounds += [f"at most {percent(most)}"] if most is not None else []
    if bounds:
        evidence = f"worse by {', '.join(bounds)}"
    else:
        evidence = f"{quantity(c.baseline_mean, c.unit)} to {quantity(c.candidate_mean, c.unit)}"
        evidence += f"; {too_few(c)}" if c.difference_margin is None else ""
    held_back = c.gate == "undecided" and most is not None and most < (c.max_slowdown or 0)
    why = ", but a caveat undermines it" if held_back else ""
    return f"{c.gate}: {subject(c, report)}: {evidence}; {margin}{why}"


def gated(report: Report) -> list[Comparison]:
    """The judged comparisons, the worst outcomes last."""
    rank = ["pass", "undecided", "fail"]
    return sorted((c for c in report.comparisons if c.gate), key=lambda c: rank.index(c.gate or ""))


def outcome(report: Report) -> str | None:
    if report.gate is None:
        return None
    deciding = [subject(c, report) for c in report.comparisons if c.gate == report.gate]
    shown = max(1, sum(end <= _ROOM_FOR_NAMES for end in accumulate(map(len, deciding))))
    names = ", ".join(deciding[:shown])
    names += f" and {len(deciding) - shown} more" if len(deciding) > shown else ""
    if report.gate == "pass":
        return "PASS: a slowdown beyond the margin is ruled out."
    if report.gate == "fail":
        return f"FAIL: a slowdown beyond the margin is proven in {names}."
    return f"UNDECIDED: a slowdown beyond the margin is neither proven nor ruled out in {names}."


def caveat_lines(report: Report) -> list[str]:
    """Caveats as sentences. One that holds for several benchmarks is said once."""
    groups: dict[str, list[Caveat]] = {}
    for caveat in report.caveats:
        groups.setdefault(caveat.text, []).append(caveat)
    lines = []
    for text, group in groups.items():
        names = ", ".join(caveat.benchmark for caveat in group if caveat.benchmark)
        only = [result.benchmark.name for result in report.results] == [names]
        lines.append(f"{names}: {text}" if names and not only else text)
    return lines


def _rounds(benchmark: Benchmark, aside: str | None) -> int:
    return len({b.round for v in benchmark.variants for b in v.blocks if b.aside == aside})


def conditions(benchmarks: list[Benchmark]) -> str | None:
    """How and where these were measured; None for results that were read from files."""
    live = [benchmark for benchmark in benchmarks if benchmark.mode != "file"]
    if not live:
        return None
    counts = sorted({_rounds(benchmark, None) for benchmark in live})
    noun = "sliced round" if all(b.mode == "sliced" for b in live) else "round"
    text = (f"{counts[0]:,} to " if len(counts) > 1 else "") + plural(counts[-1], noun)
    blocks = [block for b in live for variant in b.variants for block in variant.kept]
    if len(live) == 1 and blocks:
        if blocks[0].runs > 1:
            text += f" of {plural(blocks[0].runs, 'call' if live[0].mode == 'kernels' else 'run')}"
        if blocks[0].group is not None:
            text += f" in {plural(len({block.group for block in blocks}), 'set')}"
    cpus = sorted({cpu for benchmark in live for cpu in benchmark.cpus})
    names = ",".join(map(str, cpus))
    text += f" on CPU{'s' if len(cpus) > 1 else ''} {names}" if cpus else ", unpinned"
    if clocks := [block.signals["ghz"] for block in blocks if "ghz" in block.signals]:
        text += f", clock {min(clocks):.2f}-{max(clocks):.2f} GHz (chain)"
    if retaken := max(_rounds(benchmark, "retaken") for benchmark in live):
        text += f"; {'up to ' if len(live) > 1 else ''}{retaken:,} retaken"
    return text


def hints(result: BenchmarkResult) -> list[str]:
    """What would narrow an inconclusive result."""
    benchmark = result.benchmark
    comparisons = result.main.comparisons if result.main else []
    open_ones = [c for c in comparisons if c.verdict == "inconclusive"]
    starts = [b.start for v in benchmark.variants for b in v.blocks if b.start is not None]
    if not open_ones or not starts:
        return []
    spent = max(starts) - min(starts) + total(benchmark.variants[0].kept[-1:], "span")
    longer = f"{3 * spent:.0f} s" if spent > 1 else f"{3 * spent:.1f} s"
    found = [f"Halving the interval would take about {longer} more (--max-time)."]
    if (
        benchmark.mode == "commands"
        and len(benchmark.cpus) == 1
        and open_ones[0].baseline_mean > _WORTH_SLICING
        and all((cpu_share(variant.kept) or 0) > 0.95 for variant in benchmark.variants)
    ):
        found.append("These commands are CPU-bound, so --slice should narrow it much sooner.")
    return found
