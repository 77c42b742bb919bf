"""The checks on the times of runs themselves: too short, in two clusters, or slow at first."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from abstat.analysis.checked_variant import SIZE_DECIMALS, CheckedVariant
from abstat.analysis.samples import median_reading, wall_time
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.callers import advise
from abstat.model.metrics import TIMES
from abstat.model.record import Benchmark, Caveat, Variant
from abstat.model.report import BenchmarkResult
from abstat.units import quantity


def _hidden_by_floor(benchmark: Benchmark, floor: float) -> float:
    """How much worse the slowest candidate's own work could be than its whole time shows."""
    whole = [median_reading(variant, "wall") or floor for variant in benchmark.variants]
    own = [max(time - floor, THRESHOLDS.floor_error * floor) for time in whole]
    own_ratio = max(own) / own[0]
    whole_ratio = max(whole) / whole[0]
    dilution = max(0.0, own_ratio / whole_ratio - 1)
    is_mostly_floor = whole[0] < THRESHOLDS.mostly_floor * floor
    unknown = THRESHOLDS.floor_error if is_mostly_floor else 0.0
    return round(unknown + dilution, SIZE_DECIMALS)


def near_floor(benchmark: Benchmark) -> Iterator[Caveat]:
    """Check whether a variant takes little longer than a run of nothing."""
    floor = benchmark.floor
    if not floor:
        return
    if benchmark.runs_in_workers:
        kind = caveats.KERNEL_FLOOR
        limit = floor * THRESHOLDS.near_empty_loop
    else:
        kind = caveats.COMMAND_FLOOR
        limit = floor * THRESHOLDS.mostly_floor
    near = [
        variant for variant in benchmark.variants if 0 < median_reading(variant, "wall") < limit
    ]
    if not near:
        return
    # A candidate that falls to the floor from well above it is plainly no slower.
    is_baseline_near = near[0] is benchmark.variants[0]
    yield kind.caveat(
        benchmark.name,
        undermines=None if is_baseline_near else (),
        size=_hidden_by_floor(benchmark, floor),
        names=" and ".join(variant.name for variant in near),
        cost=quantity(floor, "s"),
    )


def no_time(result: BenchmarkResult) -> Iterator[Caveat]:
    """Check for a time of zero, or of no more than the empty loop's, which is no measurement."""
    benchmark = result.benchmark
    main = result.main
    if main is None or main.metric.unit != "s":
        return
    least = (benchmark.floor or 0.0) if benchmark.runs_in_workers else 0.0
    names = [name for name, sample in main.samples.items() if 0 <= sample.mean <= least]
    if names:
        undermines = tuple(dict.fromkeys((main.name, *TIMES)))
        yield caveats.NO_TIME.caveat(
            benchmark.name, undermines=undermines, names=" and ".join(names)
        )


def _first_runs(variant: Variant) -> list[float]:
    return [block.conditions.first for block in variant.blocks if block.conditions.first]


def _is_far_slower(first: float, usual: float, *, ratio: float, excess: float) -> bool:
    return usual > 0 and first > ratio * usual and first - usual > excess


def _undisturbed_times(variant: Variant) -> list[float]:
    times: list[float] = []
    for block in variant.measured:
        if block.conditions.lost_share <= THRESHOLDS.disturbed_share:
            times.extend(wall_time(block))
    return times


def _two_clusters(times: list[float]) -> tuple[float, float] | None:
    """The middles of two clusters with a wide, empty gap between them."""
    ordered = np.sort([time for time in times if time > 0])
    fewest = max(THRESHOLDS.fewest_in_a_cluster, len(ordered) // THRESHOLDS.cluster_rarity)
    if len(ordered) < 2 * fewest:
        return None
    every_gap = ordered[1:] / ordered[:-1]
    gaps = every_gap[fewest - 1 : len(ordered) - fewest]  # those with a cluster on each side
    if gaps.max() < THRESHOLDS.cluster_gap:
        return None
    first_slow = int(gaps.argmax()) + fewest
    return float(np.median(ordered[:first_slow])), float(np.median(ordered[first_slow:]))


def _slow_first_run(checked: CheckedVariant) -> Iterator[Caveat]:
    usual = median_reading(checked.variant, "wall")
    first = max(_first_runs(checked.variant), default=0.0)
    ratio = THRESHOLDS.slow_first_run_ratio
    if _is_far_slower(first, usual, ratio=ratio, excess=THRESHOLDS.slow_first_run_excess):
        yield checked.caveat(
            caveats.SLOW_FIRST_RUN,
            first / usual - 1,
            first=quantity(first, "s"),
            usual=quantity(usual, "s"),
        )


def clusters(checked: CheckedVariant) -> Iterator[Caveat]:
    """Check whether a command's runs fall in two clusters, or its first run stands apart."""
    if checked.benchmark.is_self_timed or checked.benchmark.runs_in_workers:
        return
    times = _undisturbed_times(checked.variant)
    middles = _two_clusters(times)
    if middles is None:
        yield from _slow_first_run(checked)
        return
    fast, slow = middles
    # At worst, the baseline's true runs are its fast ones, and a candidate's its slow ones.
    hidden = fmean(times) / fast if checked.is_baseline else slow / fmean(times)
    yield checked.caveat(
        caveats.CLUSTERS, hidden - 1, fast=quantity(fast, "s"), slow=quantity(slow, "s")
    )


def slow_first_call(checked: CheckedVariant) -> Iterator[Caveat]:
    """Check whether a kernel's first call is far slower in every worker, as when it caches."""
    if not checked.benchmark.runs_in_workers:
        return
    usual = median_reading(checked.variant, "wall")
    first = min(_first_runs(checked.variant), default=0.0)
    ratio = THRESHOLDS.slow_first_call_ratio
    if _is_far_slower(first, usual, ratio=ratio, excess=THRESHOLDS.slow_first_call_excess):
        set_up = advise("[--init-each]", checked.plan.caller)
        if checked.benchmark.tool:
            set_up = checked.benchmark.fresh_input or "a set-up for each call"
        yield checked.caveat(
            caveats.FIRST_CALL,
            first=quantity(first, "s"),
            usual=quantity(usual, "s"),
            set_up=set_up,
        )
