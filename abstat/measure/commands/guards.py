"""Reasons to think that taking turns has changed what is measured."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abstat.analysis.samples import Measure, cpu_time, mean_of, pairs, reading, series_of, wall_time
from abstat.measure.failures import RunFailed
from abstat.model.pacing import Pacing
from abstat.model.record import Array, Benchmark, Block, Variant
from abstat.stats.estimates import Sample, welch
from abstat.stats.student import t_quantile
from abstat.units import percent

_TINY = 1e-9  # seconds, in place of a time of zero
_NOISE_ERRORS = 3  # by which two methods must differ, where their noise is only assumed
_STRAY_CONTROLS = 1  # that may lie on the other side of the turns, when there are many


class _Gap(NamedTuple):
    """A candidate's change, as each of two ways of measuring has it."""

    first: float
    second: float


def interference(failure: RunFailed) -> str:
    """The objection to turns, when a run fails only in them."""
    return f"beside the others, {failure.summary}; they may share a port, lock or file"


def changes_by_round(baseline: Sequence[Block], candidate: Sequence[Block]) -> Array:
    """Each round's change in CPU time. Whole runs also contain whatever else had the core."""
    before, after = pairs(series_of(baseline, cpu_time), series_of(candidate, cpu_time))
    return np.asarray(after / np.maximum(before, _TINY) - 1)


def needs_more_controls(benchmark: Benchmark, pacing: Pacing) -> bool:
    """Whether a run has slept, or the controls lean away from the turns, and they are still few."""
    baseline, *candidates = benchmark.variants
    if len(baseline.with_role("control")) >= pacing.most_extra_controls:
        return False
    for variant in benchmark.variants:
        shares = _waiting_shares(variant.with_role("control"), pacing)
        if _naps_now_and_then(variant) or max(shares, default=0) > pacing.suspicious_wait:
            return True
    return any(_lean(baseline, candidate, pacing) for candidate in candidates)


def disagreement(benchmark: Benchmark, pacing: Pacing) -> str | None:
    """The first reason, if there is any, not to trust a benchmark's sliced rounds."""
    for variant in benchmark.variants:
        if reason := _waiting(variant, variant.with_role("control"), pacing):
            return reason
    for variant in benchmark.variants:
        if reason := _waiting(variant, variant.measured, pacing):
            return reason
        if _runs_out_of_turn(variant, pacing):
            return f"part of {variant.name} leaves its process group, and runs out of turn"
    baseline, *candidates = benchmark.variants
    for candidate in candidates:
        if reason := _methods_differ(baseline, candidate, cpu_time, pacing):
            return reason
        if gap := _steady_lean(baseline, candidate, pacing):
            return _against_controls(candidate, gap)
    return None


def disagreement_in_figures(benchmark: Benchmark, pacing: Pacing) -> str | None:
    """The same, for the first figure that a program reports of a benchmark."""
    measure = reading(next(iter(benchmark.metrics)))
    baseline, *candidates = benchmark.variants
    for candidate in candidates:
        if reason := _methods_differ(baseline, candidate, measure, pacing):
            return reason
    return None


def _methods_differ(
    baseline: Variant, candidate: Variant, measure: Measure, pacing: Pacing
) -> str | None:
    if gap := _between_turn_lengths(baseline, candidate, measure, pacing):
        short, long = map(percent, gap)
        return f"short turns gave {short} for {candidate.name}, and long ones {long}"
    if gap := _from_controls(baseline, candidate, measure, pacing):
        return _against_controls(candidate, gap)
    return None


def _against_controls(candidate: Variant, gap: _Gap) -> str:
    sliced, whole = map(percent, gap)
    return f"turns gave {sliced} for {candidate.name}, and whole runs {whole}"


def _waiting_shares(blocks: Sequence[Block], pacing: Pacing) -> list[float]:
    shares = []
    for block in blocks:
        wait = max(0.0, block.conditions.asleep - pacing.shortest_wait * block.runs)
        shares.append(wait / (block.conditions.span or 1.0))
    return shares


def _naps_now_and_then(variant: Variant) -> bool:
    """Whether only some of its sliced runs slept. A sleep may pass unseen in another's turn."""
    napped = [block.conditions.napped for block in variant.measured]
    return 0 < sum(napped) < len(napped)


