"""The cross-check: is what a method measures the plain program?

Each of abstat's methods has a plain counterpart, such as whole runs for turns. Two statistics
compare the two: each side's own time (side_times.py), and the ratio of the sides.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abstat.analysis import side_times
from abstat.analysis.checked_variant import CheckedVariant
from abstat.analysis.samples import (
    Measure,
    change_in_role,
    cpu_time,
    paired_contrast,
    pairs,
    reading,
    series_of,
    usual_peak,
    wall_time,
)
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.plan import DEFAULT_MARGIN, Plan
from abstat.model.record import Array, Benchmark, Block, Caveat, Record, Role, Variant
from abstat.stats.estimates import robust_deviation, trimmed_mean
from abstat.stats.student import t_quantile
from abstat.units import percent, percent_range, quantity

_FEWEST_PLAIN_RATIOS = 2  # that have a spread


@dataclass(frozen=True, kw_only=True)
class Counterpart:
    """The plain way of measuring that a method is held against."""

    role: Role  # of the plain blocks
    under_method: str  # these two follow a figure in a message
    plain: str
    allowed_gap: Callable[[Benchmark], float]  # between the two ratios, beyond their noise
    keeps_times: bool = True  # each side's own time should be the same in both
    objects_to_gains: bool = True  # a better ratio in the plain samples counts too
    is_judged: bool = False  # the analysis checks the finished record, and may withhold a pass

    def split(self, variant: Variant) -> tuple[Sequence[Block], Sequence[Block]]:
        """A variant's blocks under the method, and its plain blocks."""
        return variant.measured, variant.with_role(self.role)


class _LongTurns(Counterpart):
    def split(self, variant: Variant) -> tuple[Sequence[Block], Sequence[Block]]:
        longest = max((block.conditions.turn or 0 for block in variant.measured), default=0)
        short = [block for block in variant.measured if block.conditions.turn != longest]
        long = [block for block in variant.measured if block.conditions.turn == longest]
        return short, long


def _luck_as_built(benchmark: Benchmark) -> float:
    """The builds are two unpaired layouts, so they may differ as one layout does from the next."""
    between_layouts = _usual_step(benchmark.variants[0].measured, wall_time)
    return THRESHOLDS.largest_layout_effect + between_layouts


WHOLE_RUNS = Counterpart(
    role="control",
    under_method="in turns",
    plain="in whole runs",
    allowed_gap=lambda _: DEFAULT_MARGIN,
)
LONG_TURNS = _LongTurns(
    role="measured",
    under_method="in short turns",
    plain="in long ones",
    allowed_gap=lambda _: THRESHOLDS.material_change,
    keeps_times=False,
)
OWN_ADDRESSES = Counterpart(
    role="apart",
    under_method="at the same addresses",
    plain="at those that Linux draws",
    allowed_gap=lambda _: THRESHOLDS.process_luck,
    keeps_times=False,
)
LONG_LIVES = Counterpart(
    role="old",
    under_method="in short runs",
    plain="in long ones",
    allowed_gap=lambda _: THRESHOLDS.process_luck,
    keeps_times=False,
)
LEFT_TO_RUN = Counterpart(
    role="plain",
    under_method="in a worker's blocks",
    plain="when left to run and timed from outside",
    allowed_gap=lambda _: THRESHOLDS.large_change,
    is_judged=True,
)
AS_BUILT = Counterpart(
    role="built",
    under_method="when relinked",
    plain="as built",
    allowed_gap=_luck_as_built,
    objects_to_gains=False,  # or a lucky build could hide a slowdown that relinking has found
    is_judged=True,
)


class Review(NamedTuple):
    """What the plain samples say of a method so far."""

    objection: str | None = None
    leans: bool = False  # more plain samples might prove an objection


def review(benchmark: Benchmark, counterpart: Counterpart, tail: float) -> Review:
    """Both statistics. `tail` is one tail's chance of a false objection."""
    if not benchmark.metrics:
        return Review()
    reviews = list(_reviews_of_ratios(benchmark, counterpart, tail))
    if counterpart.keeps_times:
        reviews = [*_reviews_of_sides(benchmark, counterpart, tail), *reviews]
    objection = next((each.objection for each in reviews if each.objection), None)
    return Review(objection, any(each.leans for each in reviews))


def tail_for(sides: int, plan: Plan) -> float:
    """One tail's share of the chance of a false objection, in a check with so many sides."""
    shards = plan.shard.count if plan.shard else 1
    return THRESHOLDS.false_doubt / (2 * max(1, sides) * shards)


def objections(record: Record) -> Iterator[Caveat]:
    """The caveats on methods that were given up, or that should have been."""
    tail = tail_for(sum(len(benchmark.variants) for benchmark in record.benchmarks), record.plan)
    for benchmark in record.benchmarks:
        if benchmark.layouts_given_up:
            yield caveats.LAYOUTS_GIVEN_UP.caveat(benchmark.name, why=benchmark.layouts_given_up)
        for counterpart in (AS_BUILT, LEFT_TO_RUN):
            if not benchmark.variants[0].with_role(counterpart.role):
                continue
            if objection := review(benchmark, counterpart, tail).objection:
                yield caveats.WITNESS.caveat(benchmark.name, testimony=objection)


def _reviews_of_sides(
    benchmark: Benchmark, counterpart: Counterpart, tail: float
) -> Iterator[Review]:
    unit = next(iter(benchmark.metrics.values())).unit
    for variant in benchmark.variants:
        objection = None
        if departure := side_times.departure_of(variant, counterpart.role, benchmark, tail):
            under_method, plain = (quantity(figure, unit) for figure in departure)
            objection = _in_words(f"{variant.name} reads", under_method, plain, counterpart)
        yield Review(objection, side_times.leans_away(variant, counterpart.role, benchmark))


