"""An executor around another, which changes the code layout between samples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from abstat.machine.sampling import Profile
from abstat.measure.executor import Executor, Observation, Round, Wrapper
from abstat.model.record import Benchmark, Block, Pairing

_FIRST_AS_BUILT, _AS_BUILT_EVERY = 3, 8


class Layouts(Protocol):
    count: int
    paired: bool

    def arrange(self, layout: int | None) -> None:
        """Put every variant's programs in this layout, or as they were built."""


class AcrossLayouts(Wrapper):
    """The layout is the sample. A few rounds, which are set aside, run the programs as built."""

    def __init__(self, inner: Executor, layouts: Layouts) -> None:
        super().__init__(inner)
        self._layouts = layouts
        self._visits = self._as_built = 0
        self._layout: int | None = None

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        self._layouts.arrange(None)
        return self._inner.start(budget, rounds)

    def _labelled(self, block: Block) -> Block:
        if block.role != "measured":
            return block
        if self._layout is None:
            return replace(block, role="built")
        return replace(block, layout=self._layout)

    def run_round(self, round: Round) -> list[Observation]:
        if self._inner.can_pause():
            due = max(min(_FIRST_AS_BUILT, self._visits // 2), self._visits // _AS_BUILT_EVERY)
            self._layout = None if self._as_built < due else self._visits % self._layouts.count
        self._layouts.arrange(self._layout)
        observations = self._inner.run_round(round)
        if observations and observations[0].block.role == "measured" and self._inner.can_pause():
            self._as_built += self._layout is None
            self._visits += self._layout is not None
        return [seen._replace(block=self._labelled(seen.block)) for seen in observations]

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        kind: Pairing = "paired" if self._layouts.paired else "unpaired"
        return [replace(b, layouts=kind) for b in self._inner.describe(observations)]

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        self._layouts.arrange(round.index % self._layouts.count)
        return self._inner.sample(round, names)
