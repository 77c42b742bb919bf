"""The executor for commands that abstat times, in turns or in whole runs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.machine.sampling import Profile
from abstat.measure.commands import counted
from abstat.measure.commands.cold import run_cold
from abstat.measure.commands.failing_loads import failing_loads
from abstat.measure.commands.failures_within import FailuresWithin
from abstat.measure.commands.profiled import profile_round
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.commands.turns import Turns, choose_turns, may_slice
from abstat.measure.commands.warmup import warm_up
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    ColdRequest,
    ColdRuns,
    Executor,
    ReadyRow,
    RowSample,
    SampleRequest,
)
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation, benchmark_of
from abstat.measure.rounds import Round
from abstat.model.metrics import METRICS, measurable
from abstat.model.record import Caveat, Metric
from abstat.model.specs import CommandSpec


class TimedCommands(Executor):
    """A sample is a round."""

    spec: CommandSpec
    # Once it has started.
    _timer: BlockTimer
    _turns: Turns
    _notes: list[Caveat]

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        if spec.higher_is_better:
            raise AbstatError("--higher-is-better is for figures from --extract or --results")
        self.spec = spec
        self._context = context
        self._runner = CommandRunner(spec, context)
        self._failures_within = FailuresWithin(self._runner)
        self._uses_valgrind = counted.needs_valgrind(self._runner)

    @property
    def _is_gated(self) -> bool:
        return self.spec.max_slowdown is not None or self._context.settings.margin is not None

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        most_runs = self._context.pacing.warmup_runs
        if self.spec.slice and may_slice(self.spec):
            most_runs = 1  # the first control rounds go on with the warming
        warmup = warm_up(self._runner, most_runs)
        self._notes = failing_loads(self._runner)
        if self._is_gated and not budget.is_screen:
            from abstat.measure.commands.set_time import set_time_caveats  # loads every reader

            self._notes += set_time_caveats(self._runner, warmup)
        self._timer = BlockTimer(self._runner, warmup)
        self._turns = choose_turns(self._timer)
        untimed = list(warmup.observations)
        if self._uses_valgrind:
            untimed += counted.count_instructions(self._runner, warmup.cpus)
        return [ReadyRow(self.spec.name, untimed, warmup.round_time)]

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        return {self.spec.name: self._turns.run_round(request.round, request.plain.values())}

    def methods(self, row: str) -> Sequence[Method]:
        return self._turns.methods

    def doubts_about_gain(self, row: str, variant: int) -> Sequence[Caveat]:
        return self._failures_within.caveats(row, variant)

    def run_cold(self, request: ColdRequest) -> ColdRuns:
        if self._context.settings.min_speedup is None:  # nothing else heeds what the run shows
            return {}
        runs = run_cold(self._runner, request.round, keeps_output=bool(request.answered))
        return {self.spec.name: runs}

    def trace(self) -> Mapping[str, Footprints]:
        return {self.spec.name: self._runner.watch_each()}

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Profile a round, by the method that was used to time them."""
        return {self.spec.name: profile_round(self._timer, round, sliced=self._turns.is_in_force)}

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        metrics = self._metrics(observations)
        benchmark = replace(
            benchmark_of(self.spec, observations),
            metrics=metrics,
            mode="commands",
            cpus=self._timer.warmup.cpus,
            no_cycles=self._why_no_cycles(metrics),
            floor=self._timer.warmup.floor,
        )
        notes = [*self._turns.notes(row), *self._notes]
        return Description(self._turns.described(benchmark), notes)

    def _metrics(self, observations: Sequence[Observation]) -> dict[str, Metric]:
        """The metrics that every measured block has."""
        names = set(measurable("commands"))
        for observation in observations:
            if observation.block.role == "measured":
                names &= observation.block.readings.keys()
        metrics = {name: METRICS[name].metric() for name in METRICS if name in names}
        if self._turns.is_in_force:
            metrics["wall"] = METRICS["wall"].metric("sum of its turns")
        if self._uses_valgrind:
            metrics[counted.METRIC] = METRICS[counted.METRIC].metric(counted.SOURCE)
        return metrics

    def _why_no_cycles(self, metrics: Collection[str]) -> str | None:
        if "cycles" in metrics:
            return None
        if self._timer.warmup.core is None:
            counters = "count user mode only" if "cycles_user" in metrics else "did not open"
            return f"the chain speaks for one core, and hardware counters {counters}"
        return self._context.chain.problem
