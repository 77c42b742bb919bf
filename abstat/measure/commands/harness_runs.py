"""The runs of a harness's program: how much work each does, and what it reported."""

import functools
import math
import random
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.analysis.samples import sample_of, series_of, wall_time
from abstat.errors import AbstatError
from abstat.machine.own_clock import with_leap, with_own_clock
from abstat.machine.pages import move_to_fresh_pages
from abstat.machine.processes import Job, Request
from abstat.machine.sampling import Profile
from abstat.measure.commands.harness_work import (
    LEAST_WORK,
    Costs,
    Trial,
    costs_by_iterations,
    costs_by_time,
    greatest,
)
from abstat.measure.commands.profiled import sample_together
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.commands.runner import Runner
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget
from abstat.measure.failures import RunFailed, too_slow
from abstat.model.record import Benchmark, Record
from abstat.model.specs import ToolRow, VariantSpec
from abstat.tools.harness import (
    CLOCK_READINGS,
    MEETING_PLACE,
    SIDES,
    Harness,
    Output,
    Results,
    Work,
)

_LONGER_THAN_SET_UP = 1.5  # times the least run, for a run to hold anything but its set-up


class LeapSeen(AbstatError):
    """A benchmark may have seen its clock leap, so that run says nothing."""


class _HarnessResults:
    """One run's results. Run `job`, and then `read` them."""

    def __init__(
        self,
        harness: Harness,
        rows: Sequence[ToolRow],
        output: CapturedOutput,
        scratch: Path,
        *,
        leaps: bool,
    ) -> None:
        self.job = output.job
        self._harness = harness
        self._rows = rows
        self._output = output
        self._scratch = scratch
        self._leaps = leaps

    def as_reported(self) -> Results:
        return self._harness.read(self._rows, Output(*self._output.read()), self._scratch)

    def read(self) -> Record:
        results = self.as_reported()
        if self._leaps and not results.hides_leap:
            raise LeapSeen("it reads the clock")
        found = results.benchmarks
        benchmarks = tuple(replace(benchmark, name=name) for name, benchmark in found.items())
        return Record(benchmarks, notes=tuple(results.notes))


