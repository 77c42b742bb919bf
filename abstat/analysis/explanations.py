"""From sampled rounds to the functions that account for a difference."""

from collections.abc import Collection

import numpy as np

from abstat.model.record import THE_REST, Array, Benchmark, Variant
from abstat.model.report import Account, Change, Explanation
from abstat.stats.estimates import paired
from abstat.stats.student import t_quantile

_SHOWN = 5
_SMALLEST = 0.003  # of the total; a rarer function has too few samples for Student's t


def _seconds(variant: Variant, functions: Collection[str]) -> Array:
    return np.array([sum(round.get(name, 0.0) for name in functions) for round in variant.profile])


def _account(benchmark: Benchmark, candidate: Variant, alpha: float) -> Account | None:
    baseline = benchmark.variants[0]
    seen = [{name for round in v.profile for name in round} for v in (baseline, candidate)]
    everything = seen[0] | seen[1]
    totals = _seconds(baseline, everything)
    if not 1 < len(totals) == len(candidate.profile) or totals.mean() <= 0:
        return None
    large = [
        name
        for name in sorted(everything - {THE_REST})
        if max(_seconds(v, [name]).mean() for v in (baseline, candidate))
        >= _SMALLEST * totals.mean()
    ]
    critical = t_quantile(alpha / 2 / (len(large) + 1), len(totals) - 1)

    def change_in(functions: Collection[str]) -> Change:
        differences = _seconds(candidate, functions) - _seconds(baseline, functions)
        contrast = paired(totals, totals + differences)
        return Change(contrast.difference / contrast.baseline, contrast.change_interval(critical))

    proven = []
    for name in large:
        change, interval = change_in([name])
        if interval and interval[0] * interval[1] > 0 and abs(change) >= _SMALLEST:
            having = [
                v.name
                for v, own in zip((baseline, candidate), seen, strict=True)
                if name in own or name in v.idle or name.startswith("[")
            ]
            only_in = having[0] if len(having) == 1 else None
            proven.append(
                Explanation(benchmark.name, candidate.name, name, change, *interval, only_in)
            )
    proven.sort(key=lambda explanation: -abs(explanation.change))
    rest = change_in(sorted(everything - {explanation.function for explanation in proven[:_SHOWN]}))
    return Account(candidate.name, len(totals), tuple(proven), min(_SHOWN, len(proven)), rest)


def accounts_of(benchmark: Benchmark, confidence: float) -> tuple[Account, ...]:
    """The intervals hold together, over all functions and candidates."""
    candidates = [variant for variant in benchmark.variants[1:] if variant.profile]
    found = (_account(benchmark, c, (1 - confidence) / len(candidates)) for c in candidates)
    return tuple(filter(None, found))
