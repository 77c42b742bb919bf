"""From sampled rounds to the functions that account for a difference."""

from collections.abc import Collection

import numpy as np

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import THE_REST, Array, Benchmark, Variant
from abstat.model.report import Breakdown, Change, Explanation
from abstat.stats.estimates import paired
from abstat.stats.student import t_quantile


def _functions_seen(variant: Variant) -> set[str]:
    return {function for sampled_round in variant.profile for function in sampled_round}


def _seconds(variant: Variant, functions: Collection[str]) -> Array:
    """The time that a variant spent in these functions, in each sampled round."""
    seconds = []
    for sampled_round in variant.profile:
        seconds.append(sum(sampled_round.get(function, 0.0) for function in functions))
    return np.array(seconds)


def _has(variant: Variant, function: str) -> bool:
    if function.startswith("["):  # a place such as Linux itself, which every variant has
        return True
    return function in variant.idle or any(function in seen for seen in variant.profile)


def _only_in(function: str, baseline: Variant, candidate: Variant) -> str | None:
    """The name of the one variant that has this function, unless both do."""
    having = [variant.name for variant in (baseline, candidate) if _has(variant, function)]
    return having[0] if len(having) == 1 else None


def _breakdown(benchmark: Benchmark, candidate: Variant, alpha: float) -> Breakdown | None:
    baseline = benchmark.variants[0]
    everything = _functions_seen(baseline) | _functions_seen(candidate)
    totals = _seconds(baseline, everything)
    rounds = len(totals)
    if rounds < 2 or rounds != len(candidate.profile) or totals.mean() <= 0:
        return None
    tested = []
    for function in sorted(everything - {THE_REST}):
        larger = max(_seconds(baseline, [function]).mean(), _seconds(candidate, [function]).mean())
        if larger >= THRESHOLDS.smallest_function * totals.mean():
            tested.append(function)
    intervals = len(tested) + 1  # the last is for everything else
    critical = t_quantile(alpha / 2 / intervals, rounds - 1)

    def change_in(functions: Collection[str]) -> Change:
        differences = _seconds(candidate, functions) - _seconds(baseline, functions)
        contrast = paired(totals, totals + differences)
        return Change(contrast.change, contrast.change_interval(critical))

    proven = []
    for function in tested:
        change = change_in([function])
        is_material = abs(change.estimate) >= THRESHOLDS.smallest_function
        if change.interval and change.is_proven and is_material:
            low, high = change.interval
            only_in = _only_in(function, baseline, candidate)
            proven.append(
                Explanation(
                    benchmark.name, candidate.name, function, change.estimate, low, high, only_in
                )
            )
    proven.sort(key=lambda explanation: -abs(explanation.change))
    shown = {explanation.function for explanation in proven[: THRESHOLDS.functions_shown]}
    rest = change_in(sorted(everything - shown))
    return Breakdown(candidate.name, rounds, tuple(proven), len(shown), rest)


def breakdowns_of(benchmark: Benchmark, confidence: float) -> tuple[Breakdown, ...]:
    """Where each sampled candidate's difference lies.

    The intervals hold together, over all functions and candidates.
    """
    candidates = [variant for variant in benchmark.variants[1:] if variant.profile]
    breakdowns = []
    for candidate in candidates:
        breakdown = _breakdown(benchmark, candidate, (1 - confidence) / len(candidates))
        if breakdown:
            breakdowns.append(breakdown)
    return tuple(breakdowns)