def _in_words(subject: str, under_method: str, plain: str, counterpart: Counterpart) -> str:
    return f"{subject} {under_method} {counterpart.under_method}, and {plain} {counterpart.plain}"


def _measures(benchmark: Benchmark) -> list[tuple[Measure, int]]:
    """The figures whose ratios are checked, each with the sign of a change for the worse."""
    if benchmark.mode == "commands" and benchmark.takes_turns:
        return [(cpu_time, 1)]  # a whole run's time may hold other work
    names = list(benchmark.metrics)[:1]
    if benchmark.mode == "results":
        names = [name for name, metric in benchmark.metrics.items() if not metric.incidental]
    return [(reading(name), side_times.sign_of(benchmark.metrics[name])) for name in names]


def log_ratios(baseline: Sequence[Block], candidate: Sequence[Block], measure: Measure) -> Array:
    """The logarithm of the candidate's figure over the baseline's, in each sample."""
    before, after = pairs(series_of(baseline, measure), series_of(candidate, measure))
    usable = (before > 0) & (after > 0)
    return np.asarray(np.log(after[usable] / before[usable]))


def _usual_step(blocks: Sequence[Block], measure: Measure) -> float:
    """The root mean square of the relative steps from each sample to the next."""
    values = series_of(blocks, measure).values
    steps = np.diff(np.log(values[values > 0]))
    return math.sqrt(float(np.square(steps).mean())) if len(steps) else 0.0


def _reviews_of_ratios(
    benchmark: Benchmark, counterpart: Counterpart, tail: float
) -> Iterator[Review]:
    baseline, *candidates = benchmark.variants
    baseline_usual, baseline_plain = counterpart.split(baseline)
    measures = _measures(benchmark)
    for candidate in candidates:
        candidate_usual, candidate_plain = counterpart.split(candidate)
        for measure, worse in measures:
            usual = log_ratios(baseline_usual, candidate_usual, measure)
            plain = log_ratios(baseline_plain, candidate_plain, measure)
            if len(usual) < THRESHOLDS.fewest_for_a_median or not len(plain):
                continue
            gap = worse * (trimmed_mean(plain) - trimmed_mean(usual))
            if counterpart.objects_to_gains:
                gap = abs(gap)
            allowed = math.log1p(counterpart.allowed_gap(benchmark))
            # Whole runs meet such a step within a round.
            drift = _usual_step(baseline_usual, measure) if counterpart is WHOLE_RUNS else 0.0
            now, at_most = _noise_limits(usual, plain, drift, tail / len(measures))
            objection = None
            if gap > math.hypot(allowed, now) and len(plain) >= _FEWEST_PLAIN_RATIOS:
                changes = [percent(math.expm1(trimmed_mean(ratios))) for ratios in (usual, plain)]
                subject = f"{candidate.name} changes by"
                objection = _in_words(subject, changes[0], changes[1], counterpart)
            yield Review(objection, leans=gap > math.hypot(allowed, at_most))


def _noise_limits(usual: Array, plain: Array, drift: float, tail: float) -> tuple[float, float]:
    """The gap between two means that noise explains: now, and with the most plain samples.

    A few plain samples may agree by chance, so their spread is taken to be no less than the
    method's, or than the drift.
    """
    usual_spread = float(np.std(usual, ddof=1))
    plain_spread = max(robust_deviation(plain - np.median(plain)), usual_spread, drift)
    critical = t_quantile(tail, len(usual) - 1)

    def limit(plain_count: int) -> float:
        variance = usual_spread**2 / len(usual) + plain_spread**2 / plain_count
        return critical * math.sqrt(variance)

    return limit(len(plain)), limit(max(len(plain), THRESHOLDS.most_plain_samples))


def use_memory_differently(peaks: Sequence[float]) -> bool:
    """Whether variants with these peaks, in bytes, may suffer unequally from taking turns."""
    is_large = max(peaks) >= THRESHOLDS.private_cache
    return is_large and max(peaks) >= THRESHOLDS.unlike_memory_ratio * min(peaks)


def slice_cache(checked: CheckedVariant) -> Iterator[Caveat]:
    """Where turns are likely to evict data, the bias that the controls have not ruled out."""
    if not checked.benchmark.takes_turns or checked.is_baseline:
        return
    baseline = checked.baseline
    candidate = checked.variant
    peaks = [usual_peak(baseline), usual_peak(candidate)]
    if max(peaks) < THRESHOLDS.private_cache:
        return
    sliced = paired_contrast(baseline.measured, candidate.measured, wall_time)
    if sliced is None or min(sliced.baseline, sliced.candidate) <= 0:
        return
    worst = THRESHOLDS.worst_slicing_bias
    if not use_memory_differently(peaks):
        gap = abs(sliced.difference) / sliced.baseline
        if gap < THRESHOLDS.unlike_time_gap:
            return
        worst = min(worst, gap)  # that worst case was a difference that turns had halved
    measure = wall_time if checked.benchmark.is_self_timed else cpu_time
    control = change_in_role("control", baseline, candidate, measure, checked.plan.confidence)
    if control is None or control.interval is None:
        yield checked.caveat(caveats.SLICE_CACHE, worst, seen="")
        return
    low, high = control.interval
    if high - low >= THRESHOLDS.narrow_control:
        allowed_by_controls = (1 + high) * sliced.baseline / sliced.candidate - 1
        size = min(worst, allowed_by_controls)
        yield checked.caveat(caveats.SLICE_CACHE, size, seen=f" ({percent_range(low, high)})")
