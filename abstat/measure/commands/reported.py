"""The executor for programs that measure themselves: it records what they print."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean

from abstat.analysis.samples import reading, sample_of, series_of
from abstat.errors import AbstatError
from abstat.formats import source
from abstat.formats.printed import as_one_run, by_name, read_printed
from abstat.formats.tools import criterion
from abstat.machine.processes import DISCARD, INHERIT, STDERR, Job
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.streams import pass_on
from abstat.measure.commands.warmup import warm_up
from abstat.measure.executor import (
    Executor,
    NothingToMeasure,
    Observation,
    Round,
    benchmark_of,
    margin_of_row,
)
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Caveat, Metric, Record

STDOUT = "-"


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > source.MOST_BYTES:
            raise source.too_large(str(path))
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise AbstatError(f"--results: cannot read {path}: {error.strerror}") from None


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        return criterion.latest_samples(path)
    return [path] if path.exists() else []


class ReportedRuns(Executor):
    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec
        self._metrics: dict[str, dict[str, Metric]] = defaultdict(dict)  # by row
        self._workloads: dict[tuple[str, int], str | None] = {}

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        warm_up(self._runner, 1, self._runner.job)
        return []  # they have times, which are not what this benchmark is about

    def _capture(self, variant: int, job: Job) -> tuple[Block, list[bytes]]:
        """Run once, and return its stdout and stderr, which also go where they were meant to."""
        files = [self._runner.folders[variant] / name for name in ("stdout", "stderr")]
        captured = replace(job, stdout=str(files[0]), stderr=str(files[1]), trim=False)
        (seen,) = self._runner.run_timed({variant: captured}, 1)
        outputs = [_contents(file) for file in files]
        if job.stdout != DISCARD:
            pass_on(outputs[0], job.stdout)
        if job.stderr == INHERIT:
            pass_on(outputs[1], STDERR)
        return seen.block, outputs

    def _run_and_read(self, variant: int, round: Round) -> tuple[Block, Record]:
        spec, job = self._runner.spec, self._runner.job(variant, round)
        name, results = spec.variants[variant].label, spec.variants[variant].results
        if results is None or results == STDOUT:
            process, outputs = self._capture(variant, job)
            texts = [source.printed_source(data, f"the output of {name}") for data in outputs]
            return process, read_printed(texts, spec.extract, spec.higher_is_better)
        path = Path(job.directory, results)
        earlier = b"" if path.is_dir() else _contents(path)
        for file in _files_at(path):
            os.utime(file, (0, 0))  # so that a run which does not write it cannot go unnoticed
        (seen,) = self._runner.run_timed({variant: job}, 1)
        if not (written := [file for file in _files_at(path) if file.stat().st_mtime]):
            raise AbstatError(f"--results: {name} did not write {results}")
        if path.is_dir():
            return seen.block, as_one_run(
                criterion.read_latest(path, written), spec.higher_is_better
            )
        data = _contents(path)
        if earlier.endswith(b"\n") and data != earlier:  # it may have been appended to
            data = data.removeprefix(earlier)
        texts = [source.source_of(data, results)]
        return seen.block, read_printed(texts, spec.extract, spec.higher_is_better)

    def _name_of(self, row: str) -> str:
        if row and self.spec.named:
            return f"{self.spec.name}/{row}"
        return row or self.spec.name

    def _run_block(self, variant: int, round: Round) -> list[tuple[Block, Record]]:
        runs = [self._run_and_read(variant, round) for _ in range(self.spec.runs_per_block or 1)]
        for _, record in runs:
            self._runner.notes += [n for n in record.notes if n not in self._runner.notes]
        return runs

    def _observed(
        self, variant: int, processes: Sequence[Block], runs: Sequence[Mapping[str, Benchmark]]
    ) -> list[Observation]:
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        wanted = self._runner.spec.rows
        for row, benchmark in chain(*(run.items() for run in runs)):
            if wanted and not any(map(wanted.search, (row, self._name_of(row)))):
                continue
            self._metrics[row] |= benchmark.metrics
            (own,) = benchmark.variants
            self._workloads[row, variant] = own.workload
            for name in benchmark.metrics:
                if sample := sample_of(own, series_of(own.measured, reading(name)), name):
                    values[row][name].append(sample.mean)
        if self._runner.spec.extract and values and "wall" not in values[""]:
            self._metrics[""]["wall"] = replace(METRICS["wall"].metric(), incidental=True)
            values[""]["wall"] = [process.readings["wall"][0] for process in processes]
        met = [process.conditions for process in processes]
        conditions = replace(
            met[-1],
            span=sum(each.span for each in met),
            lost=sum(each.lost for each in met),
            orphans=sum(each.orphans for each in met),
            crowded=fmean(each.crowded for each in met),
        )
        block = Block({}, len(processes), start=processes[0].start, conditions=conditions)
        return [
            Observation(variant, replace(block, readings=readings), row)
            for row, by_metric in values.items()
            if (readings := {name: tuple(found) for name, found in by_metric.items()})
        ]

    def run_round(self, round: Round) -> list[Observation]:
        blocks = {variant: self._run_block(variant, round) for variant in round.order}
        rows = iter(by_name([record for v in sorted(blocks) for _, record in blocks[v]]))
        observations = []
        for variant, runs in sorted(blocks.items()):
            processes = [process for process, _ in runs]
            observations += self._observed(variant, processes, [next(rows) for _ in runs])
        if not observations:
            raise NothingToMeasure
        return observations

    def unit_time(self) -> float:
        return self._runner.round_time

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        by_row: dict[str, list[Observation]] = defaultdict(list)
        for seen in observations:
            by_row[seen.row].append(seen)
        benchmarks = []
        for row, metrics in self._metrics.items():
            benchmark = benchmark_of(self.spec, by_row[row])
            if row:
                benchmark = replace(benchmark, name=self._name_of(row), named=True)
            margin = margin_of_row(row, self._runner.spec.margins, benchmark.margin)
            variants = tuple(
                replace(variant, workload=self._workloads.get((row, index)))
                for index, variant in enumerate(benchmark.variants)
            )
            benchmark = replace(benchmark, margin=margin, variants=variants)
            benchmarks.append(
                replace(benchmark, metrics=dict(metrics), mode="results", cpus=self._runner.cpus)
            )
        return benchmarks
