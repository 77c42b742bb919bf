"""The one scheduler: gives executors their rounds until the plan, or the caller, says stop."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from abstat.errors import AbstatError, explained
from abstat.machine.protocol import Machine
from abstat.measure.executor import (
    FEWEST_UNITS,
    Executor,
    NothingToMeasure,
    Observation,
    draw_rounds,
)
from abstat.measure.progress import Listeners, Progress
from abstat.model.callers import advise
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Record
from abstat.stats.student import FIRST_LOOK, LOOK_GROWTH
from abstat.units import quantity

_AFTER_STARTING_OVER = 1 / 3  # of the time that was lost, which is the least that is left

_NOTICEABLE_OVERRUN = 1.1
_CHECKPOINT_INTERVAL = 10.0
_CHECKPOINT_COST = 0.02  # the most of the time that checkpoints may take

KeepGoing = Callable[[Record, Mapping[str, float]], Collection[str]]
"""Given the record so far, and the share of its budget that each benchmark has used, the names
of those that need more rounds."""


class _Track:
    """One executor's rounds. None is ever dropped for what happened in it."""

    def __init__(self, executor: Executor, plan: Plan, number: int, share: float) -> None:
        self.executor, self.plan = executor, plan
        self.share = share  # of the budget, which no other track can take from it
        self.used = 0.0  # of that: its rounds, its warm-up and its part of the analysis
        self.rounds = draw_rounds(
            len(executor.spec.variants), random.Random(f"{plan.seed}/{number}")
        )
        self.started = False
        self.observations: list[Observation] = []
        self.counted = 0
        self.units = 0  # rounds, or unbroken runs of one group
        self._group: int | None = None
        self.spent = 0.0
        self._totals: dict[int, float] = defaultdict(float)  # of the first reading, by variant
        self._snapshot: list[Benchmark] | None = None

    def take_round(self) -> None:
        round = next(self.rounds)
        observations = [
            seen._replace(block=replace(seen.block, round=round.index))
            if seen.block.round is None
            else seen
            for seen in self.executor.run_round(round)
        ]
        self._snapshot = None
        self.observations += observations
        if observations and (block := observations[0].block).role in ("measured", "old"):
            self.counted += block.role == "measured"
            self.units += block.group is None or block.group != self._group
            self._group = block.group
            for variant, own, row in observations:
                if row == observations[0].row:
                    self._totals[variant] += sum(next(iter(own.readings.values())))

    @property
    def estimate(self) -> float | None:
        baseline, candidate = self._totals[0], self._totals[1]
        return candidate / baseline - 1 if baseline > 0 and candidate else None

    @property
    def owed(self) -> float:
        return self.share + self.executor.overrun() - self.used

    def start_over(self) -> None:
        self.observations = [
            seen
            if seen.block.role != "measured"
            else seen._replace(block=replace(seen.block, role="abandoned"))
            for seen in self.observations
        ]
        self.counted, self.units, self._snapshot = 0, 0, None
        self._totals.clear()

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
        listeners: Listeners | None = None,
    ) -> None:
        """`blank` is the record to fill in, and holds the plan."""
        plan = blank.plan
        self._blank, self._plan, self._machine = blank, plan, machine
        self._keep_going = keep_going
        self._on_progress, self._on_checkpoint, self._warn = listeners or Listeners()
        each = (plan.max_time or math.inf) / sum(executor.spec.size for executor in executors)
        self._tracks = [
            _Track(executor, plan, number, each * executor.spec.size)
            for number, executor in enumerate(executors)
        ]
        self._began = machine.now()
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

    def sources_of(self, names: Collection[str]) -> list[tuple[Executor, list[str]]]:
        """The executors that gave these benchmarks, each with its own among them."""
        found = [
            (track.executor, [b.name for b in track.benchmarks() if b.name in names])
            for track in self._tracks
            if track.counted
        ]
        return [(executor, own) for executor, own in found if own]

    def _sweep(self, active: list[_Track]) -> list[_Track]:
        """Give each track a stint, and return those that need another.

        Time that one leaves unused goes to the rest, once each of them has had its own share.
        """
        now = self._machine.now
        owed = [track for track in active if track.owed > 0]
        served = owed or active
        for position, track in enumerate(served):
            began, spare = now(), (self._deadline - now()) / (len(served) - position)
            self._stint(track, track.owed if owed else spare)
            track.used += now() - began
        began, wanted = now(), set[str]()
        if self._keep_going and any(map(self._has_time, active)):
            used = {b.name: t.spent / t.share for t in self._tracks for b in t.benchmarks()}
            wanted.update(self._keep_going(self.record(), used))
        for track in served:
            track.used += (now() - began) / len(served)
            track.executor.focus(wanted)

        def goes_on(track: _Track) -> bool:
            is_wanted = any(benchmark.name in wanted for benchmark in track.benchmarks())
            return is_wanted and self._has_time(track) and not track.has_its_blocks()

        return [track for track in active if goes_on(track) or not self._stands(track)]

    def _has_time(self, track: _Track) -> bool:
        return track.owed > 0 or self._machine.now() < self._deadline

    def _stands(self, track: _Track) -> bool:
        if track.executor.change_method(track.benchmarks()):
            self._start_over(track)
            return False
        return True

    def _start_over(self, track: _Track) -> None:
        track.start_over()
        least = _AFTER_STARTING_OVER * track.spent
        self._deadline = max(self._deadline, self._machine.now() + least)
        track.share = max(track.share, track.used + least)
        track.spent = 0.0

    def _stint(self, track: _Track, share: float) -> None:
        now = self._machine.now
        until, overran = now() + share, track.executor.overrun()
        if not track.started:
            track.started = True
            budget = share if math.isfinite(share) else None
            track.observations += track.executor.start(budget, self._plan.blocks)
            self._warn_of_overrun(track, share - (until - now()), share)
        next_look = math.inf
        if self._keep_going:
            next_look = max(FIRST_LOOK, track.units * LOOK_GROWTH)
        while not track.has_its_blocks():
            before = now()
            try:
                track.take_round()
            except NothingToMeasure:
                return
            if track.executor.change_method():
                until = max(until, now() + _AFTER_STARTING_OVER * track.spent)
                self._start_over(track)
            track.spent += now() - before
            self._show_progress(track)
            self._checkpoint()
            units, overrun = track.units, track.executor.overrun() - overran
            enough = units >= next_look or (units >= FEWEST_UNITS and now() >= until + overrun)
            if enough and track.executor.can_pause():
                return

    def _warn_of_overrun(self, track: _Track, warming: float, share: float) -> None:
        fewest = min(FEWEST_UNITS, self._plan.blocks or FEWEST_UNITS)
        needed = warming + fewest * track.executor.unit_time()
        if self._warn and needed > _NOTICEABLE_OVERRUN * share:
            spec, flag = track.executor.spec, advise("[--max-time]", self._plan.caller)
            self._warn(
                f"{spec.name + ': ' if spec.named else ''}the least that gives an answer will take "
                f"about {quantity(needed, 's')}, which is beyond the budget ({flag})"
            )
            self._warn = None  # once is enough for a suite

    def _checkpoint(self) -> None:
        now = self._machine.now
        if self._on_checkpoint and (before := now()) >= self._checkpoint_due:
            self._on_checkpoint(replace(self.record(), ended="interrupted"))
            cost = now() - before
            self._checkpoint_due = now() + max(_CHECKPOINT_INTERVAL, cost / _CHECKPOINT_COST)

    def _show_progress(self, track: _Track) -> None:
        if self._on_progress is None:
            return
        elapsed = self._machine.now() - self._began

        def done(count: Callable[[_Track], int], goal: int) -> float:
            return sum(min(1.0, count(track) / goal) for track in self._tracks) / len(self._tracks)

        fraction = min(
            elapsed / (self._deadline - self._began), done(lambda t: t.units, FEWEST_UNITS)
        )
        if self._plan.blocks:
            by_count = done(lambda t: t.counted, self._plan.blocks)
            fraction = max(fraction, by_count)
        left = elapsed * (1 - fraction) / fraction if fraction else math.inf
        rounds = sum(t.counted for t in self._tracks)
        self._on_progress(Progress(rounds, fraction, left, track.estimate))
