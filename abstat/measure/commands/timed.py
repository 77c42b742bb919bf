"""The executor for commands that abstat times, in turns or in whole runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.sampling import Profile
from abstat.measure.commands import counted, guards
from abstat.measure.commands.profiled import profile_round
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.safety import obstacle_to_turns, reason_for_whole_runs
from abstat.measure.commands.sliced import SlicedRounds
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.commands.warmup import warm_up
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    Description,
    Executor,
    Observation,
    ReadyRow,
    RowSample,
    SampleRequest,
    Started,
    benchmark_of,
)
from abstat.measure.rounds import Round
from abstat.model import caveats
from abstat.model.metrics import METRICS, measurable
from abstat.model.record import Benchmark, Metric
from abstat.model.specs import CommandSpec


class TimedCommands(Executor):
    """A sample is a round. The commands take turns until there is a reason not to.

    The rounds that lead to whole runs are not counted among them, so that the choice of method
    cannot lean on the estimate.
    """

    spec: CommandSpec
    _timer: BlockTimer  # once it has started

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        if spec.higher_is_better:
            raise AbstatError("--higher-is-better is for figures from --extract or --results")
        if spec.margins:
            raise AbstatError(f"{spec.name}: margins is for the rows of results; use max-slowdown")
        self.spec = spec
        self._context = context
        self._runner = Runner(spec, context)
        self._uses_valgrind = counted.needs_valgrind(self._runner)
        self._may_slice = spec.slice is not False and len(spec.variants) > 1
        self._sliced: SlicedRounds | None = None  # while the commands take turns
        self._objection: str | None = None  # to turns

    def start(self, budget: Budget) -> Started:
        """Warm up, and choose the method."""
        was_asked_to_slice = self._may_slice and bool(self.spec.slice)
        # Under --slice, the first control rounds go on with the warming.
        most_runs = 1 if was_asked_to_slice else self._context.pacing.warmup_runs
        warmup = warm_up(self._runner, most_runs)
        self._timer = BlockTimer(self._runner, warmup)
        if self._may_slice:
            self._objection = obstacle_to_turns(self._runner, warmup)
            if not self._objection and not was_asked_to_slice:
                self._objection = reason_for_whole_runs(self._runner, warmup)
            if not self._objection:
                self._sliced = SlicedRounds(self._timer, was_asked_for=was_asked_to_slice)
                self._context.mark_busy()  # the first control rounds warm the core
        untimed = list(warmup.observations)
        if self._uses_valgrind:
            untimed += counted.count_instructions(self._runner, warmup.cpus)
        return Started([ReadyRow(self.spec.name, untimed, warmup.round_time)])

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Run one round."""
        if self._sliced is None:
            return {self.spec.name: RowSample(self._timer.run_whole(request.round))}
        observations = self._sliced.run_round(request.round)
        self._give_up_turns_if(self._sliced.objection)
        return {self.spec.name: RowSample(observations, starts_over=self._sliced is None)}

    def confirm(self, row: str, benchmarks: Sequence[Benchmark]) -> bool:
        """Check the turns against all of the controls."""
        if self._sliced is None:
            return True
        self._give_up_turns_if(guards.disagreement(benchmarks[0], self._context.pacing))
        return self._sliced is not None

    def _give_up_turns_if(self, objection: str | None) -> None:
        if objection:
            self._objection = objection
            self._sliced = None

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Profile a round, by the method that was used to time them."""
        return {self.spec.name: profile_round(self._timer, round, sliced=self._sliced is not None)}

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """The one benchmark, with how it was measured and why."""
        metrics = self._metrics(observations)
        benchmark = replace(
            benchmark_of(self.spec, observations),
            metrics=metrics,
            mode="sliced" if self._sliced else "commands",
            cpus=self._timer.warmup.cpus,
            no_cycles=self._why_no_cycles(metrics),
            floor=self._timer.warmup.floor,
        )
        notes = list(self._timer.notes())
        if self._may_slice and self.spec.slice is None:
            method = "sliced, since the commands cannot interfere and differ little"
            if self._objection:
                method = f"whole runs, since {self._objection}"
            benchmark = replace(benchmark, method=method)
        elif self._objection:
            benchmark = replace(benchmark, unsliced=self._objection)
            caller = self._context.settings.caller
            notes.append(caveats.UNSLICED.caveat(row, caller=caller, reason=self._objection))
        return Description([benchmark], notes)

    def _metrics(self, observations: Sequence[Observation]) -> dict[str, Metric]:
        """Those that every measured block has."""
        names = set(measurable("commands"))
        for observation in observations:
            if observation.block.role == "measured":
                names &= observation.block.readings.keys()
        metrics = {name: METRICS[name].metric() for name in METRICS if name in names}
        if self._sliced:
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
