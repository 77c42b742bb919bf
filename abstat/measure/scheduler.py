"""The one scheduler: gives executors their rounds until the plan, or the caller, says stop."""

import math
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from abstat.analysis.samples import DISTURBED
from abstat.errors import AbstatError
from abstat.machine.protocol import Machine
from abstat.measure.executor import FEWEST_UNITS, Executor, Observation, draw_rounds
from abstat.model.plan import Plan
from abstat.model.record import Aside, Benchmark, Record

# Intervals hold at every look, so looking less often only saves the cost of analysis.
_GROWTH_BETWEEN_LOOKS = 1.2

KeepGoing = Callable[[Record], Collection[str]]
"""Given the record so far, the names of the benchmarks that need more rounds."""


class Progress(NamedTuple):
    rounds: int | None
    fraction: float
    seconds_left: float


class _Taken(NamedTuple):
    round: int
    unit: int
    disturbance: float
    observations: list[Observation]


class _Track:
    """One executor's rounds."""

    def __init__(self, executor: Executor, plan: Plan, number: int) -> None:
        self.executor, self.plan = executor, plan
        self.rounds = draw_rounds(
            len(executor.spec.variants), random.Random(f"{plan.seed}/{number}")
        )
        self.started = False
        self.counted: list[_Taken] = []
        self.uncounted: list[Observation] = []
        self.units: set[int] = set()
        self.clean = 0
        self.spent = 0.0
        self._snapshot: list[Benchmark] | None = None

    def take_round(self) -> None:
        round = next(self.rounds)
        self._snapshot = None
        observations = [
            seen._replace(block=replace(seen.block, round=round.index))
            for seen in self.executor.run_round(round)
        ]
        blocks = [seen.block for seen in observations]
        if not blocks or blocks[0].aside:
            self.uncounted += observations
            return
        unit = round.index if blocks[0].group is None else blocks[0].group
        disturbance = max(block.conditions.lost_share for block in blocks)
        self.counted.append(_Taken(round.index, unit, disturbance, observations))
        self.units.add(unit)
        self.clean += disturbance <= DISTURBED

    def start_over(self) -> None:
        self.uncounted += [s for t in self.counted for s in _set_aside(t, "abandoned")]
        self.counted, self.units, self.clean, self._snapshot = [], set(), 0, None

    def has_its_blocks(self) -> bool:
        wanted = self.plan.blocks
        return wanted is not None and (self.clean >= wanted or len(self.counted) >= 2 * wanted)

    def _kept(self) -> set[int]:
        """The rounds that count. Only outside evidence decides this, never a round's value."""
        calmest = sorted(self.counted, key=lambda taken: taken.disturbance)
        if self.plan.blocks is not None and self.has_its_blocks():
            return {taken.round for taken in calmest[: self.plan.blocks]}
        if len({taken.unit for taken in calmest[: self.clean]}) < FEWEST_UNITS // 2:
            return {taken.round for taken in calmest}
        kept: set[int] = set()
        units: set[int] = set()
        for taken in calmest:
            if taken.disturbance <= DISTURBED or (
                len(units) < FEWEST_UNITS and taken.unit not in units
            ):
                kept.add(taken.round)
                units.add(taken.unit)
        return kept

    def benchmarks(self) -> list[Benchmark]:
        if self._snapshot is None:
            self._snapshot = self._assemble()
        return self._snapshot

    def _assemble(self) -> list[Benchmark]:
        kept = self._kept()
        observations = list(self.uncounted)
        for taken in self.counted:
            observations += (
                taken.observations if taken.round in kept else _set_aside(taken, "retaken")
            )
        observations.sort(key=lambda seen: seen.block.round or 0)
        return self.executor.describe(observations)


def _set_aside(taken: _Taken, why: Aside) -> list[Observation]:
    return [seen._replace(block=replace(seen.block, aside=why)) for seen in taken.observations]


class Scheduler:
    def __init__(
        self,
        executors: Sequence[Executor],
        blank: Record,
        machine: Machine,
        keep_going: KeepGoing | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        """`blank` is the record to fill in, and holds the plan."""
        plan = blank.plan
        self._blank, self._plan, self._machine = blank, plan, machine
        self._keep_going, self._on_progress = keep_going, on_progress
        self._tracks = [_Track(executor, plan, n) for n, executor in enumerate(executors)]
        self._began = machine.now()
        self._deadline = self._began + (plan.max_time or math.inf)

    def run(self) -> Record:
        """Measure. After an interrupt or an error, the record holds the finished rounds."""
        try:
            active = self._tracks
            while active:
                active = self._sweep(active)
        except KeyboardInterrupt:
            return replace(self._record(), ended="interrupted")
        except AbstatError as error:
            return replace(self._record(), ended="failed", error=str(error))
        return self._record()

    def _record(self) -> Record:
        tracks = [track for track in self._tracks if track.counted]
        return replace(
            self._blank,
            benchmarks=tuple(b for track in tracks for b in track.benchmarks()),
            notes=tuple(note for track in tracks for note in track.executor.notes),
        )

    def _sweep(self, active: list[_Track]) -> list[_Track]:
        """Give each track a stint, and return those that need another."""
        for position, track in enumerate(active):
            self._stint(track, (self._deadline - self._machine.now()) / (len(active) - position))
        out_of_time = self._machine.now() >= self._deadline
        wanted = self._keep_going(self._record()) if self._keep_going and not out_of_time else ()
        return [
            track
            for track in active
            if (not track.has_its_blocks() and any(b.name in wanted for b in track.benchmarks()))
            or not self._stands(track)
        ]

    def _stands(self, track: _Track) -> bool:
        if track.executor.change_method(track.benchmarks()):
            self._start_over(track)
            return False
        return True

    def _start_over(self, track: _Track) -> None:
        track.start_over()
        self._deadline += track.spent
        track.spent = 0.0

    def _stint(self, track: _Track, share: float) -> None:
        now = self._machine.now
        until = now() + share
        if not track.started:
            track.started = True
            budget = share if math.isfinite(share) else None
            track.uncounted += track.executor.start(budget, self._plan.blocks)
        next_look = math.inf
        if self._keep_going:
            next_look = max(FEWEST_UNITS, len(track.units) * _GROWTH_BETWEEN_LOOKS)
        while not track.has_its_blocks():
            before = now()
            track.take_round()
            if track.executor.change_method():
                until += track.spent
                self._start_over(track)
            track.spent += now() - before
            self._show_progress()
            units = len(track.units)
            enough = units >= next_look or (units >= FEWEST_UNITS and now() >= until)
            if enough and track.executor.can_pause():
                return

    def _show_progress(self) -> None:
        if self._on_progress is None:
            return
        elapsed = self._machine.now() - self._began

        def done(count: Callable[[_Track], int], goal: int) -> float:
            return sum(min(1.0, count(track) / goal) for track in self._tracks) / len(self._tracks)

        fraction = min(
            elapsed / (self._deadline - self._began), done(lambda t: len(t.units), FEWEST_UNITS)
        )
        if self._plan.blocks:
            by_count = done(lambda t: max(t.clean, len(t.counted) // 2), self._plan.blocks)
            fraction = max(fraction, by_count)
        left = elapsed * (1 - fraction) / fraction if fraction else math.inf
        self._on_progress(Progress(sum(len(t.counted) for t in self._tracks), fraction, left))
