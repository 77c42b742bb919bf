"""The executor for programs that measure themselves: it records what they report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from abstat.analysis import witness
from abstat.analysis.samples import reading, sample_of, series_of
from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.measure.commands import guards
from abstat.measure.commands.method import Method
from abstat.measure.commands.proof import can_have_clock, doubt_about_clock
from abstat.measure.commands.reporting import ReportedRun, ReportingTimer
from abstat.measure.commands.results import ResultSource, UsersResults
from abstat.measure.commands.runner import Runner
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
    margin_of_row,
)
from abstat.measure.rounds import Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Caveat, Metric, Role
from abstat.model.specs import CommandSpec


@dataclass
class _Reported:
    """What is known of one benchmark that the program reports."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    workloads: dict[int, str | None] = field(default_factory=dict)  # by variant

    def add_metrics(self, metrics: Mapping[str, Metric], benchmark: str) -> None:
        """Note one run's metrics, whose units must be those of the earlier runs."""
        for name, metric in metrics.items():
            earlier = self.metrics.get(name, metric)
            if earlier.unit != metric.unit:
                raise AbstatError(
                    f"{benchmark}: {name} is given both in {earlier.unit!r} and in "
                    f"{metric.unit!r}, which abstat cannot convert. Print it in one unit."
                )
        self.metrics |= metrics


