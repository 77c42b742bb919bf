"""The one scheduler: gives executors their rounds until the plan, or the caller, says stop."""

import math
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from abstat.errors import AbstatError, explained
from abstat.machine.protocol import Machine
from abstat.measure.executor import FEWEST_UNITS, Executor, Observation, draw_rounds
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Record

# Intervals hold at every look, so looking less often only saves the cost of analysis.
_GROWTH_BETWEEN_LOOKS = 1.2

_CHECKPOINT_INTERVAL = 10.0
_CHECKPOINT_COST = 0.02  # the most of the time that checkpoints may take

KeepGoing = Callable[[Record, Mapping[str, float]], Collection[str]]
"""Given the record so far, and the share of its budget that each benchmark has used, the names
of those that need more rounds."""


class Progress(NamedTuple):
    rounds: int | None
    fraction: float
    seconds_left: float


class _Track:
    """One executor's rounds. None is ever dropped for what happened in it."""

    def __init__(self, executor: Executor, plan: Plan, number: int) -> None:
        self.executor, self.plan = executor, plan
        self.rounds = draw_rounds(
            len(executor.spec.variants), random.Random(f"{plan.seed}/{number}")
        )
        self.started = False
        self.observations: list[Observation] = []
        self.counted = 0
        self.units: set[int] = set()
        self.spent = 0.0
        self._snapshot: list[Benchmark] | None = None

    def take_round(self) -> None:
        round = next(self.rounds)
        observations = [
            seen._replace(block=replace(seen.block, round=round.index))
            for seen in self.executor.run_round(round)
        ]
        self._snapshot = None
        self.observations += observations
        if observations and (block := observations[0].block).aside in (None, "old"):
            self.counted += block.aside is None
            self.units.add(round.index if block.group is None else block.group)

    def start_over(self) -> None:
        self.observations = [
            seen
            if seen.block.aside
            else seen._replace(block=replace(seen.block, aside="abandoned"))
            for seen in self.observations
        ]
        self.counted, self.units, self._snapshot = 0, set(), None

    def has_its_blocks(self) -> bool:
        wanted = self.plan.blocks
        return wanted is not None and self.counted >= wanted and self.executor.can_pause()

    def benchmarks(self) -> list[Benchmark]:
        if self._snapshot is None:
            self._snapshot = self.executor.describe(self.observations)
        return self._snapshot


class Scheduler:
    def __init__(
        self,
        executors: Sequence[Executor],
        blank: Record,
        machine: Machine,
        keep_going: KeepGoing | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        on_checkpoint: Callable[[Record], None] | None = None,
    ) -> None:
        """`blank` is the record to fill in, and holds the plan."""
        plan = blank.plan
        self._blank, self._plan, self._machine = blank, plan, machine
        self._keep_going, self._on_progress = keep_going, on_progress
        self._tracks = [_Track(executor, plan, n) for n, executor in enumerate(executors)]
        self._began = machine.now()
        self._on_checkpoint = on_checkpoint
        self._checkpoint_due = self._began + _CHECKPOINT_INTERVAL
        self._deadline = self._began + (plan.max_time or math.inf)

    def run(self) -> Record:
        """Measure. After an interrupt or an error, the record holds the finished rounds."""
        try:
            active = self._tracks
            while active:
                active = self._sweep(active)
        except KeyboardInterrupt:
            return replace(self.record(), ended="interrupted")
        except (AbstatError, OSError) as error:
            return replace(self.record(), ended="failed", error=explained(error))
        return self.record()

    def record(self) -> Record:
        tracks = [track for track in self._tracks if track.counted]
        return replace(
            self._blank,
            benchmarks=tuple(b for track in tracks for b in track.benchmarks()),
            notes=(*(n for track in tracks for n in track.executor.notes()), *self._blank.notes),
        )

    def _sweep(self, active: list[_Track]) -> list[_Track]:
        """Give each track a stint, and return those that need another."""
        for position, track in enumerate(active):
            self._stint(track, (self._deadline - self._machine.now()) / (len(active) - position))
        out_of_time = self._machine.now() >= self._deadline
        wanted: Collection[str] = ()
        if self._keep_going and not out_of_time:
            budget = (self._plan.max_time or math.inf) / len(self._tracks)
            used = {b.name: t.spent / budget for t in self._tracks for b in t.benchmarks()}
            wanted = self._keep_going(self.record(), used)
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
            track.observations += track.executor.start(budget, self._plan.blocks)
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
            self._checkpoint()
            units = len(track.units)
            enough = units >= next_look or (units >= FEWEST_UNITS and now() >= until)
            if enough and track.executor.can_pause():
                return

    def _checkpoint(self) -> None:
        now = self._machine.now
        if self._on_checkpoint and (before := now()) >= self._checkpoint_due:
            self._on_checkpoint(replace(self.record(), ended="interrupted"))
            cost = now() - before
            self._checkpoint_due = now() + max(_CHECKPOINT_INTERVAL, cost / _CHECKPOINT_COST)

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
            by_count = done(lambda t: t.counted, self._plan.blocks)
            fraction = max(fraction, by_count)
        left = elapsed * (1 - fraction) / fraction if fraction else math.inf
        self._on_progress(Progress(sum(t.counted for t in self._tracks), fraction, left))
