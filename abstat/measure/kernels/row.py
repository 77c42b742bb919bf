"""A row's lives: one that abstat times, and one that gives its own figure."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median, median_low

from abstat.analysis.cross_check import LEFT_TO_RUN, Review
from abstat.machine.sampling import Profile
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget, SampleRequest
from abstat.measure.kernels.blocks import KernelTimer
from abstat.measure.kernels.calibration import BlockPlan
from abstat.measure.kernels.listing import OwnFigure, RowSpec
from abstat.measure.kernels.lives import LifePlan, Situation, YoungLives, long_life, young_life
from abstat.measure.kernels.scatter import Scatter
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation, as_row, benchmark_of
from abstat.measure.rounds import draw_rounds
from abstat.measure.trial import Trial
from abstat.model.metrics import METRICS
from abstat.model.pacing import Pacing
from abstat.model.plan import DEFAULT_MARGIN
from abstat.model.record import Benchmark, Block, Conditions

_CPU_CLOCK = "process CPU clock"
_LONGEST_WARMING = 1.5  # times the calls that a row needs


def _benchmark_of(row: RowSpec, spec: WorkerSpec, observations: Sequence[Observation]) -> Benchmark:
    benchmark = as_row(benchmark_of(spec, observations), row.keys, row.references)
    return replace(
        benchmark, name=row.name, margin=row.margin, tool=row.tool, fresh_input=row.fresh_input
    )


@dataclass(frozen=True)
class FigureRow:
    """A row that gives one figure from each life, such as its peak memory."""

    row: RowSpec
    figure: OwnFigure
    spec: WorkerSpec
    workers: Workers

    def live(self, request: SampleRequest) -> list[Observation]:
        """Read each variant's figure, in the workers that are alive."""
        observations = []
        for variant, key in self.row.keys.items():
            value = self.workers[variant].read_figure(key) * self.figure.factor
            block = Block({self.figure.name: (value,)}, round=request.round.index)
            observations.append(Observation(variant, block))
        return observations

    def describe(self, observations: Sequence[Observation]) -> Description:
        """The row's benchmark."""
        benchmark = _benchmark_of(self.row, self.spec, observations)
        metrics = {self.figure.name: self.figure.metric}
        return Description(replace(benchmark, metrics=metrics, mode="results"))


class ShortBlocks(Method):
    """Timing short blocks, or calls in turns. The fall-back is blocks that are left to run."""

    counterpart = LEFT_TO_RUN

    def __init__(self, timer: KernelTimer, long_calls: int | None, pacing: Pacing) -> None:
        """`long_calls` are those of a long block, unless the usual blocks are about as long."""
        self.long_calls = long_calls
        self.can_fall_back = long_calls is not None
        self._timer = timer
        self._pacing = pacing

    def is_due(self, samples: int, plain_samples: int) -> bool:
        return plain_samples <= samples // self._pacing.plain_every

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        if benchmark.takes_turns and not self._timer.can_take_out:
            return Review("it starts threads or processes, which cannot take turns")
        return super().review(benchmark, tail)