class ReportedCommands(Executor):
    """A sample is a round. One run reports all its benchmarks, so together they are one row."""

    spec: CommandSpec
    # Once it has started.
    _timer: ReportingTimer
    _method: Method

    def __init__(
        self, spec: CommandSpec, context: RunContext, source: ResultSource | None = None
    ) -> None:
        if spec.margins and spec.variants[0].results is None:
            raise AbstatError(f"{spec.name}: margins is for the rows of results; use max-slowdown")
        self.spec = spec
        self._pacing = context.pacing
        self._source = source or UsersResults(spec, context)
        self.runner = Runner(spec, context, self._source.adapt)
        self._reported: dict[str, _Reported] = defaultdict(_Reported)  # by the program's name
        self._notes: dict[Caveat, None] = {}
        self._in_turns: list[Observation] = []  # the figures of sliced rounds, and of controls
        self._sliced_rounds = 0
        self._wants_controls = False
        self._next_review = self._pacing.first_review  # in sliced rounds

    @property
    def cpus(self) -> tuple[int, ...]:
        """Where its runs are pinned, once it has started."""
        return self._timer.warmup.cpus

    @property
    def takes_turns(self) -> bool:
        """Whether its rounds are sliced, once it has started."""
        return self._method.takes_turns

    def start(self, budget: Budget) -> Started:
        """Warm up, and see whether the figures can take turns. None of these runs is kept."""
        warmup = warm_up(self.runner, most_runs=1, has_serial_work=self._source.has_serial_work)
        timer = ReportingTimer(self.runner, warmup, self._source)
        self._timer = timer
        self._method = Method(timer)
        if self._method.takes_turns:
            self._method.give_up_turns_if(doubt_about_clock(timer))
        if self._method.takes_turns:
            timer.is_clock_proven = True
            timer.clock_use = "always"
            self.runner.context.mark_busy()  # the first control rounds warm the core
        elif warmup.core is not None and warmup.observations and can_have_clock(timer):
            timer.clock_use = "always"  # other work is then taken out of whatever reads it
        sample_time = timer.warmup.round_time
        return Started([ReadyRow(self.spec.name, sample_time=sample_time)])

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Run one round, and read what each run reports."""
        took_turns = self._method.takes_turns
        processes = self._method.run_round(request.round, self._wants_controls)
        runs = self._timer.collect()
        observations: list[Observation] = []
        if processes:
            observations = self._observe_round(runs, processes[0].block.role)
            if not observations:
                return {}
        if self._method.takes_turns:
            self._review_now_and_then(observations)
        starts_over = took_turns != self._method.takes_turns
        return {self.spec.name: RowSample(observations, starts_over=starts_over)}

    def run_aside(self, round: Round) -> list[Observation]:
        """The figures of a round that is not a sample."""
        self._method.run_aside(round)
        return self._observe_round(self._timer.collect(), "abandoned")

    def _review_now_and_then(self, observations: Sequence[Observation]) -> None:
        self._in_turns += observations
        if observations[0].block.role == "measured":
            self._sliced_rounds += 1
        is_review_due = self._sliced_rounds == self._next_review
        if is_review_due:
            self._next_review *= 2
        if is_review_due or self._wants_controls:
            self._review_figures(may_wait=True)

    def _review_figures(self, may_wait: bool) -> None:
        """`may_wait` leaves the witness's doubts to be settled by more controls."""
        self._wants_controls = False
        for benchmark in self._benchmarks(self._in_turns):
            if not benchmark.metrics:
                continue
            if may_wait and witness.wants_more(benchmark, "control"):
                self._wants_controls = True
            else:
                tail = self._pacing.objection_tail
                self._method.give_up_turns_if(witness.testimony(benchmark, "control", tail))
            self._method.give_up_turns_if(guards.disagreement_in_figures(benchmark, self._pacing))

    def confirm(self, row: str) -> bool:
        """Check the turns against all of the controls, in CPU time and in the figures."""
        if not self._method.takes_turns:
            return True
        self._method.review()
        self._review_figures(may_wait=False)
        return self._method.takes_turns

    def trace(self) -> Mapping[str, Footprints]:
        """Trace a run of each command."""
        return {self.spec.name: self.runner.watch_each()}

    def _observe_round(
        self, runs: Mapping[int, Sequence[ReportedRun]], role: Role
    ) -> list[Observation]:
        records = [run.record for own_runs in runs.values() for run in own_runs]
        for record in records:
            self._notes |= dict.fromkeys(record.notes)
        # Names are settled over all the runs together, so that they mean the same on every side.
        named = iter(self._source.by_name(records))
        observations = []
        for variant, own_runs in runs.items():
            processes = [replace(run.process, role=role) for run in own_runs]
            observations += self._observe(variant, processes, [next(named) for _ in own_runs])
        return observations

    def _full_name(self, own_name: str) -> str:
        if own_name and self.spec.named:
            return f"{self.spec.name}/{own_name}"
        return own_name or self.spec.name

    def _observe(
        self, variant: int, processes: Sequence[Block], runs: Sequence[Mapping[str, Benchmark]]
    ) -> list[Observation]:
        """A block for each benchmark, whose readings hold each run's mean."""
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            for own_name in filter(self.spec.wants, run):
                benchmark = run[own_name]
                (printed,) = benchmark.variants
                self._reported[own_name].add_metrics(benchmark.metrics, self._full_name(own_name))
                self._reported[own_name].workloads[variant] = printed.workload
                for metric in benchmark.metrics:
                    series = series_of(printed.measured, reading(metric))
                    if sample := sample_of(printed, series, metric):
                        values[own_name][metric].append(sample.mean)
        if self.spec.extract and values and "wall" not in values[""]:
            self._reported[""].metrics["wall"] = replace(METRICS["wall"].metric(), incidental=True)
            values[""]["wall"] = [process.readings["wall"][0] for process in processes]
        together = _as_one(processes)
        observations = []
        for own_name, by_metric in values.items():
            readings = {metric: tuple(means) for metric, means in by_metric.items()}
            block = replace(together, readings=readings)
            observations.append(Observation(variant, block, self._full_name(own_name)))
        return observations

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """A benchmark for each name that the program reported."""
        benchmarks = list(map(self._method.described, self._benchmarks(observations)))
        return Description(benchmarks, [*self._notes, *self._notes_on_runs(row, benchmarks)])

    def _notes_on_runs(self, row: str, benchmarks: Sequence[Benchmark]) -> list[Caveat]:
        """What holds of the runs holds of every benchmark that they reported."""
        notes = []
        for note in self._method.notes(row):
            notes += [replace(note, benchmark=benchmark.name) for benchmark in benchmarks]
        return notes

    def _benchmarks(self, observations: Sequence[Observation]) -> list[Benchmark]:
        by_benchmark: dict[str, list[Observation]] = defaultdict(list)
        for observation in observations:
            by_benchmark[observation.benchmark].append(observation)
        benchmarks = []
        for own_name, reported in self._reported.items():
            name = self._full_name(own_name)
            benchmark = benchmark_of(self.spec, by_benchmark[name])
            variants = tuple(
                replace(variant, workload=reported.workloads.get(index))
                for index, variant in enumerate(benchmark.variants)
            )
            benchmark = replace(
                benchmark,
                name=name,
                named=benchmark.named or bool(own_name),
                variants=variants,
                metrics=dict(reported.metrics),
                mode="results",
                cpus=self.cpus,
                margin=margin_of_row(own_name, self.spec.margins, benchmark.margin),
            )
            benchmarks.append(benchmark)
        return benchmarks


def _as_one(processes: Sequence[Block]) -> Block:
    """A block with no readings, and the conditions that these runs met together."""
    met = [process.conditions for process in processes]
    conditions = replace(
        met[-1],
        span=sum(each.span for each in met),
        lost=sum(each.lost for each in met),
        excluded=sum(each.excluded for each in met),
        orphans=sum(each.orphans for each in met),
        crowded=fmean(each.crowded for each in met),
    )
    return replace(processes[0], readings={}, runs=len(processes), conditions=conditions)
