"""Whether a kernel's cost depends on its worker's age, and judging by the old workers if so.

Each set of workers has its own memory layout. So old and young are not compared directly, but
by how far the ratio over a whole life lies from the typical ratio at that same life's start.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abstat.analysis.samples import wall_time
from abstat.model.record import Array, Benchmark, Block, Role, Variant
from abstat.stats.estimates import paired

_MATERIAL = 0.01
_SURE = 3.5  # standard errors
_FEWEST_EARLY = 3
_MAD_TO_DEVIATION, _ERROR_OF_A_MEDIAN = 1.483, 1.253
_SWAPPED: dict[Role, Role] = {"measured": "young", "old": "measured"}


class Ageing(NamedTuple):
    """The change, as young workers have it and as old ones do."""

    young: float
    old: float


def _rounds(a: Sequence[Block], b: Sequence[Block]) -> tuple[Array, Array, list[NDArray[np.int_]]]:
    """Each round's times, and the indexes of each group's rounds."""
    x, y = (np.array([wall_time(block)[0] for block in blocks]) for blocks in (a, b))
    edges = np.flatnonzero(np.diff([block.group or 0 for block in a])) + 1
    return np.maximum(x, 1e-12), np.maximum(y, 1e-12), np.split(np.arange(len(x), dtype=int), edges)


def _log_ratio(a: Array, b: Array) -> tuple[float, float]:
    """Of the means, with its standard error."""
    contrast = paired(a, b)
    ratio = contrast.candidate / contrast.baseline
    return math.log(ratio), contrast.error_at(ratio - 1) / contrast.candidate


def ageing_of(baseline: Variant, candidate: Variant) -> Ageing | None:
    old_blocks = baseline.with_role("old"), candidate.with_role("old")
    if len(old_blocks[0]) != len(old_blocks[1]) or len(baseline.measured) != len(
        candidate.measured
    ):
        return None
    if len({block.group for block in old_blocks[0]}) < 2 or len(baseline.measured) < 2:
        return None
    a, b, sets = _rounds(baseline.measured, candidate.measured)
    if len(sets) < 2:
        return None
    totals = np.array([b[own].sum() for own in sets])
    typical = np.array([a[own].sum() * np.median(b[own] / a[own]) for own in sets])
    young_factor, young_error = _log_ratio(typical, totals)
    young_ratio, plain_error = _log_ratio(np.array([a[own].sum() for own in sets]), totals)

    x, y, _ = _rounds(*old_blocks)
    logs, early = np.log(y / x), max(_FEWEST_EARLY, len(a) // len(sets))
    old_ratio = math.log(y.sum() / x.sum())
    old_factor = old_ratio - np.median(logs[:early])
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(np.diff(logs))) / math.sqrt(2)
    old_error = deviation * math.sqrt(_ERROR_OF_A_MEDIAN**2 / early + 1 / len(logs))

    if abs(old_factor - young_factor) < max(_MATERIAL, _SURE * math.hypot(young_error, old_error)):
        return None
    # The early rounds can be odd by chance, but then the plain ratios still agree.
    if abs(old_ratio - young_ratio) < max(_MATERIAL, _SURE * plain_error):
        return None
    return Ageing(math.expm1(young_ratio), math.expm1(old_ratio))


def ages(benchmark: Benchmark) -> bool:
    baseline, *candidates = benchmark.variants
    return benchmark.mode == "kernels" and any(ageing_of(baseline, c) for c in candidates)


def as_judged(benchmark: Benchmark) -> Benchmark:
    """With the old workers' blocks counted in place of the young ones', if age matters."""
    if not ages(benchmark):
        return benchmark

    def swapped(variant: Variant) -> Variant:
        blocks = (replace(b, role=_SWAPPED.get(b.role, b.role)) for b in variant.blocks)
        return replace(variant, blocks=tuple(blocks))

    return replace(benchmark, variants=tuple(map(swapped, benchmark.variants)))


def layout_variance(baseline: Variant, candidate: Variant) -> float:
    """Old workers have few layouts. This is the variance of a ratio between young sets."""
    young = baseline.with_role("young"), candidate.with_role("young")
    if not young[0]:
        return 0.0
    a, b, sets = _rounds(*young)
    logs = np.log([np.median(b[own] / a[own]) for own in sets])
    return float(_MAD_TO_DEVIATION * np.median(np.abs(logs - np.median(logs)))) ** 2
