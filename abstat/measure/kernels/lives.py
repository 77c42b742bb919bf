"""How long a row's next life lasts.

Young lives are the samples, since each has its own memory layout. One long life meets the costs
that come with age. If those matter, the long lives are judged instead, and more of them follow.
"""

import math
from dataclasses import dataclass

from abstat.measure.executor import Budget
from abstat.model.pacing import Pacing


@dataclass(frozen=True)
class Life:
    """What one life runs. It is settled first: ended by the clock, it would end on a pause."""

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
    can_age: bool  # it is compared, and its workers can be replaced
    budget: Budget  # all of the row's
    budget_left: Budget
    counts: bool  # False if this life runs the programs as built, only to be shown
    round_time: float  # seconds for one block of each variant
    overhead: float  # seconds that it takes to start a life and warm it
    young_lives: int  # so far
    long_lives: int
    age_matters: bool  # as the long lives so far have shown


def next_life(situation: Situation, pacing: Pacing) -> Life:
    """The life that a row should have next."""
    young = _young_life(situation, pacing)
    if not situation.can_age or not situation.counts:
        return young
    seconds = _first_long_life(situation, pacing)
    stretch_blocks = _blocks_in(seconds / pacing.fewest_samples, situation)
    rounds = max(1, round(stretch_blocks / young.blocks_in_round))

    # It comes just before the last of the fewest samples, so that no verdict is reached without it.
    if situation.young_lives == pacing.fewest_samples - 1 and not situation.long_lives:
        worthwhile = max(pacing.fewest_samples, pacing.long_life_worth * young.blocks)
        if _blocks_in(seconds, situation) >= worthwhile:
            return Life(True, pacing.fewest_samples, rounds, young.blocks_in_round)

    has_fewest = situation.young_lives >= pacing.fewest_samples
    if situation.age_matters and has_fewest and situation.budget.rounds is None:
        # They double, so that a gate can decide early and a late cost is still met.
        times_the_first: float = min(2**situation.long_lives, pacing.longest_life)
        if situation.budget_left.seconds is not None:
            times_the_first = min(times_the_first, situation.budget_left.seconds / seconds)
        if times_the_first >= 1:
            stretches = math.floor(times_the_first * pacing.fewest_samples)
            return Life(True, stretches, rounds, young.blocks_in_round)
    return young


def _blocks_in(seconds: float, situation: Situation) -> int:
    return max(1, round(seconds / situation.round_time))


def _young_life(situation: Situation, pacing: Pacing) -> Life:
    shortest = pacing.shortest_suite_life if situation.is_in_suite else pacing.shortest_life
    # More lives are worth more than longer ones, until starting them takes half of the time.
    seconds = max(shortest, situation.overhead)
    if situation.budget.seconds is not None:
        seconds = min(seconds, situation.budget.seconds / 2 / pacing.fewest_samples)
    blocks = _blocks_in(seconds, situation)
    planned_rounds = situation.budget.rounds
    if situation.is_in_suite:
        # Under --blocks, a whole life is one round.
        rounds = 1 if planned_rounds else min(blocks, pacing.suite_rounds_in_life)
        return Life(False, 1, rounds, round(blocks / rounds))
    if planned_rounds:
        share = min(pacing.most_rounds_in_life, planned_rounds // pacing.fewest_samples)
        blocks = max(1, min(blocks, share, situation.budget_left.rounds or 0))
    return Life(False, 1, blocks, 1)


def _first_long_life(situation: Situation, pacing: Pacing) -> float:
    """Seconds, for all the variants together."""
    seconds = pacing.long_life * situation.variants
    budget = situation.budget.seconds
    if budget is None:
        return seconds
    # A fifth of the budget, but no less than one variant's share, and never over a quarter.
    return min(seconds, max(pacing.long_life, budget / 5), budget / 4)
