"""Rounds of a program that times itself. Each run gives figures for one or more rows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from abstat.analysis.samples import reported_means
from abstat.errors import AbstatError
from abstat.measure.commands.clock_proof import can_have_clock, doubt_about_clock
from abstat.measure.commands.reporting import ReportingTimer
from abstat.measure.commands.results import ResultSource
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.turns import Turns, choose_turns
from abstat.measure.commands.warmup import warm_up
from abstat.measure.executor import RowSample
from abstat.measure.observations import Description, Observation, benchmark_of, margin_of_row
from abstat.measure.rounds import Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Caveat, Metric, Role
from abstat.model.specs import CommandSpec
from abstat.tools.harness import Work


@dataclass
class _Reported:
    """What is known of one benchmark that the program reports."""

    own_name: str  # as the program gives it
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


def start_self_timed(runner: Runner, source: ResultSource) -> "SelfTimedRounds":
    """Give the program its trial, and see whether its figures can take turns."""
    warmup = warm_up(runner, most_runs=1)
    timer = ReportingTimer(runner, warmup, source)
    turns = choose_turns(timer)
    if turns.is_in_force:
        turns.objection = doubt_about_clock(timer)
    if turns.is_in_force:
        timer.is_clock_proven = True
        timer.clock_use = "always"
    elif warmup.core is not None and warmup.observations and can_have_clock(timer):
        timer.clock_use = "always"  # other work is then taken out of whatever reads the clock
    return SelfTimedRounds(timer, turns, source)


class SelfTimedRounds:
    """Runs a program's rounds, and turns what the runs report into each row's blocks."""

    def __init__(self, timer: ReportingTimer, turns: Turns, source: ResultSource) -> None:
        self.turns = turns
        self.warmup = timer.warmup
        self._timer = timer
        self._source = source
        self._spec = timer.runner.spec
        self._reported: dict[str, _Reported] = {}  # by row
        self._notes: dict[Caveat, None] = {}

    def run(
        self, round: Round, plain: Collection[Role], work: Work | None = None
    ) -> dict[str, RowSample]:
        """Run one round, and give the sample of each row that the runs reported."""
        self._timer.collect()  # the runs of a round that failed
        sample = self.turns.run_round(round, plain, work)
        runs = self._timer.collect()
        if sample.objection:
            return dict.fromkeys([self._timer.runner.name, *self._reported], sample)
        role = sample.observations[0].block.role
        records = [run.record for own_runs in runs.values() for run in own_runs]
        for record in records:
            self._notes |= dict.fromkeys(record.notes)
        # Names are settled over all the runs together, so that they mean the same on every side.
        named = iter(self._source.by_name(records))
        by_row = defaultdict(list)
        for variant, own_runs in runs.items():
            processes = [replace(run.process, role=role) for run in own_runs]
            blocks = self._blocks_of(variant, processes, [next(named) for _ in own_runs])
            for row, block in blocks.items():
                by_row[row].append(Observation(variant, block))
        return {row: RowSample(observations) for row, observations in by_row.items()}

    def _row_name(self, own_name: str) -> str:
        if own_name and self._spec.named:
            return f"{self._spec.name}/{own_name}"
        return own_name or self._spec.name

    def _blocks_of(
        self, variant: int, processes: Sequence[Block], runs: Sequence[Mapping[str, Benchmark]]
    ) -> dict[str, Block]:
        """A block for each row, whose readings hold each run's mean."""
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            for own_name, benchmark in run.items():
                row = self._row_name(own_name)
                reported = self._reported.setdefault(row, _Reported(own_name))
                reported.add_metrics(benchmark.metrics, row)
                reported.workloads[variant] = benchmark.variants[0].workload
                for metric, mean in reported_means(benchmark).items():
                    values[row][metric].append(mean)
        spec = self._spec
        is_extracted = isinstance(spec, CommandSpec) and spec.extract and values
        if is_extracted and "wall" not in values[spec.name]:
            wall = replace(METRICS["wall"].metric(), incidental=True)
            self._reported[spec.name].metrics["wall"] = wall
            values[spec.name]["wall"] = [process.readings["wall"][0] for process in processes]
        together = _as_one(processes)
        return {
            row: replace(together, readings={name: tuple(means) for name, means in own.items()})
            for row, own in values.items()
        }

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """One row's benchmark. What holds of the runs holds of every row that they report."""
        reported = self._reported.get(row)
        if reported is None:
            return Description(None, list(self._notes))
        benchmark = benchmark_of(self._spec, observations)
        variants = tuple(
            replace(variant, workload=reported.workloads.get(index))
            for index, variant in enumerate(benchmark.variants)
        )
        benchmark = replace(
            benchmark,
            name=row,
            named=benchmark.named or bool(reported.own_name),
            variants=variants,
            metrics=dict(reported.metrics),
            mode="results",
            cpus=self.warmup.cpus,
            margin=margin_of_row(reported.own_name, self._spec.margins, benchmark.margin),
        )
        return Description(self.turns.described(benchmark), [*self._notes, *self.turns.notes(row)])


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
