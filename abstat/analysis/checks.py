"""Reasons to doubt a result, found in its Record. Each says what to do."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from abstat.analysis.samples import DISTURBED, cpu_share, lost_share, paired_contrast, total
from abstat.model.record import EVERY_METRIC, TIMES, Benchmark, Block, Caveat, Record, Variant
from abstat.stats.student import t_quantile
from abstat.units import percent, percent_range, plural, quantity

_CLOCK_GAP = 0.01
_MOSTLY = 0.5
_CLUSTER_GAP = 2.0
# A first run is remarkable if it is this many times slower, and slower by this many seconds.
_SLOW_FIRST_RUN = (5.0, 0.01)
_SLOW_FIRST_CALL = (20.0, 100e-6)
_NEAR_START_UP, _NEAR_LOOP = 2.0, 3.0
_OUTGROWS_PRIVATE_CACHE = 4e6


def find_caveats(record: Record) -> tuple[Caveat, ...]:
    found = [*record.notes, *_incomplete(record), *_unpaired(record), *_one_sided(record)]
    for benchmark in record.benchmarks:
        if benchmark.mode == "file":
            continue
        found += _disturbed(benchmark)
        found += _floor(benchmark)
        for variant in benchmark.variants:
            for check in (_clocks, _off_cpu, _threads, _orphans, _clusters, _first_call, _cache):
                found += check(benchmark, variant)
    return tuple(found)


def _about(
    benchmark: Benchmark, variant: Variant, code: str, text: str, *undermines: str
) -> Caveat:
    return Caveat(code, f"{variant.name} {text}", benchmark.name, variant.name, undermines)


def _incomplete(record: Record) -> Iterator[Caveat]:
    if record.ended != "complete":
        how = "was interrupted" if record.ended == "interrupted" else "ended on an error"
        text = f"The run {how}, and only its finished rounds count. Run it again in full."
        yield Caveat("incomplete", text, undermines=(EVERY_METRIC,))


def _has_data(variant: Variant) -> bool:
    return bool(variant.summaries) or any(block.aside is None for block in variant.blocks)


def _unpaired(record: Record) -> Iterator[Caveat]:
    if record.plan.test != "paired" and any(
        benchmark.mode == "file" and sum(map(_has_data, benchmark.variants)) > 1
        for benchmark in record.benchmarks
    ):
        yield Caveat(
            "unpaired",
            "The variants were not measured in turns, so drift between their runs cannot be "
            "ruled out. abstat compare alternates them (with --results, for a suite).",
        )


def _one_sided(record: Record) -> Iterator[Caveat]:
    for benchmark in record.benchmarks:
        present = [variant.name for variant in benchmark.variants if _has_data(variant)]
        if 0 < len(present) < len(benchmark.variants):
            text = f"Only in {', '.join(present)}; measure it on every side to compare it."
            yield Caveat("one-sided", text, benchmark.name)


def _disturbed(benchmark: Benchmark) -> Iterator[Caveat]:
    blocks = [block for variant in benchmark.variants for block in variant.kept]
    span = total(blocks, "span")
    if span > 0 and (share := total(blocks, "lost") / span) > DISTURBED:
        count = sum(lost_share(block) > DISTURBED for block in blocks)
        yield Caveat(
            "disturbed",
            f"Other work had the core for {share:.0%} of the time, in {count} of "
            f"{plural(len(blocks), 'block')}. Stop it, or choose another core with --cpu.",
            benchmark.name,
            undermines=(EVERY_METRIC,) if benchmark.mode == "results" else ("wall",),
        )


def _typical(blocks: list[Block], metric: str) -> float:
    values = [value for block in blocks for value in block.readings.get(metric, ())]
    return float(median(values)) if values else 0.0


def _floor(benchmark: Benchmark) -> Iterator[Caveat]:
    if not benchmark.floor:
        return
    kernels = benchmark.mode == "kernels"
    limit = benchmark.floor * (_NEAR_LOOP if kernels else _NEAR_START_UP)
    near = [v for v in benchmark.variants if 0 < _typical(v.kept, "wall") < limit]
    if not near:
        return
    cost = quantity(benchmark.floor, "s")
    advice = (
        f"the cost of the timing loop ({cost}), so it takes next to no time. Give it more "
        "work; in C, return the result, or the compiler deletes it."
        if kernels
        else f"the floor of process start-up ({cost}), which hides its own work. Give it "
        "more to do, or use abstat kernel."
    )
    names = " and ".join(variant.name for variant in near)
    yield Caveat(
        "floor",
        f"{names}: at {advice}",
        benchmark.name,
        # A candidate that falls to the floor from well above it is plainly no slower.
        undermines=TIMES if near[0] is benchmark.variants[0] else (),
    )


def _clocks(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    baseline = benchmark.variants[0]
    if variant is baseline:
        return
    contrast = paired_contrast(baseline.kept, variant.kept, "ghz")
    interval = contrast and contrast.change_interval(t_quantile(0.025, contrast.df))
    if not contrast or not interval or max(interval[0], -interval[1]) <= _CLOCK_GAP:
        return
    # A sleeper's probes show an idle core, which says nothing about its work.
    if all((cpu_share(v.kept) or 0) > _MOSTLY for v in (baseline, variant)):
        change = contrast.difference / contrast.baseline
        text = (
            f"ran at a clock {percent(abs(change), signed=False)} "
            f"{'lower' if change < 0 else 'higher'} than {baseline.name}, so time and cycles "
            "disagree. The variant itself causes that (wide vectors, or the governor): go by time."
        )
        yield _about(benchmark, variant, "clocks-differ", text, "cycles")


def _off_cpu(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    share = cpu_share(variant.kept) if benchmark.mode != "results" else None
    if share is not None and share < _MOSTLY:
        text = (
            f"was off the CPU for {1 - share:.0%} of its time, asleep or waiting. "
            "Cycles leave that out: go by time."
        )
        yield _about(benchmark, variant, "off-cpu", text, "cycles", "cpu")


def _threads(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    blocks = variant.kept
    if len(benchmark.cpus) == 1 and total(blocks, "crowded") > _MOSTLY * len(blocks):
        text = (
            "runs several threads or processes, which had to share one core. "
            "Give them more with --cpu none."
        )
        yield _about(benchmark, variant, "threads", text, "wall")


def _orphans(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    if total(variant.kept, "orphans"):
        text = (
            "left processes running, which were ended; time, cycles and memory miss the rest of "
            "their work. Make it wait for them, or start servers in --setup."
        )
        yield _about(benchmark, variant, "orphans", text, EVERY_METRIC)


def _first_runs(variant: Variant) -> list[float]:
    return [block.signals["first"] for block in variant.blocks if "first" in block.signals]


def _far_slower(first: float, usual: float, rule: tuple[float, float]) -> bool:
    return usual > 0 and first > rule[0] * usual and first - usual > rule[1]


def _split(times: list[float]) -> tuple[float, float] | None:
    """The middles of two clusters with a wide, empty gap between them."""
    ordered = np.sort([time for time in times if time > 0])
    fewest = max(2, len(ordered) // 20)
    if len(ordered) < 2 * fewest:
        return None
    gaps = (ordered[1:] / ordered[:-1])[fewest - 1 : len(ordered) - fewest]
    at = int(gaps.argmax()) + fewest
    if gaps.max() < _CLUSTER_GAP:
        return None
    return float(np.median(ordered[:at])), float(np.median(ordered[at:]))


def _clusters(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    if benchmark.mode not in ("commands", "sliced"):
        return
    calm = [block for block in variant.kept if lost_share(block) <= DISTURBED]
    usual, first = _typical(variant.kept, "wall"), max(_first_runs(variant), default=0.0)
    if split := _split([time for block in calm for time in block.readings.get("wall", ())]):
        fast, slow = (quantity(time, "s") for time in split)
        text = f"has runs in two clusters, near {fast} and {slow}. If runs leave state behind"
        advice = "reset it with --prepare."
    elif _far_slower(first, usual, _SLOW_FIRST_RUN):
        text = (
            f"has runs in two clusters: the first took {quantity(first, 's')} and the rest "
            f"{quantity(usual, 's')}. If they find the work already done"
        )
        advice = "undo it with --prepare; if that is meant, say so with --warmup."
    else:
        return
    yield _about(benchmark, variant, "clusters", f"{text}, {advice}", *TIMES)


def _first_call(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    if benchmark.mode != "kernels":
        return
    usual, first = _typical(variant.kept, "wall"), min(_first_runs(variant), default=0.0)
    if _far_slower(first, usual, _SLOW_FIRST_CALL):
        text = (
            f"was far slower on its first call ({quantity(first, 's')}) than after "
            f"({quantity(usual, 's')}), as with a cache or a JIT; only later calls are "
            "measured. To clear a cache before each call, use --init-each."
        )
        yield _about(benchmark, variant, "first-call", text)


def _cache(benchmark: Benchmark, variant: Variant) -> Iterator[Caveat]:
    """Turns evict each other's data, which matters when the variants use memory differently."""
    baseline = benchmark.variants[0]
    if benchmark.mode != "sliced" or variant is baseline:
        return
    small, large = sorted(_typical(v.kept, "rss") for v in (baseline, variant))
    sliced = paired_contrast(baseline.kept, variant.kept, "wall")
    if large < _OUTGROWS_PRIVATE_CACHE or sliced is None:
        return
    if large < 1.25 * small and abs(sliced.difference) < 0.05 * sliced.baseline:
        return
    a, b = ([x for x in v.blocks if x.aside == "control"] for v in (baseline, variant))
    control = paired_contrast(a, b, "cpu")
    interval = control and control.change_interval(t_quantile(0.025, control.df))
    if interval and interval[1] - interval[0] < 0.04:
        return
    seen = f" ({percent_range(*interval)})" if interval else ""
    text = (
        f"and {baseline.name} may evict each other's data from the cache when sliced, and the "
        f"unsliced control rounds{seen} cannot rule that out. Confirm without --slice."
    )
    yield _about(benchmark, variant, "slice-cache", text, *TIMES)
