"""The executor for functions: blocks of about a millisecond, in sets of workers."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median_low

from abstat.analysis.ageing import ages
from abstat.machine.sampling import Profile
from abstat.measure.executor import FEWEST_UNITS, Executor, Observation, Round
from abstat.measure.kernels.crew import Crew
from abstat.measure.kernels.workers import Agency
from abstat.measure.workbench import Workbench
from abstat.model.record import Benchmark, Block, Caveat, Conditions
from abstat.model.specs import KernelSpec

LONG_LIFE = 1.0  # seconds for each variant, where the budget allows
SAMPLED_TIME = 0.15
_SET_TIME, _SET_ROUNDS = 0.02, 20
WORTH_A_LONG_LIFE = 4  # times the rounds of a young set
_MOST_LIVES = 4  # a kernel that leaks would otherwise fill the memory


class WorkerSets(Executor):
    """All variants' workers are replaced together, and each such set is one sample.

    After the first few young sets, one lives long, to meet the costs that come with age. Its life
    is cut into stretches. If age matters, those are the samples, and it lives on.
    """

    def __init__(self, spec: KernelSpec, bench: Workbench) -> None:
        self.spec, self._bench = spec, bench
        self._agencies = [Agency(variant, spec, bench) for variant in spec.variants]
        self._crew = Crew(spec, bench, self._agencies)
        self._seen: list[Observation] = []
        self._group, self._rounds_left = -1, 0
        self._young_rounds: Counter[int] = Counter()  # by group
        self._owes_a_long_life = not any(variant.function for variant in spec.variants)
        self._stretches_left = self._old_rounds = self._oldest = self._lives = 0
        self._is_old = False
        self._timed = self._rounds = 0.0

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        self._planned = rounds
        self._longest_set = math.inf if budget is None else budget / (2 * FEWEST_UNITS)
        self._life = LONG_LIFE * len(self.spec.variants)
        if budget is not None:
            self._life = min(self._life, max(LONG_LIFE, budget / 5), budget / 2)
        self._crew.audition()
        return []

    def _rounds_in(self, seconds: float) -> int:
        """Settled before a set begins: one that ended by the clock would end on its own pauses."""
        each = self._timed / self._rounds if self._rounds else self._crew.round_time
        return max(1, round(seconds / each))

    def _begin_young_set(self, round: Round) -> None:
        now = self._bench.machine.now
        began = now()
        self._crew.hire(round)
        # More sets are worth more than longer ones, until starting them takes most of the time.
        length = min(max(_SET_TIME, (now() - began) / 2), self._longest_set)
        self._rounds_left = self._rounds_in(length)
        if self._planned is not None:
            share = max(1, min(_SET_ROUNDS, self._planned // FEWEST_UNITS))
            remaining = self._planned - self._young_rounds.total()
            # Rounds that the caller set aside are made up one at a time.
            self._rounds_left = max(1, min(self._rounds_left, share, remaining))

    def _begin_stretch(self, round: Round) -> None:
        if self._lives % _MOST_LIVES == 0 and self._stretches_left == FEWEST_UNITS:
            self._crew.hire(round)
            self._old_rounds = 0
        self._stretches_left -= 1
        self._rounds_left = self._rounds_in(self._life / FEWEST_UNITS)

    def _plan_what_follows(self) -> None:
        if self._stretches_left:
            return
        if self._is_old:
            self._lives += 1
            self._is_old = self._planned is None and ages(self.describe(self._seen)[0])
        elif self._owes_a_long_life and len(self._young_rounds) >= FEWEST_UNITS:
            self._owes_a_long_life = False
            usual = median_low(self._young_rounds.values())
            self._is_old = self._rounds_in(self._life) >= max(
                FEWEST_UNITS, WORTH_A_LONG_LIFE * usual
            )
        if self._is_old:
            self._stretches_left = FEWEST_UNITS
        else:
            self._crew.retire()

    def run_round(self, round: Round) -> list[Observation]:
        if not self._rounds_left:
            (self._begin_stretch if self._is_old else self._begin_young_set)(round)
            self._group += 1
            self._crew.weigh()
        began = self._bench.machine.now()
        observations = [
            Observation(
                variant,
                replace(block, life=self._group, role="old" if self._is_old else "measured"),
            )
            for variant, block, _ in self._crew.run_round(round)
        ]
        self._timed += self._bench.machine.now() - began
        self._rounds += 1
        self._seen += observations
        if self._is_old:
            self._old_rounds += 1
            self._oldest = max(self._oldest, self._old_rounds)
        else:
            self._young_rounds[self._group] += 1
        self._rounds_left -= 1
        if not self._rounds_left:
            self._plan_what_follows()
        return observations

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        for agency in self._agencies:
            agency.is_sampling = True
        return {self.spec.name: self._crew.sample(round, max(SAMPLED_TIME, self._crew.hiring_time))}

    def can_pause(self) -> bool:
        in_first_life = self._is_old and not self._lives
        return not self._rounds_left and not in_first_life

    def unit_time(self) -> float:
        return self._crew.hiring_time + self._crew.round_time

    def notes(self) -> list[Caveat]:
        return self._crew.notes

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        warmups = [
            Observation(variant, Block({}, conditions=Conditions(first=min(times)), role="warmup"))
            for variant, times in enumerate(self._crew.first_calls)
        ]
        lives = [median_low(self._young_rounds.values() or [0]), self._oldest]
        if self.spec.variants[0].function:
            lives = [self._young_rounds.total()]
        return [self._crew.described([*warmups, *observations], lives)]
