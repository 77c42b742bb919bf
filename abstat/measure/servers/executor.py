"""The executor for servers. A variant's command is the load, and the server is what is measured."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from abstat.analysis.cross_check import WHOLE_RUNS
from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint, Footprints
from abstat.machine.sampling import Profile, add_log
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.commands.turns import may_slice
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget, Executor, ReadyRow, RowSample, SampleRequest
from abstat.measure.failures import RunFailed
from abstat.measure.lives import ShortLives, life_length, long_life_length
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation, benchmark_of
from abstat.measure.rounds import Round, untimed_round
from abstat.measure.servers import readings, trial
from abstat.measure.servers.bursts import Loads
from abstat.measure.servers.doubts import Doubts
from abstat.measure.servers.life import ServerLife, Tally
from abstat.measure.servers.running import RunningServers
from abstat.model.metrics import OF_A_SERVER
from abstat.model.record import Metric
from abstat.model.specs import CommandSpec


class LoadsInTurns(Method):
    """Counting the servers' CPU time while their loads take turns. The fall-back is whole loads."""

    counterpart = WHOLE_RUNS  # none is ever due, since every life has whole bursts too


class Servers(Executor):
    """A sample is a life: a new server for each variant, which is warmed and then loaded."""

    spec: CommandSpec

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._runner = CommandRunner(spec, context)
        self._loads = Loads(self._runner)
        self._doubts = Doubts(spec, context)
        self._turns = LoadsInTurns()
        self._short_lives = ShortLives(context.pacing)
        self._cpus: Sequence[int] = ()
        self._warming_bursts = 1
        self._burst_time = 0.0  # seconds for one burst on each warm server
        self._usual_seconds = 0.0  # of measured load in a life
        self._long_seconds = 0.0
        self._metrics: dict[str, Metric] = {}

    @property
    def _takes_turns(self) -> bool:
        return may_slice(self.spec) and not self._turns.objection

    def methods(self, row: str) -> Sequence[Method]:
        methods: list[Method] = [self._turns] if self._takes_turns else []
        worthwhile = self._context.pacing.long_life_worth * max(
            self._usual_seconds, self._burst_time
        )
        can_lengthen = len(self.spec.variants) > 1 and not self.spec.runs_per_block
        if can_lengthen and self._long_seconds >= worthwhile and not self._short_lives.objection:
            methods.append(self._short_lives)
        return methods

    @contextlib.contextmanager
    def _living(self, round: Round, *, is_sampled: bool = False) -> Iterator[ServerLife]:
        if not self._context.hooks.enter_all(self.spec.variants, self.spec.shell):
            raise AbstatError(
                f"{self.spec.name}: the servers run side by side, and their set-ups may spoil "
                "each other. Move that work to the start of the command that serves"
            )
        with RunningServers(self._runner) as servers:
            servers.start(round, self._cpus, is_sampled=is_sampled)
            yield ServerLife(servers, self._loads, round, self._cpus, self._doubts.restless)

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        """Give the servers one life on all the cores, to see how they warm and what they need."""
        try:
            life_time = self._try_out(budget)
        except RunFailed as failure:
            if not self._takes_turns:
                raise
            self._turns.fall_back(f"beside the others, {failure.summary}")
            life_time = self._try_out(budget)
        return [ReadyRow(self.spec.name, sample_time=life_time, size=self.spec.size)]

    def _try_out(self, budget: Budget) -> float:
        """Plan the lives to come, and give the seconds that one should take."""
        context = self._context
        pacing = context.pacing
        seconds = budget.seconds and budget.seconds * self.spec.size
        began = context.machine.now()
        with self._living(untimed_round(len(self.spec.variants))) as life:
            starting_time = context.machine.now() - began
            trials = trial.try_servers(life, context, seconds, in_turns=self._takes_turns)
            warming_time = context.machine.now() - began - starting_time
            self._burst_time = trials[0].cost
            whole = life.load(self._bursts_in(pacing.warming_window), in_turns=False)
            idle_rates = trial.idle_rates(life, self._runner)
        for variant, tally in whole.items():
            trial.check_reached(self._runner, variant, tally, idle_rates[variant])
        if self.spec.same_output:
            trial.check_same_output(self._runner, whole)
        is_counted = readings.are_counted(list(whole.values()))
        self._metrics = readings.metrics_of(whole[0], is_counted=is_counted)
        self._check_metrics()
        self._doubts.note_trial(trials, warming_time, whole, is_counted=is_counted)
        self._cpus = self._doubts.cpus

        settling = max(each.settling_runs for each in trials.values())
        self._warming_bursts = max(1, math.ceil(pacing.spare_warming * settling))
        if self.spec.warmup is not None:
            self._warming_bursts = self.spec.warmup
        overhead = starting_time + self._warming_bursts * self._burst_time
        self._usual_seconds = life_length(pacing.shortest_server_life, overhead, seconds, pacing)
        self._long_seconds = long_life_length(len(self.spec.variants), seconds, pacing)
        return overhead + sum(self._bursts_for(self._usual_seconds)) * self._burst_time

    def _bursts_in(self, seconds: float) -> int:
        return max(1, round(seconds / self._burst_time))

    def _bursts_for(self, seconds: float) -> tuple[int, int]:
        """The bursts that give the servers' CPU time, and the whole ones, in a life's load."""
        if self.spec.runs_per_block:
            return self.spec.runs_per_block, self.spec.runs_per_block
        in_whole = self._context.pacing.whole_bursts_share * seconds
        return self._bursts_in(seconds - in_whole), self._bursts_in(in_whole)

    def _asked_for(self) -> set[str]:
        """The metrics that the user has named, to be judged."""
        names = {*self._context.judged_metrics(self.spec), *self.spec.metric_margin}
        return names | self._context.settings.metric_margin.keys()

    def _check_metrics(self) -> None:
        """Refuse a metric that the load lacks, before any time is spent on it."""
        needed = self._asked_for()
        if self.spec.named:  # another benchmark of the suite may have it
            needed -= self._context.settings.metric_margin.keys() - self.spec.metric_margin.keys()
        if missing := needed - self._metrics.keys() - OF_A_SERVER.keys():
            known = ", ".join(self._metrics)
            raise AbstatError(
                f"{min(missing)} is not among the servers' metrics, which are {known}. "
                "wrk gives its quantiles only with --latency"
            )

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        is_plain = request.plain.get(self.spec.name) == "old"
        is_long = is_plain or self._short_lives.objection
        with self._living(request.round) as life:
            life.load(self._warming_bursts, in_turns=self._takes_turns)
            start = self._context.elapsed()
            costed, whole = self._measure(
                life, self._long_seconds if is_long else self._usual_seconds
            )
        readings.are_counted([*costed.values(), *whole.values()])
        number = request.round.index
        observations = []
        for variant in whole:
            self._doubts.note_life(variant, [costed[variant], whole[variant]])
            block = readings.block_of(costed[variant], whole[variant], number, start)
            observations.append(
                Observation(variant, block).with_role("old" if is_plain else "measured")
            )
            if self._takes_turns and not is_plain:
                control = readings.control_of(whole[variant], number, start)
                observations.append(Observation(variant, control))
        return {self.spec.name: RowSample(observations)}

    def _measure(
        self, life: ServerLife, seconds: float
    ) -> tuple[Mapping[int, Tally], Mapping[int, Tally]]:
        """The tallies that give the servers' CPU time, and those that give the other figures."""
        costed_bursts, whole_bursts = self._bursts_for(seconds)
        if self._takes_turns:
            costed = life.load(costed_bursts, in_turns=True)
            return costed, life.load(whole_bursts, in_turns=False)
        whole = life.load(self.spec.runs_per_block or costed_bursts + whole_bursts, in_turns=False)
        return whole, whole

    def trace(self) -> Mapping[str, Footprints]:
        """The programs and libraries that each server has loaded, after one burst."""
        with self._living(untimed_round(len(self.spec.variants))) as life:
            files = [life.servers[variant].files() for variant in life.load(1, in_turns=False)]
        return {self.spec.name: [Footprint(read=own, uses_sockets=True) for own in files]}

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Sample the servers in a life of their own, once they are warm."""
        profiles = {}
        with self._living(round, is_sampled=True) as life:
            life.load(self._warming_bursts, in_turns=self._takes_turns)
            logs = {variant: life.servers.sample_log(variant) for variant in round.order}
            lines_before = {variant: log.read_bytes().count(b"\n") for variant, log in logs.items()}
            _, bursts = self._bursts_for(self._usual_seconds)
            tallies = life.load(bursts, in_turns=self._takes_turns)
            for variant, tally in tallies.items():
                lines = logs[variant].read_bytes().splitlines(keepends=True)
                profile = Profile(cpu=tally.cpu, runs=max(1, int(tally.requests)))
                add_log(
                    profile,
                    b"".join(lines[lines_before[variant] :]),
                    life.servers.programs[variant],
                )
                profile.waiting = 0.0  # for the next request
                profiles[variant] = profile
        return {self.spec.name: profiles}

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """The one benchmark, with the figures that all its lives have."""
        measured = [seen.block for seen in observations if seen.block.role == "measured"]
        metrics = {}
        for name, metric in self._metrics.items():
            values = [block.readings.get(name) for block in measured]
            is_below_step = metric.step and (0.0,) in values and name not in self._asked_for()
            if None not in values and not is_below_step:
                metrics[name] = metric
        benchmark = replace(
            benchmark_of(self.spec, observations),
            metrics=metrics,
            mode="servers",
            takes_turns=self._takes_turns,
            cpus=tuple(self._cpus),
            method=self._method(),
        )
        return Description(benchmark, self._doubts.notes())

    def _method(self) -> str:
        method = "the loads ran whole"
        if self._takes_turns:
            method = "the loads took turns for server CPU, and ran whole for the other figures"
        elif self._turns.objection:
            method += f", since {self._turns.objection}"
        if self._short_lives.objection:
            method += f"; long lives, since {self._short_lives.objection}"
        return method
