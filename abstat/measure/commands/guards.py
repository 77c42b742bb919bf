"""Reasons to think that slicing has changed what it measures."""

import math
from collections.abc import Sequence

import numpy as np

from abstat.analysis.samples import block_value, pairs, series_of
from abstat.model.record import Benchmark, Block, Variant
from abstat.stats.estimates import Sample, welch
from abstat.stats.student import t_quantile
from abstat.units import percent

_MATERIAL_WAIT = 0.02
_SHORTEST_WAIT = 100e-6
_MATERIAL_GAP = 0.01
# A false objection costs a whole measurement, so each check rarely makes one.
_TAIL = 0.001
# Controls are few. Noise of this size is assumed in them even when they happen to agree.
_CONTROL_NOISE = 0.01


def _waits(blocks: Sequence[Block]) -> list[float]:
    """For each block, the part of its time that it was neither computing nor kept from it."""
    shares = []
    for block in blocks:
        wall, cpu = block_value(block, "wall") or 0.0, block_value(block, "cpu") or 0.0
        own = wall - block.signals.get("lost", 0.0) / block.runs
        shares.append(max(0.0, own - cpu - _SHORTEST_WAIT) / wall if wall > 0 else 0.0)
    return shares


def waiting(name: str, blocks: Sequence[Block]) -> str | None:
    """Timers and I/O go on while a process is stopped, so its waits would be counted short."""
    # Other work can pass for waiting in some blocks; real waiting shows in most.
    share = float(np.quantile(_waits(blocks) or [0.0], 0.25, method="lower"))
    if share > _MATERIAL_WAIT:
        return f"{name} sleeps or waits for {share:.0%} of its time, which goes on while stopped"
    return None


def _escapes(variant: Variant) -> str | None:
    ratios = [
        (block_value(b, "cpu") or 0.0) / (block_value(b, "wall") or 1.0) for b in variant.kept
    ]
    if ratios and np.median(ratios) > 1 + _MATERIAL_WAIT:
        return f"part of {variant.name} leaves its process group, and runs out of turn"
    return None


def _log_ratios(a: Sequence[Block], b: Sequence[Block]) -> Sample | None:
    # CPU time, since whole runs also contain whatever else had the core.
    x, y = pairs(series_of(a, "cpu"), series_of(b, "cpu"))
    usable = (x > 0) & (y > 0)
    return Sample.of(np.log(y[usable] / x[usable])) if usable.sum() > 1 else None


def _differ(one: Sample | None, other: Sample | None, noise: float = 0.0) -> tuple[str, str] | None:
    if one is None or other is None:
        return None
    contrast = welch(one, other)
    margin = contrast.half_width(t_quantile(_TAIL, contrast.df))
    if abs(contrast.difference) <= max(_MATERIAL_GAP, margin, 3 * noise):
        return None
    return percent(math.expm1(one.mean)), percent(math.expm1(other.mean))


def _controls(variant: Variant) -> list[Block]:
    return [block for block in variant.blocks if block.aside == "control"]


def disagreement(benchmark: Benchmark) -> str | None:
    baseline, *candidates = benchmark.variants
    for variant in benchmark.variants:
        reason = (
            waiting(variant.name, _controls(variant))
            or waiting(variant.name, variant.kept)
            or _escapes(variant)
        )
        if reason:
            return reason
    turns = sorted({block.signals["turn"] for block in baseline.kept})
    for candidate in candidates:
        by_turn = [
            _log_ratios([b for b in baseline.kept if b.signals["turn"] == turn], candidate.kept)
            for turn in turns
        ]
        if found := _differ(by_turn[0], by_turn[-1]):
            return f"short turns gave {found[0]} for {candidate.name}, and long ones {found[1]}"
        sliced = _log_ratios(baseline.kept, candidate.kept)
        control = _log_ratios(_controls(baseline), _controls(candidate))
        if found := _differ(sliced, control, _CONTROL_NOISE):
            return f"turns gave {found[0]} for {candidate.name}, and whole runs {found[1]}"
    return None
