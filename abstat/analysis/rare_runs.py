"""Whether a rare slow run, call or process has had its chance to show.

No interval covers what was never seen. n tries rule out only what is commoner than about 3 in n.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from abstat.analysis.samples import fewest_runs
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Benchmark, Variant
from abstat.model.report import BlindSpot

_LEAST_RARITY = 2  # "rarer than 1 in 1" would say nothing


class _Seen(NamedTuple):
    lives: int
    calls: int
    longest_life: int  # in calls
    seconds: float = 0.0  # in a worker's calls


def _seen_by(variant: Variant, benchmark: Benchmark) -> _Seen:
    blocks = variant.measured
    if not benchmark.runs_in_workers:
        lives = sum(block.runs for block in blocks)
        every_block = (*blocks, *variant.with_role("old"))
        longest = max(((block.calls or 0) // block.runs for block in every_block), default=0)
        return _Seen(lives, sum(block.calls or 0 for block in blocks), longest)
    # A slow call in a long life counts too: it makes the old workers the ones that are judged.
    blocks = [*blocks, *variant.with_role("young")]
    timed = (*blocks, *variant.with_role("old"))
    calls_by_life: Counter[int | None] = Counter()
    for block in timed:
        calls_by_life[block.life] += block.runs
    return _Seen(
        lives=len({block.life for block in blocks}),
        calls=calls_by_life.total(),
        longest_life=max(calls_by_life.values(), default=0),
        seconds=sum(block.conditions.span for block in timed),
    )


def _fewest_seen(benchmark: Benchmark) -> _Seen | None:
    """The lives and the calls of the variant that has the fewest, if the calls were counted."""
    seen = [_seen_by(variant, benchmark) for variant in benchmark.variants]
    fewest = _Seen(*map(min, zip(*seen, strict=True)))
    return fewest if fewest.calls else None


def has_enough_runs(benchmark: Benchmark) -> bool:
    """Whether a small verdict may end the measuring."""
    has_runs = fewest_runs(benchmark) >= THRESHOLDS.enough_runs
    seen = _fewest_seen(benchmark)
    if seen is None:
        return has_runs
    has_calls = seen.calls >= THRESHOLDS.enough_calls or seen.seconds >= THRESHOLDS.enough_seconds
    return (has_runs or has_calls) and seen.lives >= THRESHOLDS.enough_lives


def blind_spot_in(benchmarks: Sequence[Benchmark]) -> BlindSpot:
    """What a pass of all these benchmarks could have missed."""
    runs = min(map(fewest_runs, benchmarks))
    seen = list(map(_fewest_seen, benchmarks))
    if None in seen:
        return BlindSpot(runs, _one_in(runs))
    lives, calls, longest_life, _ = map(min, zip(*filter(None, seen), strict=True))
    return BlindSpot(
        runs, _one_in(runs), lives, _one_in(lives), calls, _one_in(calls), longest_life
    )


def _one_in(tries: int) -> int:
    return max(_LEAST_RARITY, tries // THRESHOLDS.blind_spot_events)