def _waiting(variant: Variant, blocks: Sequence[Block], pacing: Pacing) -> str | None:
    """Timers and I/O go on while a process is stopped, so its waits would be counted short."""
    shares = _waiting_shares(blocks, pacing)
    # One block may have met a stall that no account shows.
    if len(shares) > 1 and not _naps_now_and_then(variant):
        shares.remove(max(shares))
    if shares and (share := float(np.mean(shares))) > pacing.material_wait:
        name = variant.name
        return f"{name} sleeps or waits for {share:.0%} of its time, which goes on while stopped"
    return None


def _runs_out_of_turn(variant: Variant, pacing: Pacing) -> bool:
    ratios = []
    for block in variant.measured:
        ratios.append((mean_of(cpu_time, block) or 0.0) / (mean_of(wall_time, block) or 1.0))
    return bool(ratios and np.median(ratios) > 1 + pacing.material_wait)


def _log_ratios(
    baseline: Sequence[Block], candidate: Sequence[Block], measure: Measure
) -> Sample | None:
    before, after = pairs(series_of(baseline, measure), series_of(candidate, measure))
    usable = (before > 0) & (after > 0)
    if usable.sum() < 2:
        return None
    return Sample.of(np.log(after[usable] / before[usable]))


def _proven_gap(
    first: Sample | None, second: Sample | None, pacing: Pacing, noise: float = 0.0
) -> _Gap | None:
    if first is None or second is None:
        return None
    contrast = welch(first, second)
    half_width = contrast.half_width(t_quantile(pacing.objection_tail, contrast.df))
    if abs(contrast.difference) <= max(pacing.material_gap, half_width, _NOISE_ERRORS * noise):
        return None
    return _Gap(math.expm1(first.mean), math.expm1(second.mean))


def _between_turn_lengths(
    baseline: Variant, candidate: Variant, measure: Measure, pacing: Pacing
) -> _Gap | None:
    by_turn = []
    for turn in sorted(pacing.turns):
        blocks = [block for block in baseline.measured if block.conditions.turn == turn]
        by_turn.append(_log_ratios(blocks, candidate.measured, measure))
    return _proven_gap(by_turn[0], by_turn[-1], pacing)


def _from_controls(
    baseline: Variant, candidate: Variant, measure: Measure, pacing: Pacing
) -> _Gap | None:
    sliced = _log_ratios(baseline.measured, candidate.measured, measure)
    whole = _log_ratios(baseline.with_role("control"), candidate.with_role("control"), measure)
    return _proven_gap(sliced, whole, pacing, _control_noise(baseline, measure, pacing))


def _control_noise(baseline: Variant, measure: Measure, pacing: Pacing) -> float:
    """Controls are few, and may agree by chance. They meet the drift that all rounds show."""
    times = series_of(baseline.measured, measure).values
    steps = np.diff(np.log(times[times > 0]))
    drift = math.sqrt(float(np.square(steps).mean())) if len(steps) else 0.0
    controls = max(1, len(baseline.with_role("control")))
    return max(pacing.least_control_noise, drift / math.sqrt(controls))


def _lean(baseline: Variant, candidate: Variant, pacing: Pacing) -> _Gap | None:
    """The change in turns and in whole runs, if the controls lean away from the turns.

    Noise only ever adds time, so the fastest controls tell more than their few rounds' mean.
    """
    baseline_controls = baseline.with_role("control")
    candidate_controls = candidate.with_role("control")
    in_turns = changes_by_round(baseline.measured, candidate.measured)
    in_controls = changes_by_round(baseline_controls, candidate_controls)
    if not len(in_turns) or not len(in_controls):
        return None
    fastest_baseline = series_of(baseline_controls, cpu_time).values.min()
    fastest_candidate = series_of(candidate_controls, cpu_time).values.min()
    by_fastest = fastest_candidate / max(fastest_baseline, _TINY) - 1
    sliced = float(np.median(in_turns))
    whole = float(np.median(in_controls))
    gaps = (whole - sliced, by_fastest - sliced)
    if min(gaps) > pacing.suspicious_gap or max(gaps) < -pacing.suspicious_gap:
        return _Gap(sliced, whole)
    return None


def _steady_lean(baseline: Variant, candidate: Variant, pacing: Pacing) -> _Gap | None:
    """A lean that nearly all of enough controls share."""
    controls = baseline.with_role("control")
    if len(controls) < pacing.most_extra_controls:
        return None
    gap = _lean(baseline, candidate, pacing)
    if gap is None:
        return None
    sides = np.sign(changes_by_round(controls, candidate.with_role("control")) - gap.first)
    needed = max(pacing.most_extra_controls, len(sides) - 2 * _STRAY_CONTROLS)
    return gap if abs(sides.sum()) >= needed else None