class TimedRow:
    """A row whose calls abstat times, and the history of its lives."""

    def __init__(
        self,
        row: RowSpec,
        calibration: BlockPlan,
        spec: WorkerSpec,
        workers: Workers,
        budget: Budget,
        context: RunContext,
    ) -> None:
        self._row = row
        self._spec = spec
        self._workers = workers
        self._budget = budget
        self._context = context
        self._is_local = workers.are_local
        self._measures_allocation = "allocation" in context.judged_metrics(spec)
        self._orders: Iterator[Sequence[int]] | None = None
        self._round_numbers = itertools.count()
        self._stretch_numbers = itertools.count()
        self._first_calls = dict(calibration.first_calls)  # the quickest so far
        self._overheads: list[float] = []
        self._objection: str | None = None  # to short blocks
        self._begin(calibration)

    def _begin(self, calibration: BlockPlan) -> None:
        """Start with no history, and blocks as this calibration has them."""
        self.calibration = calibration
        self._timer = KernelTimer(calibration, self._workers, self._context)
        self._short_blocks = ShortBlocks(self._timer, self._longer_block(), self._context.pacing)
        self._short_lives = YoungLives(self._context.pacing, self._budget)
        self._scatter = Scatter()
        self._young_lives: list[int] = []  # the blocks that each variant ran in each
        self._long_lives: list[int] = []
        self._seconds_in_blocks = 0.0
        self._blocks = 0  # of each variant

    @property
    def keys(self) -> Mapping[int, str]:
        """What the row is called in each variant that has it."""
        return self._row.keys

    @property
    def methods(self) -> list[Method]:
        """The methods that are in force."""
        can_age = len(self._row.keys) == len(self._spec.variants) > 1 and not self._is_local
        return [self._short_lives, self._short_blocks] if can_age else [self._short_blocks]

    @property
    def would_gain_from_turns(self) -> bool:
        """Whether the row's calls are long, and of a kind that can share the core."""
        calibration = self.calibration
        if self._is_local or len(calibration.cpus) != 1 or calibration.calls > 1:
            return False
        if self._spec.runs_per_block:
            return False
        shortest = self._context.pacing.shortest_call_in_turns
        speeds = calibration.speeds.values()
        are_fit = all(_only_computes(speed) and speed.best_figure >= shortest for speed in speeds)
        return are_fit and len(speeds) > 1

    def take_turns(self) -> None:
        """Run the variants' calls at once from now on."""
        self._begin(replace(self.calibration, takes_turns=True))

    def live(self, request: SampleRequest) -> list[Observation]:
        """Enter the row in the workers that are alive, run one life's blocks, and leave."""
        if (objection := self._short_blocks.objection) and (calls := self._short_blocks.long_calls):
            self._objection = objection
            self._begin(replace(self.calibration, calls=calls, takes_turns=False))
        now = self._context.machine.now
        began = now()
        order = self._enter(request.round.draw)
        share_of_starting = self._workers.starting_time / len(request.rows)
        self._overheads.append(share_of_starting + now() - began)
        plain = request.plain.get(self._row.name)
        situation = self._situation(request)
        best_length = self._scatter.best_length(situation.overhead)
        life = young_life(situation, self._context.pacing, best_length)
        if plain == "old":
            life = long_life(situation, self._context.pacing) or life
        blocks_before = self._blocks
        self._timer.begin_life()
        observations = self._run(life, request.round.index, order)
        if not life.is_long:
            self._scatter.add(observations, life.blocks * self._round_time())
        if plain == "plain":
            observations += self._plain_blocks(request.round.index, order)
        self._leave()
        lives = self._long_lives if life.is_long else self._young_lives
        lives.append(self._blocks - blocks_before)
        return observations

    def _longer_block(self) -> int | None:
        """The calls in a block that is left to run, unless the usual blocks are about as long."""
        calibration = self.calibration
        if calibration.takes_turns:
            return calibration.calls
        usual = calibration.round_time / len(calibration.speeds)
        times_longer = round(self._context.pacing.plain_block / usual)
        if times_longer < 2 or self._objection or self._spec.runs_per_block:
            return None
        return times_longer * calibration.calls

    def _plain_blocks(self, life: int, order: Sequence[int]) -> list[Observation]:
        if self.calibration.cpus:
            self._context.time_interrupts()
        calls = self._short_blocks.long_calls
        if calls is None:
            return self._timer.plain_life(life)
        return self._timer.plain_long_block(order, calls, life)

    def _enter(self, draw: int) -> Sequence[int]:
        """Enter the row and warm it. Gives the order of the variants in this life.

        A block that follows its own variant's finds the caches warm, and can be a fifth quicker.
        So the order is drawn anew only for each sample, and no block follows its own variant's.
        """
        calibration = self.calibration
        if self._orders is None:
            self._orders = _orders_of(list(self._row.keys), f"{draw}/{self._row.name}")
        order = next(self._orders)
        # Or every life would begin at one point in a collector's cycle, which may favour a side.
        longer = random.Random(draw).uniform(1, _LONGEST_WARMING)
        entries = {}
        for variant in order:
            entry = calibration.entries[variant]
            entries[variant] = {**entry, "warmup_calls": round(longer * entry["warmup_calls"])}
        for variant, entered in self._workers.enter(entries, calibration.cpus).items():
            known = [self._first_calls[variant], entered.first_call]
            self._first_calls[variant] = min(filter(None, known), default=None)
        for variant in order:
            speed = calibration.speeds[variant]
            if speed.settling_runs:
                self._workers[variant].time(speed.settling_runs)
            # A call that is long enough for turns has warmed the caches in entering.
            is_short = speed.cost < self._context.pacing.longest_kernel_block
            if is_short and not calibration.takes_turns:
                self._workers[variant].time(calibration.calls)
        return order

    def _leave(self) -> None:
        for variant in self._row.keys:
            self._workers[variant].leave()

    def _round_time(self) -> float:
        """Seconds for one block of each variant, as it has been so far."""
        if not self._blocks:
            return self.calibration.round_time
        return self._seconds_in_blocks / self._blocks

    def _situation(self, request: SampleRequest) -> Situation:
        return Situation(
            variants=len(self._row.keys),
            is_in_suite=self._row.tool is not None,
            budget=self._budget,
            budget_left=request.rows[self._row.name],
            round_time=self._round_time(),
            overhead=median(self._overheads[-self._context.pacing.fewest_samples :]),
            doublings=len(self._long_lives) if self._short_lives.age_matters else 0,
        )

    def _run(self, life: LifePlan, number: int, order: Sequence[int]) -> list[Observation]:
        now = self._context.machine.now
        planned_round_time = self._round_time()
        observations = []
        for _ in range(life.stretches):
            # A kernel that slows with age would otherwise outlive its budget.
            rounds = max(1, round(life.rounds * planned_round_time / self._round_time()))
            labels: dict[str, object] = {"life": number}
            if life.is_long:
                assert self._orders
                order = next(self._orders)
                labels |= {"role": "old", "stretch": next(self._stretch_numbers)}
            allocations = self._allocations()
            began = now()
            for _ in range(rounds):
                labels["round"] = next(self._round_numbers)
                blocks = life.blocks_in_round
                observations += self._timer.run_round(order, blocks, labels, allocations)
                allocations = {}  # the first round carries them
            self._seconds_in_blocks += now() - began
            self._blocks += rounds * life.blocks_in_round
        return observations

    def _allocations(self) -> dict[int, float]:
        """Each variant's peak allocation in an untimed call, if that is asked for."""
        allocations: dict[int, float] = {}
        if self._measures_allocation:
            for variant in self._row.keys:
                allocations[variant] = self._workers[variant].peak_allocation()
                self._workers[variant].time(self.calibration.calls)  # tracing cooled the caches
        return allocations

    def profile(self, draw: int, seconds: float) -> dict[int, Profile]:
        """Where each variant spends about this long, in the workers that are alive."""
        calibration = self.calibration
        order = self._enter(draw)
        round_length = self._context.pacing.command_block
        blocks_in_round = max(1, int(round_length / calibration.round_time))
        rounds = max(1, int(seconds / calibration.round_time / blocks_in_round))
        profiles = {variant: Profile() for variant in self._row.keys}
        for _ in range(rounds):
            for variant in order:
                calls = blocks_in_round * calibration.calls
                self._workers[variant].add_to_profile(profiles[variant], calls)
        self._leave()
        return profiles

    def describe(self, observations: Sequence[Observation]) -> Description:
        """The row's benchmark, and what the first workers showed."""
        calibration = self.calibration
        warmups = [
            Observation(variant, Block({}, conditions=Conditions(first=seconds), role="warmup"))
            for variant, seconds in self._first_calls.items()
            if seconds is not None
        ]
        metrics = {"wall": METRICS["wall"].metric(), "cpu": METRICS["cpu"].metric(_CPU_CLOCK)}
        if self._measures_allocation:
            metrics["allocation"] = METRICS["allocation"].metric()
        no_cycles = self._context.chain.problem
        if len(calibration.cpus) != 1:
            no_cycles = "the chain speaks for one core, and the kernels were not pinned to one"
        benchmark = replace(
            _benchmark_of(self._row, self._spec, [*warmups, *observations]),
            metrics=metrics,
            mode="kernels",
            takes_turns=calibration.takes_turns,
            cpus=calibration.cpus,
            no_cycles=no_cycles,
            floor=calibration.floor,
            lives=tuple(blocks * calibration.calls for blocks in self._blocks_in_lives()),
            work=self._row.work,
            method=self._method(),
        )
        return Description(benchmark, calibration.notes)

    def _blocks_in_lives(self) -> list[int]:
        """How many blocks a usual worker ran, and the oldest if there was a long life."""
        young = self._young_lives
        if not young:
            return []
        if self._is_local:  # its one process lived through them all
            return [sum(young)]
        if not self._long_lives:
            return [median_low(young)]
        return [median_low(young), max(self._long_lives)]

    def _method(self) -> str | None:
        blocks = f"in long blocks, since {self._objection}" if self._objection else None
        if self.calibration.takes_turns:
            blocks = "its long calls took turns"
        if self._row.tool is None:
            return blocks
        late_costs = "no process had a long life, for want of budget; late costs could be missed"
        if self._long_lives:
            late_costs = "one pair had a long life, to meet late costs"
        return "; ".join(filter(None, [f"in fresh {self._row.tool} processes", blocks, late_costs]))


def _only_computes(trial: Trial) -> bool:
    """Whether a variant works in one thread, and does not sleep."""
    usage = trial.usage
    return usage.cpu <= usage.span and usage.asleep < DEFAULT_MARGIN * usage.span


def _orders_of(variants: Sequence[int], seed: str) -> Iterator[Sequence[int]]:
    for round in draw_rounds(len(variants), random.Random(seed)):
        yield [variants[position] for position in round.order]
