"""The executor for servers. A variant's command is the load, and the server is what is measured."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from abstat.analysis import witness
from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint, Footprints
from abstat.machine.sampling import Profile, add_log
from abstat.measure.commands.method import may_slice
from abstat.measure.commands.runner import Runner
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
from abstat.measure.failures import RunFailed
from abstat.measure.rounds import Round
from abstat.measure.servers import readings, trial
from abstat.measure.servers.bursts import Loads
from abstat.measure.servers.doubts import Doubts
from abstat.measure.servers.life import Life, Tally
from abstat.measure.servers.running import RunningServers
from abstat.model.metrics import OF_A_SERVER
from abstat.model.record import Metric
from abstat.model.specs import CommandSpec


class Servers(Executor):
    """A sample is a life: a new server for each variant, which is warmed and then loaded."""

    spec: CommandSpec

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._runner = Runner(spec, context)
        self._loads = Loads(self._runner)
        self._doubts = Doubts(spec, context)
        self._takes_turns = may_slice(spec)
        self._objection: str | None = None  # to turns
        self._cpus: Sequence[int] = ()
        self._warming_bursts = 1
        self._costed_bursts = 1
        self._whole_bursts = 1
        self._metrics: dict[str, Metric] = {}
        self._observations: list[Observation] = []  # of the lives in turns

    @contextlib.contextmanager
    def _living(self, round: Round, *, is_sampled: bool = False) -> Iterator[Life]:
        self._enter_setups()
        with RunningServers(self._runner) as servers:
            servers.start(round, self._cpus, is_sampled=is_sampled)
            yield Life(servers, self._loads, round, self._cpus, self._doubts.restless)

    def _enter_setups(self) -> None:
        hooks = self._context.hooks
        for variant in self.spec.variants:
            hooks.enter(variant, self.spec.shell)
        if not hooks.can_coexist(self.spec.variants):
            raise AbstatError(
                f"{self.spec.name}: the servers run side by side, and their set-ups may spoil "
                "each other. Move that work to the start of the command that serves"
            )

    def _first_round(self) -> Round:
        return Round(0, tuple(range(len(self.spec.variants))), 0)

    def start(self, budget: Budget) -> Started:
        """Give the servers one life on all the cores, to see how they warm and what they need."""
        try:
            life_time = self._try_out(budget)
        except RunFailed as failure:
            if not self._takes_turns:
                raise
            self._give_up_turns(f"beside the others, {failure.summary}")
            life_time = self._try_out(budget)
        return Started([ReadyRow(self.spec.name, sample_time=life_time, size=self.spec.size)])

    def _try_out(self, budget: Budget) -> float:
        """Plan the lives to come, and give the seconds that one should take."""
        context = self._context
        pacing = context.pacing
        if budget.seconds is not None:
            budget = budget._replace(seconds=budget.seconds * self.spec.size)
        began = context.machine.now()
        with self._living(self._first_round()) as life:
            starting_time = context.machine.now() - began
            warming = trial.find_warming(life, self._runner, budget, in_turns=self._takes_turns)
            whole = life.load(_bursts_in(pacing.warming_window, warming), in_turns=False)
            idle_rates = trial.idle_rates(life, self._runner)
        for variant, tally in whole.items():
            trial.check_reached(self._runner, variant, tally, idle_rates[variant])
        if self.spec.same_output:
            trial.check_same_output(self._runner, whole)
        is_counted = readings.are_counted(list(whole.values()))
        self._metrics = readings.metrics_of(whole[0], is_counted=is_counted)
        self._check_metrics()
        self._doubts.note_trial(warming, whole, is_counted=is_counted)
        self._cpus = self._doubts.cpus

        self._warming_bursts = warming.bursts if self.spec.warmup is None else self.spec.warmup
        overhead = starting_time + self._warming_bursts * warming.burst_time
        seconds = max(pacing.shortest_server_life, pacing.server_life_per_overhead * overhead)
        if budget.seconds is not None:
            seconds = min(seconds, budget.seconds / pacing.fewest_samples - overhead)
        in_whole = pacing.whole_bursts_share * seconds
        self._whole_bursts = self.spec.runs_per_block or _bursts_in(in_whole, warming)
        self._costed_bursts = self.spec.runs_per_block or _bursts_in(seconds - in_whole, warming)
        return overhead + (self._costed_bursts + self._whole_bursts) * warming.burst_time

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

    def _give_up_turns(self, objection: str) -> None:
        self._takes_turns = False
        self._objection = objection

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Give the servers one life."""
        took_turns = self._takes_turns
        with self._living(request.round) as life:
            life.load(self._warming_bursts, in_turns=took_turns)
            start = self._context.elapsed()
            costed, whole = self._measure(life)
        readings.are_counted([*costed.values(), *whole.values()])
        number = request.round.index
        observations = []
        for variant in whole:
            self._doubts.note_life(variant, [costed[variant], whole[variant]])
            block = readings.block_of(costed[variant], whole[variant], number, start)
            observations.append(Observation(variant, block))
            if took_turns and request.counts:
                control = readings.control_of(whole[variant], number, start)
                observations.append(Observation(variant, control))
        if took_turns and request.counts:
            self._consult_witness(observations)
        starts_over = took_turns != self._takes_turns
        return {self.spec.name: RowSample(observations, starts_over=starts_over)}

    def _measure(self, life: Life) -> tuple[Mapping[int, Tally], Mapping[int, Tally]]:
        """The tallies that give the servers' CPU time, and those that give the other figures."""
        if self._takes_turns:
            costed = life.load(self._costed_bursts, in_turns=True)
            return costed, life.load(self._whole_bursts, in_turns=False)
        bursts = self.spec.runs_per_block or self._costed_bursts + self._whole_bursts
        whole = life.load(bursts, in_turns=False)
        return whole, whole

    def _consult_witness(self, observations: Sequence[Observation]) -> None:
        self._observations += observations
        (benchmark,) = self.describe(self.spec.name, self._observations).benchmarks
        tail = self._context.pacing.objection_tail
        if testimony := witness.testimony(benchmark, "control", tail):
            self._give_up_turns(testimony)

    def trace(self) -> Mapping[str, Footprints]:
        """The programs and libraries that each server has loaded, after one burst."""
        with self._living(self._first_round()) as life:
            files = [life.servers[variant].files() for variant in life.load(1, in_turns=False)]
        return {self.spec.name: [Footprint(read=own, uses_sockets=True) for own in files]}

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Sample the servers in a life of their own, once they are warm."""
        profiles = {}
        with self._living(round, is_sampled=True) as life:
            life.load(self._warming_bursts, in_turns=self._takes_turns)
            logs = {variant: life.servers.sample_log(variant) for variant in round.order}
            lines_before = {variant: log.read_bytes().count(b"\n") for variant, log in logs.items()}
            tallies = life.load(self._whole_bursts, in_turns=self._takes_turns)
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
            cpus=tuple(self._cpus),
            method=self._method(),
        )
        return Description([benchmark], self._doubts.notes())

    def _method(self) -> str:
        if self._takes_turns:
            return "the loads took turns for server CPU, and ran whole for the other figures"
        if self._objection:
            return f"the loads ran whole, since {self._objection}"
        return "the loads ran whole"


def _bursts_in(seconds: float, warming: trial.Warming) -> int:
    return max(1, round(seconds / warming.burst_time))
