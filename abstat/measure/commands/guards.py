"""Reasons not to slice, or to think that slicing has changed what it measures."""

import math
from collections.abc import Sequence

import numpy as np

from abstat.analysis.samples import cpu_time, mean_of, pairs, series_of, wall_time
from abstat.measure.commands.runner import Runner
from abstat.measure.failures import RunFailed
from abstat.measure.hooks import stage_of
from abstat.model.metrics import measurable
from abstat.model.record import Array, Benchmark, Block, Variant
from abstat.stats.estimates import Sample, welch
from abstat.stats.student import t_quantile
from abstat.units import percent

_MATERIAL_WAIT = 0.02
_SHORTEST_WAIT = 100e-6
_MATERIAL_GAP = 0.01
# A false objection costs a whole measurement, so each check rarely makes one.
_TAIL = 0.0001
_LEAST_CONTROL_NOISE = 0.01
_SUSPICIOUS_GAP = 0.04
ENOUGH_CONTROLS = 8


def obstacle(runner: Runner) -> str | None:
    """What rules slicing out before it is tried."""
    if len(runner.cpus) != 1:
        return "taking turns needs a single pinned core"
    hooks = [(stage_of(v), v.prepare, v.conclude) for v in runner.spec.variants]
    if any(own != hooks[0] for own in hooks):
        return "the variants' hooks differ, so they cannot run at the same time"
    for name in runner.spec.metric or runner.bench.judged:
        if name not in measurable("sliced"):
            return f"{name} cannot be measured in turns"
    return None


def interference(failure: RunFailed) -> str:
    return f"beside the others, {failure.summary}; they may share a port, lock or file"


def _waits(blocks: Sequence[Block]) -> list[float]:
    """For each block, the part of its time that it was neither computing nor kept from it."""
    return [
        max(0.0, b.conditions.asleep - _SHORTEST_WAIT * b.runs) / (b.conditions.span or 1.0)
        for b in blocks
    ]


def _waiting(name: str, blocks: Sequence[Block]) -> str | None:
    """Timers and I/O go on while a process is stopped, so its waits would be counted short."""
    waits = np.sort(_waits(blocks) or [0.0])
    # One block may have met a stall that no account shows.
    share = float(waits[: max(1, len(waits) - 1)].mean())
    if share > _MATERIAL_WAIT:
        return f"{name} sleeps or waits for {share:.0%} of its time, which goes on while stopped"
    return None


def waiting_alone(benchmark: Benchmark) -> str | None:
    """What the control rounds show."""
    reasons = (_waiting(v.name, v.with_role("control")) for v in benchmark.variants)
    return next(filter(None, reasons), None)


def _escapes(variant: Variant) -> str | None:
    ratios = [
        (mean_of(cpu_time, b) or 0.0) / (mean_of(wall_time, b) or 1.0) for b in variant.measured
    ]
    if ratios and np.median(ratios) > 1 + _MATERIAL_WAIT:
        return f"part of {variant.name} leaves its process group, and runs out of turn"
    return None


def _log_ratios(a: Sequence[Block], b: Sequence[Block]) -> Sample | None:
    # CPU time, since whole runs also contain whatever else had the core.
    x, y = pairs(series_of(a, cpu_time), series_of(b, cpu_time))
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


def _control_noise(baseline: Variant) -> float:
    """Controls are few, and may agree by chance. They meet the weather that all rounds show."""
    times = series_of(baseline.measured, cpu_time).values
    steps = np.diff(np.log(times[times > 0]))
    weather = math.sqrt(float(np.square(steps).mean())) if len(steps) else 0.0
    return max(_LEAST_CONTROL_NOISE, weather / math.sqrt(len(baseline.with_role("control")) or 1))


def typical_changes(baseline: Sequence[Block], candidate: Sequence[Block]) -> Array:
    """Each round's change in CPU time."""
    x, y = pairs(series_of(baseline, cpu_time), series_of(candidate, cpu_time))
    return np.asarray(y / np.maximum(x, 1e-9) - 1)


def _unexplained(baseline: Variant, candidate: Variant) -> tuple[float, float] | None:
    """The change in turns and in whole runs, if the controls lean away from the turns.

    Noise only ever adds time, so the fastest controls tell more than their few rounds' mean.
    """
    controls = baseline.with_role("control"), candidate.with_role("control")
    in_turns, whole = (
        typical_changes(baseline.measured, candidate.measured),
        typical_changes(*controls),
    )
    if not len(in_turns) or not len(whole):
        return None
    fastest = [series_of(blocks, cpu_time).values.min() for blocks in controls]
    sliced, typical = float(np.median(in_turns)), float(np.median(whole))
    gaps = typical - sliced, fastest[1] / max(fastest[0], 1e-9) - 1 - sliced
    return (sliced, typical) if max(min(gaps), -max(gaps)) > _SUSPICIOUS_GAP else None


def needs_more_controls(benchmark: Benchmark) -> bool:
    baseline, *candidates = benchmark.variants
    few = len(baseline.with_role("control")) < ENOUGH_CONTROLS
    return few and any(_unexplained(baseline, candidate) for candidate in candidates)


def disagreement(benchmark: Benchmark) -> str | None:
    baseline, *candidates = benchmark.variants
    if reason := waiting_alone(benchmark):
        return reason
    for variant in benchmark.variants:
        if reason := _waiting(variant.name, variant.measured) or _escapes(variant):
            return reason
    turns = sorted({block.conditions.turn or 0.0 for block in baseline.measured}) or [0.0]
    for candidate in candidates:
        by_turn = [
            _log_ratios(
                [b for b in baseline.measured if b.conditions.turn == turn], candidate.measured
            )
            for turn in turns
        ]
        if found := _differ(by_turn[0], by_turn[-1]):
            return f"short turns gave {found[0]} for {candidate.name}, and long ones {found[1]}"
        sliced = _log_ratios(baseline.measured, candidate.measured)
        control = _log_ratios(baseline.with_role("control"), candidate.with_role("control"))
        if found := _differ(sliced, control, _control_noise(baseline)):
            return f"turns gave {found[0]} for {candidate.name}, and whole runs {found[1]}"
        controls = baseline.with_role("control"), candidate.with_role("control")
        if len(controls[0]) >= ENOUGH_CONTROLS and (apart := _unexplained(baseline, candidate)):
            sides = np.sign(typical_changes(*controls) - apart[0])
            if abs(sides.sum()) >= max(ENOUGH_CONTROLS, len(sides) - 2):
                turns_gave, whole_gave = map(percent, apart)
                return f"turns gave {turns_gave} for {candidate.name}, and whole runs {whole_gave}"
    return None
