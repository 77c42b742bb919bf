"""Whether a kernel's cost depends on its worker's age, and judging by the old workers if so.

Each life has its own memory layout. So old and young are not compared directly, but by how far
the ratio over a whole life lies from the typical ratio at that same life's start.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from abstat.analysis.samples import pairs, series_by_round, wall_time
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Array, Benchmark, Block, Role, Variant
from abstat.stats.estimates import paired, robust_deviation

_ERROR_OF_A_MEDIAN = 1.253  # over that of a mean, for normal values: sqrt(pi / 2)
_SHORTEST_TIME = 1e-12  # seconds; a time of zero has no logarithm
_ROLES_IF_AGE_MATTERS: dict[Role, Role] = {"measured": "young", "old": "measured"}


class Ageing(NamedTuple):
    """The change, as young workers have it and as old ones do."""

    young: float
    old: float


class _Rounds(NamedTuple):
    """Each side's time in the same rounds."""

    baseline: Array
    candidate: Array

    @property
    def typical_ratio(self) -> float:
        """The ratio in the middle round, which a rare pause does not move."""
        return float(np.median(self.candidate / self.baseline))


class _LogRatio(NamedTuple):
    """The logarithm of a ratio, with its standard error."""

    value: float
    error: float


def _rounds_by_sample(baseline: Sequence[Block], candidate: Sequence[Block]) -> list[_Rounds]:
    """The paired rounds of each young life, or of each stretch of a long one, in their order."""
    candidate_rounds = series_by_round(candidate, wall_time)
    samples = []
    # Only neighbours are grouped: a code layout that comes round again has new workers.
    for _, blocks in itertools.groupby(baseline, key=lambda block: block.sample):
        baseline_times, candidate_times = pairs(
            series_by_round(blocks, wall_time), candidate_rounds
        )
        if len(baseline_times):
            baseline_times = np.maximum(baseline_times, _SHORTEST_TIME)
            candidate_times = np.maximum(candidate_times, _SHORTEST_TIME)
            samples.append(_Rounds(baseline_times, candidate_times))
    return samples


def _log_ratio_of_means(baseline: Sequence[float], candidate: Sequence[float]) -> _LogRatio:
    contrast = paired(np.array(baseline), np.array(candidate))
    ratio = contrast.candidate / contrast.baseline
    return _LogRatio(math.log(ratio), contrast.error_at(ratio - 1) / contrast.candidate)


def _young_ratio(lives: Sequence[_Rounds]) -> _LogRatio:
    """The candidate's time over the baseline's, in young lives."""
    baseline_totals = [life.baseline.sum() for life in lives]
    candidate_totals = [life.candidate.sum() for life in lives]
    return _log_ratio_of_means(baseline_totals, candidate_totals)


def _young_excess(lives: Sequence[_Rounds]) -> _LogRatio:
    """The candidate's time over what each young life's typical round predicts."""
    predicted = [life.baseline.sum() * life.typical_ratio for life in lives]
    candidate_totals = [life.candidate.sum() for life in lives]
    return _log_ratio_of_means(predicted, candidate_totals)


def _old_ratio(old: _Rounds) -> float:
    """The logarithm of the candidate's time over the baseline's, in old workers."""
    return math.log(old.candidate.sum() / old.baseline.sum())


def _old_excess(old: _Rounds, early_rounds: int) -> _LogRatio:
    """The candidate's time in old workers, over what their first rounds predict."""
    log_ratios = np.log(old.candidate / old.baseline)
    excess = _old_ratio(old) - float(np.median(log_ratios[:early_rounds]))
    # The noise is taken from neighbouring rounds, so that ageing itself does not add to it.
    deviation = robust_deviation(np.diff(log_ratios)) / math.sqrt(2)
    error = deviation * math.sqrt(_ERROR_OF_A_MEDIAN**2 / early_rounds + 1 / len(log_ratios))
    return _LogRatio(excess, error)


def _is_real(gap: float, error: float) -> bool:
    return abs(gap) >= max(THRESHOLDS.material_change, THRESHOLDS.ageing_errors * error)


def ageing_of(baseline: Variant, candidate: Variant) -> Ageing | None:
    """The change in young workers and in old ones, if the two are proven to differ."""
    stretches = _rounds_by_sample(baseline.with_role("old"), candidate.with_role("old"))
    if len(stretches) < 2:
        return None
    lives = _rounds_by_sample(baseline.measured, candidate.measured)
    if len(lives) < 2:
        return None
    old = _Rounds(
        np.concatenate([stretch.baseline for stretch in stretches]),
        np.concatenate([stretch.candidate for stretch in stretches]),
    )
    rounds_in_a_young_life = sum(len(life.baseline) for life in lives) // len(lives)
    old_excess = _old_excess(old, max(THRESHOLDS.fewest_for_a_median, rounds_in_a_young_life))
    young_excess = _young_excess(lives)
    error = math.hypot(young_excess.error, old_excess.error)
    if not _is_real(old_excess.value - young_excess.value, error):
        return None
    # The early rounds can be odd by chance, but then the plain ratios still agree.
    old_ratio = _old_ratio(old)
    young_ratio = _young_ratio(lives)
    if not _is_real(old_ratio - young_ratio.value, young_ratio.error):
        return None
    return Ageing(young=math.expm1(young_ratio.value), old=math.expm1(old_ratio))


def ages(benchmark: Benchmark) -> bool:
    """Whether any candidate's change depends on the age of its worker."""
    return benchmark.runs_in_workers and any(ageing_of(*pair) for pair in benchmark.pairs)


def _counting_the_old(variant: Variant) -> Variant:
    blocks = []
    for block in variant.blocks:
        role = _ROLES_IF_AGE_MATTERS.get(block.role, block.role)
        blocks.append(replace(block, role=role))
    return replace(variant, blocks=tuple(blocks))


def as_judged(benchmark: Benchmark) -> Benchmark:
    """The benchmark with the old workers' blocks counted in place of the young, if age matters."""
    if not ages(benchmark):
        return benchmark
    return replace(benchmark, variants=tuple(map(_counting_the_old, benchmark.variants)))


def layout_variance(baseline: Variant, candidate: Variant) -> float:
    """The variance of the ratio between young lives, where old workers are judged in their place.

    Old workers have too few memory layouts to show it themselves.
    """
    lives = _rounds_by_sample(baseline.with_role("young"), candidate.with_role("young"))
    if not lives:
        return 0.0
    log_ratios = np.log([life.typical_ratio for life in lives])
    usual = robust_deviation(log_ratios - np.median(log_ratios)) ** 2
    # A few processes are far off, and the long one may be among them.
    return max(usual, float(np.var(log_ratios, ddof=1)))
