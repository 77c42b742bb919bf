"""The executor for programs that measure themselves: it records what they report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from abstat.analysis.samples import reading, sample_of, series_of
from abstat.errors import AbstatError
from abstat.formats.printed import by_name
from abstat.measure.commands.results import expect_results
from abstat.measure.commands.runner import Runner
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
    margin_of_row,
)
from abstat.measure.rounds import Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Caveat, Metric, Record
from abstat.model.specs import CommandSpec


@dataclass
class _Reported:
    """What is known of one benchmark that the program reports."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    workloads: dict[int, str | None] = field(default_factory=dict)  # by variant


class ReportedCommands(Executor):
    """A sample is a round. One run reports all its benchmarks, so together they are one row."""

    spec: CommandSpec
    _timer: BlockTimer  # once it has started

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        if spec.slice:
            raise AbstatError(
                "--slice cannot go with --results or --extract: the program's own clock "
                "would count the others' turns"
            )
        if spec.margins and spec.variants[0].results is None:
            raise AbstatError(f"{spec.name}: margins is for the rows of results; use max-slowdown")
        self.spec = spec
        self._runner = Runner(spec, context)
        self._reported: dict[str, _Reported] = defaultdict(_Reported)  # by the program's name
        self._notes: dict[Caveat, None] = {}

    def start(self, budget: Budget) -> Started:
        """Warm up. Those runs' times are not what this benchmark is about, and are not kept."""
        warmup = warm_up(self._runner, most_runs=1)
        self._timer = BlockTimer(self._runner, warmup)
        return Started([ReadyRow(self.spec.name, sample_time=warmup.round_time)])

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Run one round, and read what each run reports."""
        processes: dict[int, list[Block]] = defaultdict(list)
        records: dict[int, list[Record]] = defaultdict(list)
        for variant in request.round.order:
            for _ in range(self.spec.runs_per_block or 1):
                process, record = self._run_and_read(variant, request.round)
                processes[variant].append(process)
                records[variant].append(record)
        variants = sorted(records)
        # Names are settled over all the runs together, so that they mean the same on every side.
        named = iter(by_name([record for variant in variants for record in records[variant]]))
        observations = []
        for variant in variants:
            runs = [next(named) for _ in records[variant]]
            observations += self._observe(variant, processes[variant], runs)
        if not observations:
            return {}
        return {self.spec.name: RowSample(observations)}

    def _run_and_read(self, variant: int, round: Round) -> tuple[Block, Record]:
        job = self._timer.job(variant, round)
        results = expect_results(self.spec, variant, job, self._runner.folders[variant])
        (observation,) = self._timer.run({variant: results.job}, round, runs=1)
        record = results.read()
        self._notes |= dict.fromkeys(record.notes)
        return observation.block, record

    def _full_name(self, own_name: str) -> str:
        if own_name and self.spec.named:
            return f"{self.spec.name}/{own_name}"
        return own_name or self.spec.name

    def _is_wanted(self, own_name: str) -> bool:
        pattern = self.spec.rows
        return not pattern or any(map(pattern.search, (own_name, self._full_name(own_name))))

    def _observe(
        self, variant: int, processes: Sequence[Block], runs: Sequence[Mapping[str, Benchmark]]
    ) -> list[Observation]:
        """A block for each benchmark, whose readings hold each run's mean."""
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            for own_name in filter(self._is_wanted, run):
                benchmark = run[own_name]
                (printed,) = benchmark.variants
                self._reported[own_name].metrics |= benchmark.metrics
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
                cpus=self._timer.warmup.cpus,
                margin=margin_of_row(own_name, self.spec.margins, benchmark.margin),
            )
            benchmarks.append(benchmark)
        return Description(benchmarks, [*self._notes, *self._timer.notes()])


def _as_one(processes: Sequence[Block]) -> Block:
    """A block with no readings, and the conditions that these runs met together."""
    met = [process.conditions for process in processes]
    conditions = replace(
        met[-1],
        span=sum(each.span for each in met),
        lost=sum(each.lost for each in met),
        orphans=sum(each.orphans for each in met),
        crowded=fmean(each.crowded for each in met),
    )
    return replace(processes[0], readings={}, runs=len(processes), conditions=conditions)