class HarnessRuns:
    """A ResultSource for some rows of a harness. Every variant is given the same work."""

    def __init__(
        self, harness: Harness, rows: Sequence[Sequence[ToolRow]], context: RunContext
    ) -> None:
        """`rows` holds those of each variant."""
        self._harness = harness
        self._rows = rows
        self._context = context
        self._folders = [context.new_folder() for _ in rows]
        self._usual_seconds = context.pacing.harness_run  # of timed work in each row
        self._work = Work(self._usual_seconds)
        self._long_seconds: float | None = None  # of a long run, if that would be any different
        self._costs = Costs()
        self._patience: float | None = None
        self.leaps = all(own_rows[0].needs_leap for own_rows in rows)  # until that is given up
        self._leap_after = context.pacing.leap_after

    def adapt(self, variant: int, job: Job) -> Job:
        """The job that runs a variant's rows, with the work that is planned."""
        return self._job_for_work(variant, job, self._work)

    def shorten(self, variant: int, job: Job) -> Job:
        """The same job, with just enough work to give a figure."""
        work = self._costs.work_for(self._context.pacing.harness_calibration)
        return self._job_for_work(variant, job, work)

    def _job_for_work(self, variant: int, job: Job, work: Work) -> Job:
        return self._job_for(job, self._rows[variant], work, self._empty_scratch(variant))

    def _job_for(self, job: Job, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Job:
        if not all(row.takes_iterations for row in rows):
            work = Work(work.seconds)
        command = self._harness.command(rows, work, scratch)
        directory = rows[0].directory
        env = {**job.env, "PWD": directory, **command.env}
        job = replace(job, argv=command.argv, directory=directory, env=env)
        if not self.leaps:
            return job
        after = max(self._leap_after, work.seconds)
        return with_leap(job, after, scratch / CLOCK_READINGS, scratch.parent)

    def _empty_scratch(self, variant: int) -> Path:
        return _emptied(self._folders[variant] / "scratch")

    def expect(self, variant: int, job: Job) -> _HarnessResults:
        """Get ready to read the results of a variant's next run."""
        name = self._rows[variant][0].name
        output = CapturedOutput(name, job, self._folders[variant])
        scratch = self._empty_scratch(variant)
        return _HarnessResults(
            self._harness, self._rows[variant], output, scratch, leaps=self.leaps
        )

    def for_turns(self, jobs: Mapping[int, Job]) -> Mapping[int, Job]:
        """Tell runs that take turns where they can wait for each other."""
        if self._rows[0][0].process is None:  # a row with a process of its own never waits
            return jobs
        meeting_place = _emptied(self._folders[0] / "meeting")
        told = {MEETING_PLACE: str(meeting_place), SIDES: str(len(jobs))}
        return {variant: replace(job, env={**job.env, **told}) for variant, job in jobs.items()}

    def has_serial_work(self, runner: Runner, variant: int) -> bool:
        """Whether the harness sees its rows work in one thread, in one more run."""
        if not self._harness.sees_threads:
            return False
        work = self._costs.work_for(self._context.pacing.thread_watch)
        results = self.expect(variant, self._job_for_work(variant, runner.job(variant), work))
        runner.launch([variant], Request([results.job]))
        return results.as_reported().is_serial

    def by_name(self, records: Sequence[Record]) -> list[dict[str, Benchmark]]:
        """Each run's benchmarks, which the harness has named already."""
        named = []
        for record in records:
            named.append({benchmark.name: benchmark for benchmark in record.benchmarks})
        return named

    def calibrate(self, runner: Runner, budget: Budget, patience: float | None) -> None:
        """Choose the work of a run, from runs of several lengths. `budget` is for each row.

        No run may take more than `patience` seconds.
        """
        pacing = self._context.pacing
        self._patience = patience
        longest_trial = pacing.longest_trial
        longest_run = math.inf
        rows = max(map(len, self._rows))
        if budget.seconds is not None:
            longest_trial = min(longest_trial, pacing.trial_share * budget.seconds)
            runs = pacing.fewest_lengthened_rounds * len(self._rows)
            longest_run = rows * budget.seconds / runs
        variants = range(len(self._rows))
        self._costs = greatest([self._costs_of(runner, each, longest_trial) for each in variants])
        seconds = self._costs.seconds_for_each(rows, longest_run, pacing)
        self._usual_seconds = max(seconds, self._harness.least_work)
        self._work = self._costs.work_for(self._usual_seconds)
        self._long_seconds = None
        if self._is_far_longer(longest_trial, runner.job(0)):
            self._long_seconds = longest_trial

    def _is_far_longer(self, seconds: float, job: Job) -> bool:
        """Whether a run with this much timed work would far outlast the usual one."""
        usual = self._usual_seconds
        if self.leaps:
            usual = max(usual, self._leap_after)
        if seconds < self._context.pacing.least_lengthening * usual:
            return False
        longer = self._job_for_work(0, job, self._costs.work_for(seconds))
        return longer != self.adapt(0, job)  # unless the harness chooses its own work

    def plan_long_run(self) -> bool:
        """Make the runs long until the work is next varied. False if they cannot be much longer."""
        if self._long_seconds is None:
            return False
        self._work = self._costs.work_for(self._long_seconds)
        return True

    def lengthen(self) -> None:
        """From now on, give each run as much work as a harness would give it by itself."""
        self._usual_seconds = self._context.pacing.usual_harness_run
        self._work = self._costs.work_for(self._usual_seconds)
        self._long_seconds = None

    def _costs_of(self, runner: Runner, variant: int, longest_trial: float) -> Costs:
        pacing = self._context.pacing
        run = functools.partial(self._trial, runner, variant)
        if all(len(rows) == 1 and rows[0].takes_iterations for rows in self._rows):
            return costs_by_iterations(run, longest_trial, pacing)
        job = runner.job(variant)
        if self.shorten(variant, job) == self._job_for_work(variant, job, LEAST_WORK):
            # The harness chooses its own work. Unlike a warm-up, a trial has a time limit, and
            # keeps what a failure printed.
            run(LEAST_WORK)
            return Costs()
        if self._harness.warms_as_usual:
            longest_trial = 0.0
        return costs_by_time(run, longest_trial, pacing)

    def _trial(self, runner: Runner, variant: int, work: Work) -> Trial:
        self._work = work
        results = self.expect(variant, runner.job(variant))
        try:
            (run,) = runner.launch([variant], Request([results.job], timeout=self._patience))
        except RunFailed as failure:
            if failure.has_timed_out and self._patience:
                raise too_slow(runner.spec.variants[variant].label, self._patience) from None
            raise
        iteration = 0.0
        for benchmark in results.read().benchmarks:
            (reported,) = benchmark.variants
            if sample := sample_of(reported, series_of(reported.measured, wall_time), "wall"):
                iteration += sample.mean
        own_share = 1 - run.kept_waiting / run.elapsed
        return Trial(own_share * iteration, own_share * run.elapsed / 1e9)

    def vary_work(self, draw: int) -> None:
        """Give the next round its own amount of work.

        A fixed amount would always hold the same whole number of collections or flushes, and a
        small change could then add one to every run, or to none.
        """
        spread = self._context.pacing.harness_run_spread
        factor = random.Random(draw).uniform(1 - spread, 1 + spread)
        self._work = self._costs.work_for(factor * self._usual_seconds)
        self._leap_after = factor * self._context.pacing.leap_after

    def move_programs(self, variants: Sequence[VariantSpec], draw: int) -> None:
        """Put each variant's program in other memory, so that no round has the last one's luck."""
        largest = self._context.pacing.largest_moved_program
        sides = list(zip(variants, self._rows, strict=True))
        # Each copy takes the memory that the last one freed. In a fixed order, the same few places
        # would come round in step with the rows.
        random.Random(f"{draw}/{self._rows[0][0].name}").shuffle(sides)
        for variant, rows in sides:
            program = Path(rows[0].program).resolve()
            # Only abstat's own copy of the project may be changed.
            is_own = variant.directory and program.is_relative_to(Path(variant.directory).resolve())
            if is_own and program.stat().st_size <= largest:
                move_to_fresh_pages(program)

    def profile(
        self, runner: Runner, cpus: Sequence[int], variants: Sequence[int], name: str
    ) -> dict[int, Profile]:
        """Where a long run of one row spends its time, less what a run with no work spends.

        The variants take turns, since a busy neighbour slows some functions more than others.
        """
        least = self._context.pacing.profiled_harness_run
        seconds = max(least, self._usual_seconds, self._costs.start_up)
        whole = self._sampled(runner, cpus, variants, name, self._costs.work_for(seconds))
        set_up = self._sampled(runner, cpus, variants, name, LEAST_WORK)
        return {variant: _without(set_up[variant], whole[variant]) for variant in variants}

    def _sampled(
        self, runner: Runner, cpus: Sequence[int], variants: Sequence[int], name: str, work: Work
    ) -> dict[int, Profile]:
        jobs = {}
        for variant in variants:
            rows = [row for row in self._rows[variant] if row.name == name]
            job = self._job_for(runner.job(variant), rows, work, self._empty_scratch(variant))
            if len(variants) > 1:  # a harness that is given a time would do half the work
                job = with_own_clock(job, runner.folders[variant])
            jobs[variant] = job
        profiles = {variant: Profile() for variant in variants}
        sample_together(runner, jobs, cpus, profiles)
        return profiles


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def _without(set_up: Profile, whole: Profile) -> Profile:
    seconds = whole.per_run()
    if whole.cpu > _LONGER_THAN_SET_UP * set_up.cpu:
        for function, in_set_up in set_up.per_run().items():
            seconds[function] = max(0.0, seconds.get(function, 0.0) - in_set_up)
    return Profile(weights=seconds, runs=1, defined=whole.defined)
