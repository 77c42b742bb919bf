"""The runs of a harness's program. A run is a function of its rows and its work."""

import functools
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.analysis.samples import reported_means
from abstat.machine.own_clock import preloading
from abstat.machine.processes import Job, Request
from abstat.measure.commands.results import CapturedOutput, ExpectedResults, ResultSource
from abstat.measure.commands.runner import Runner
from abstat.measure.context import RunContext
from abstat.measure.failures import RunFailed, too_slow
from abstat.measure.harnesses.lengths import (
    LEAST_ITERATIONS,
    LEAST_WORK,
    Costs,
    TrialRun,
    costs_by_iterations,
    costs_by_time,
    for_all_variants,
)
from abstat.model.cold import ColdRun
from abstat.model.record import Benchmark, Record
from abstat.model.specs import HarnessSuiteSpec, ToolRow
from abstat.tools.harness import Output, Results, Work
from abstat.tools.known import harnesses


class HarnessRunner(Runner, ResultSource):
    """Runs the rows that share one process, and reads their results."""

    def __init__(
        self,
        rows: Mapping[int, Sequence[ToolRow]],
        spec: HarnessSuiteSpec,
        context: RunContext,
        usual_work: Work | None = None,
    ) -> None:
        """`rows` holds the rows of each variant that has any."""
        self.rows = rows
        self.first_row = rows[max(rows)][0]
        super().__init__(f"{spec.name}/{self.first_row.name}", spec, rows, context)
        self.harness = harnesses()[spec.tool]
        self.seems_parallel = self.first_row.is_parallel and self.first_row.cores > 1
        self._usual_work = usual_work or Work(context.pacing.shortest_life)
        if self.first_row.length_control != "none":
            self.usual_work = self._usual_work

    def work_of(self, seconds: float) -> Work:
        usual = self._usual_work
        seconds = max(seconds, LEAST_WORK.seconds)
        if usual.iterations is None:
            return Work(seconds)
        iterations = round(usual.iterations * seconds / usual.seconds)
        return Work(seconds, max(min(usual.iterations, LEAST_ITERATIONS), iterations))

    def _job_for(self, variant: int, work: Work | None) -> Job:
        rows = self.rows[variant]
        command = self.harness.command(rows, work or self._usual_work, self._empty_scratch(variant))
        job = self._plain_job(variant, command.argv)
        env = {**job.env, "PWD": rows[0].directory, **rows[0].variables, **command.env}
        if command.preload:
            env = preloading(env, command.preload, self.folders[variant]) or env
        return replace(job, directory=rows[0].directory, env=env)

    def _empty_scratch(self, variant: int) -> Path:
        scratch = self.folders[variant] / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        return scratch

    def _capturing(self, variant: int, job: Job) -> tuple[Job, Callable[[], Results]]:
        """The job with its output kept, and a function that reads the results after the run."""
        rows = self.rows[variant]
        output = CapturedOutput(rows[0].name, job, self.folders[variant])
        scratch = self._empty_scratch(variant)
        return output.job, lambda: self.harness.read(rows, Output(*output.read()), scratch)

    def expect(self, variant: int, job: Job) -> ExpectedResults:
        capturing, read = self._capturing(variant, job)
        return ExpectedResults(capturing, lambda: _record_of(read()))

    def by_name(self, records: Sequence[Record]) -> list[dict[str, Benchmark]]:
        named = []
        for record in records:
            named.append({benchmark.name: benchmark for benchmark in record.benchmarks})
        return named

    def doubt_about_turns(self) -> str | None:
        return self.first_row.unfit_for_turns

    def costs_by_reference(self) -> Costs | None:
        """The rough costs that the tool's own run gives, if it gave every row a figure."""
        if not all(row.reference for rows in self.rows.values() for row in rows):
            return None
        if self.first_row.length_control != "iterations":
            return Costs()
        slowest = 0.0
        for rows in self.rows.values():
            slowest = max(slowest, sum(row.reference or 0.0 for row in rows))
        return Costs(iteration=slowest)

    def find_costs(self, longest: float, patience: float | None) -> Costs:
        """Try runs of up to `longest` seconds. No run may take more than `patience` seconds."""
        pacing = self.context.pacing
        every_row = [row for rows in self.rows.values() for row in rows]
        controls = {row.length_control for row in every_row}
        costs = []
        for variant in self.variants:
            run = functools.partial(self._try, variant, patience)
            if controls == {"iterations"}:
                costs.append(costs_by_iterations(run, longest, pacing))
            elif controls == {"none"}:
                run(LEAST_WORK)  # unlike the warm-up, this has a time limit, and keeps the output
                costs.append(Costs())
            else:
                costs.append(
                    costs_by_time(run, 0.0 if self.first_row.warms_itself else longest, pacing)
                )
        return for_all_variants(costs, pacing)

    def _try(self, variant: int, patience: float | None, work: Work) -> TrialRun:
        job, read = self._capturing(variant, self.job(variant, work))
        try:
            (run,) = self.launch([variant], Request([job], timeout=patience))
        except RunFailed as failure:
            if failure.has_timed_out and patience:
                raise too_slow(self.variants[variant].label, patience) from None
            raise
        results = read()
        walls = [reported_means(each).get("wall", 0.0) for each in results.benchmarks.values()]
        iteration = results.iteration or sum(walls)
        own_share = 1 - run.kept_waiting / run.elapsed
        return TrialRun(own_share * iteration, own_share * run.elapsed / 1e9)

    def run_cold(self, variant: int, cpus: Sequence[int]) -> ColdRun:
        """A run of one iteration. A harness that takes no count shows no first call."""
        job, read = self._capturing(variant, self.job(variant, Work(LEAST_WORK.seconds, 1)))
        (run,) = self.launch([variant], Request([job]), cpus)
        reported = list(read().benchmarks.values())
        first = None
        if self.first_row.length_control == "iterations" and len(reported) == 1:
            first = reported_means(reported[0]).get("wall")
        if first:  # the harness's clock also ran while other work had the core
            first = min(first, (run.elapsed - run.kept_waiting) / 1e9)
        set_up = max(0.0, run.cpu / 1e9 - (first or 0.0))
        return ColdRun(set_up, first, peak=run.rss)

    def movable_programs(self) -> list[Path]:
        """The programs that may be copied afresh for each round."""
        programs = []
        for variant in self.variants:
            program = Path(self.rows[variant][0].program).resolve()
            directory = self.variants[variant].directory
            # Only abstat's own copy of the project may be changed.
            is_own = directory and program.is_relative_to(Path(directory).resolve())
            if is_own and program.stat().st_size <= self.context.pacing.largest_moved_program:
                programs.append(program)
        return programs


def _record_of(results: Results) -> Record:
    benchmarks = [replace(each, name=name) for name, each in results.benchmarks.items()]
    return Record(tuple(benchmarks), notes=tuple(results.notes))
