"""Alternating blocks in workers that have entered a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from abstat.measure.context import RunContext
from abstat.measure.kernels.accounting import Timing
from abstat.measure.kernels.calibration import BlockPlan
from abstat.measure.kernels.workers import Workers
from abstat.measure.observations import Observation
from abstat.model.record import Block, Conditions


@dataclass
class _Taken:
    """One variant's blocks in a round, which are saved as one."""

    start: float
    timing: Timing = Timing(0.0, 0.0)  # noqa: RUF009 - it is immutable
    blocks: int = 0
    calls: int = 0
    crowded_blocks: int = 0
    clocks: list[float] = field(default_factory=list)  # GHz

    def add(self, timing: Timing, calls: int) -> None:
        self.timing = self.timing.plus(timing)
        self.blocks += 1
        self.calls += calls


class KernelTimer:
    """Times one row's rounds, and takes out of them what other work took."""

    def __init__(self, calibration: BlockPlan, workers: Workers, context: RunContext) -> None:
        self._calibration = calibration
        self._workers = workers
        self._context = context
        self._life: dict[int, _Taken] = {}  # all the blocks since `begin_life`
        self._is_pinned = len(calibration.cpus) == 1
        self.can_take_out = self._is_pinned  # all the time that other work takes can be proven

    def begin_life(self) -> None:
        """Start a new account of blocks, for `plain_life`."""
        self._life = {}

    def plain_life(self, number: int) -> list[Observation]:
        """Each variant's blocks in this life as one plain block, timed from outside too."""
        observations = []
        for variant, taken in self._life.items():
            timing = taken.timing
            excluded = timing.lost if self.can_take_out else 0.0
            seconds = max(timing.wall - excluded, timing.at_least)
            readings = {"wall": (seconds / taken.calls,)}
            block = Block(readings, taken.calls, life=number, start=taken.start, role="plain")
            observations.append(Observation(variant, block))
        return observations

    def plain_long_block(self, order: Sequence[int], calls: int, number: int) -> list[Observation]:
        """One more block of each variant, in which it is left to run for many calls."""
        self.begin_life()
        for variant in order:
            self._life[variant] = _Taken(self._context.elapsed())
            self._life[variant].add(self._workers[variant].time(calls), calls)
        return self.plain_life(number)

    def run_round(
        self,
        order: Sequence[int],
        blocks: int,
        labels: Mapping[str, object],
        allocations: Mapping[int, float],
    ) -> list[Observation]:
        """Run so many blocks of each variant. `labels` holds their levels and their role."""
        calls = self._calibration.calls
        taken: dict[int, _Taken] = {}
        for _ in range(blocks):
            in_turns = self._calls_in_turns(order) if self._calibration.takes_turns else {}
            for variant in order:
                if variant not in taken:
                    taken[variant] = _Taken(self._context.elapsed())
                timing = in_turns.get(variant) or self._workers[variant].time(calls)
                self._add_block(variant, timing, taken[variant])
        # Taking out only one variant's share of a neighbour would favour that variant.
        if any(own.timing.in_threads or own.timing.has_children for own in taken.values()):
            self.can_take_out = False
        for variant, own in taken.items():
            self._life.setdefault(variant, _Taken(own.start)).add(own.timing, own.calls)
        return [
            Observation(variant, self._block_of(own, labels, allocations.get(variant)))
            for variant, own in taken.items()
        ]

    def _calls_in_turns(self, order: Sequence[int]) -> dict[int, Timing]:
        """One call of each, all at once. Linux gives the turns, and accounts for them."""
        for variant in order:
            self._workers[variant].begin_call()
        timings = {variant: self._workers[variant].finish_call() for variant in order}
        all_cpu = sum(timing.cpu for timing in timings.values())
        own = {}
        for variant, timing in timings.items():
            in_others = min(timing.lost, all_cpu - timing.cpu)
            own[variant] = timing._replace(
                wall=timing.wall - in_others, lost=timing.lost - in_others
            )
        return own

    def _add_block(self, variant: int, timing: Timing, taken: _Taken) -> None:
        if self._is_pinned and (ghz := self._context.machine.probe()):
            taken.clocks.append(ghz)
        taken.add(timing, self._calibration.calls)
        if timing.in_threads or self._calibration.speeds[variant].is_parallel:
            taken.crowded_blocks += 1

    def _block_of(
        self, taken: _Taken, labels: Mapping[str, object], allocation: float | None
    ) -> Block:
        timing = taken.timing
        calls = taken.calls
        excluded = timing.lost if self.can_take_out else 0.0
        conditions = Conditions(
            span=timing.wall - excluded,
            lost=timing.lost - excluded,
            excluded=excluded,
            interrupts=self._context.interrupts,
            crowded=taken.crowded_blocks / taken.blocks,
            background=timing.background,
            ghz=fmean(taken.clocks) if taken.clocks else None,
        )
        readings = {"wall": (conditions.span / calls,), "cpu": (timing.cpu / calls,)}
        if allocation is not None:
            readings["allocation"] = (allocation,)
        return Block(readings, calls, start=taken.start, conditions=conditions, **labels)  # type: ignore[arg-type]
