"""From sampled rounds to the functions that account for a difference."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import THE_REST, Array, Benchmark, Variant
from abstat.model.report import Breakdown, Change, Explanation
from abstat.stats.estimates import paired
from abstat.stats.student import t_quantile

_Rounds = Sequence[Mapping[str, float]]
"""One variant's seconds by name, in each sampled round."""

_MOST_OF = 0.8  # the share of a change, or of the time, that counts as all


def _names_in(*sides: _Rounds) -> set[str]:
    return {name for rounds in sides for sampled_round in rounds for name in sampled_round}


def _seconds(rounds: _Rounds, names: Collection[str]) -> Array:
    """The time under these names, in each sampled round."""
    seconds = []
    for sampled_round in rounds:
        seconds.append(sum(sampled_round.get(name, 0.0) for name in names))
    return np.array(seconds)


def _worth_testing(sides: Sequence[_Rounds], total: float) -> list[str]:
    """The names that have enough of either side's time."""
    tested = []
    for name in sorted(_names_in(*sides) - {THE_REST}):
        larger = max(_seconds(rounds, [name]).mean() for rounds in sides)
        if larger >= THRESHOLDS.smallest_function * total:
            tested.append(name)
    return tested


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
    own = (baseline.profile, candidate.profile)
    callers = (baseline.callers, candidate.callers)
    imports = (baseline.imports, candidate.imports)
    everything = _names_in(*own)
    totals = _seconds(baseline.profile, everything)
    rounds = len(totals)
    if rounds < 2 or rounds != len(candidate.profile) or totals.mean() <= 0:
        return None

    def tested(sides: Sequence[_Rounds]) -> list[str]:
        is_whole = all(len(each) == rounds for each in sides)
        return _worth_testing(sides, totals.mean()) if is_whole else []

    intervals = 1 + sum(len(tested(sides)) for sides in (own, callers, imports))  # 1 for the rest
    critical = t_quantile(alpha / 2 / intervals, rounds - 1)

    def change_in(sides: Sequence[_Rounds], names: Collection[str]) -> Change:
        before, after = (_seconds(each, names) for each in sides)
        contrast = paired(totals, totals + after - before)
        return Change(contrast.change, contrast.change_interval(critical))

    def proven_in(sides: Sequence[_Rounds]) -> list[Explanation]:
        proven = []
        for name in tested(sides):
            change = change_in(sides, [name])
            is_material = abs(change.estimate) >= THRESHOLDS.smallest_function
            if change.interval and change.is_proven and is_material:
                only_in = _only_in(name, baseline, candidate) if sides is own else None
                figures = (change.estimate, *change.interval)
                proven.append(Explanation(benchmark.name, candidate.name, name, *figures, only_in))
        return sorted(proven, key=lambda explanation: -abs(explanation.change))

    proven = proven_in(own)
    shown = {explanation.function for explanation in proven[: THRESHOLDS.functions_shown]}
    modules = proven_in(imports)
    whole = change_in(own, everything).estimate
    # A caller that gains far more than the whole took its time from another, as inlining does.
    telling = [each for each in proven_in(callers) if abs(whole - each.change) < abs(whole) / 2]
    caller = None if modules else _best_caller(telling, proven, benchmark, candidate)
    return Breakdown(
        candidate=candidate.name,
        rounds=rounds,
        proven=tuple(proven),
        shown=len(shown),
        rest=change_in(own, sorted(everything - shown)),
        caller=caller,
        imports=tuple(modules),
    )


def _best_caller(
    callers: Sequence[Explanation],
    own: Sequence[Explanation],
    benchmark: Benchmark,
    candidate: Variant,
) -> Explanation | None:
    """The innermost function whose calls hold most of the difference, and a changed one if any.

    None if one function's own time says as much. Each of the `callers` leaves under half of the
    difference unexplained. Both lists have the largest change first.
    """
    if not callers or (own and abs(own[0].change) >= _MOST_OF * abs(callers[0].change)):
        return None
    holding = [each for each in callers if each.change / callers[0].change >= _MOST_OF]
    named = [each for each in holding if not each.function.startswith("[")]
    changed = [each for each in named if each.function in benchmark.touched_by]
    sides = (benchmark.variants[0], candidate)
    total = sum(_seconds(side.profile, _names_in(side.profile)).sum() for side in sides)

    def share_of(caller: Explanation) -> float:
        seconds = sum(_seconds(side.callers, [caller.function]).sum() for side in sides)
        return float(seconds / total)

    # A function around all the work, such as main, holds any difference and points at none.
    inner = [each for each in named if share_of(each) < _MOST_OF]
    return min(changed or inner, key=share_of, default=None)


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
