"""The blocks in a life of workers.

Young lives are the samples. One long life meets the costs that come with age. If those costs
matter, the long lives are judged instead, and more of them follow.
"""

import math
from dataclasses import dataclass

from abstat.analysis.ageing import ages
from abstat.analysis.cross_check import Review
from abstat.measure.executor import Budget
from abstat.measure.lives import ShortLives, life_length, long_life_length
from abstat.model.pacing import Pacing
from abstat.model.record import Benchmark


@dataclass(frozen=True)
class LifePlan:
    """What one life runs. A life that the clock ended would tend to end on a pause."""

    is_long: bool
    stretches: int  # one, unless it is long
    rounds: int  # in each stretch
    blocks_in_round: int  # of each variant, which alternate and are saved as one

    @property
    def blocks(self) -> int:
        """How many blocks each variant runs."""
        return self.stretches * self.rounds * self.blocks_in_round


@dataclass(frozen=True)
class Situation:
    """All that the length of a row's next life depends on."""

    variants: int
    is_in_suite: bool
    budget: Budget  # all of the row's
    budget_left: Budget
    round_time: float  # seconds for one block of each variant
    overhead: float  # seconds to start a life and warm it
    doublings: int  # of the first long life's length, for the next long life


def young_life(situation: Situation, pacing: Pacing, best_length: float = 0.0) -> LifePlan:
    """The blocks of a usual life. `best_length` is what the row's scatter asks for, in seconds."""
    if situation.is_in_suite:  # entering makes a call or two, so a life of long calls has several
        several_blocks = pacing.suite_rounds_in_life * situation.round_time
        longest = pacing.long_life / pacing.long_life_worth
        shortest = max(pacing.shortest_suite_life, min(several_blocks, longest))
    else:  # a kernel's start is short, and worth as long again
        shortest = max(pacing.shortest_life, situation.overhead)
    planned_rounds = situation.budget.rounds
    if not planned_rounds:
        shortest = max(shortest, min(best_length, pacing.long_life))
    seconds = life_length(shortest, situation.overhead, situation.budget.seconds, pacing)
    blocks = _blocks_in(seconds, situation)
    if situation.is_in_suite:
        # Under --blocks, a whole life is one round.
        rounds = 1 if planned_rounds else min(blocks, pacing.suite_rounds_in_life)
        return LifePlan(False, 1, rounds, round(blocks / rounds))
    if planned_rounds:
        share = min(pacing.most_rounds_in_life, planned_rounds // pacing.fewest_samples)
        blocks = max(1, min(blocks, share, situation.budget_left.rounds or 0))
    return LifePlan(False, 1, blocks, 1)


def long_life(situation: Situation, pacing: Pacing) -> LifePlan | None:
    """The blocks of a long life. None if there is no time for one that would show anything new."""
    young = young_life(situation, pacing)
    seconds = long_life_length(situation.variants, situation.budget.seconds, pacing)
    worthwhile = max(pacing.fewest_samples, pacing.long_life_worth * young.blocks)
    # Long lives double, so that a gate can decide early and a late cost is still met.
    times_the_first: float = min(2**situation.doublings, pacing.longest_life)
    if not situation.doublings and _blocks_in(seconds, situation) < worthwhile:
        return None
    if situation.doublings and situation.budget_left.seconds is not None:
        times_the_first = min(times_the_first, situation.budget_left.seconds / seconds)
    if times_the_first < 1:
        return None
    stretch_blocks = _blocks_in(seconds / pacing.fewest_samples, situation)
    rounds = max(1, round(stretch_blocks / young.blocks_in_round))
    stretches = math.floor(times_the_first * pacing.fewest_samples)
    return LifePlan(True, stretches, rounds, young.blocks_in_round)


def _blocks_in(seconds: float, situation: Situation) -> int:
    return max(1, round(seconds / situation.round_time))


class YoungLives(ShortLives):
    """Short lives of workers. A long life has stretches that are samples, so no row starts over."""

    def __init__(self, pacing: Pacing, budget: Budget) -> None:
        super().__init__(pacing)
        self.age_matters = False
        self._has_rounds = budget.rounds is not None  # which only young lives count towards

    def is_due(self, samples: int, plain_samples: int) -> bool:
        has_fewest = samples >= self._pacing.fewest_samples
        if self.age_matters and has_fewest and not self._has_rounds:
            return True
        return super().is_due(samples, plain_samples)

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        """The analysis judges the long lives in place of the young, if their ratios differ."""
        self.age_matters = ages(benchmark)
        return Review()
