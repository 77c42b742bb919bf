"""Running a benchmark's commands with their hooks, and checking how each run ended."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint
from abstat.machine.processes import DISCARD, INHERIT, STDERR, Ending, Job, Request, Run
from abstat.measure import shell
from abstat.measure.commands.endings import Endings
from abstat.measure.commands.streams import input_of, output_of
from abstat.measure.commands.with_port import job_with_port, with_port
from abstat.measure.context import RunContext
from abstat.measure.failures import check_run
from abstat.measure.hooks import environment
from abstat.model.record import Caveat
from abstat.model.specs import CommandSpec, CommandVariant, HarnessSuiteSpec, VariantSpec
from abstat.tools.harness import Work

RUN_VARIABLE = "ABSTAT_RUN"  # the launcher counts it up within a block
STDOUT = "-"  # as the value of --results
MIXED_OUTPUT = "their output would be mixed"
_SLOWDOWN_WHEN_TRACED = 3

ProcessSpec = CommandSpec | HarnessSuiteSpec
"""A spec whose every run is a process."""


class Runner(ABC):
    """The one way that a row's programs are run. Variants are named by their index."""

    shell: Sequence[str] | None = None
    warmup_runs: int | None = None  # None leaves the number to the trial
    seems_parallel = False  # which decides where there is no trial
    usual_work: Work | None = None  # where abstat can choose how much a run does

    def __init__(
        self, name: str, spec: ProcessSpec, variants: Iterable[int], context: RunContext
    ) -> None:
        self.name = name  # of the row, or of the first of the rows that share a process
        self.spec = spec
        self.variants = {index: spec.variants[index] for index in variants}  # that have the row
        self.context = context
        self.folders = {index: context.new_folder() for index in self.variants}
        self.ports: Sequence[int] = ()  # of the servers that are alive, if the commands are loads
        self._endings = {
            index: Endings(variant.label, self.folders[index])
            for index, variant in self.variants.items()
        }
        self._runs_made = dict.fromkeys(self.variants, 0)

    @abstractmethod
    def _job_for(self, variant: int, work: Work | None) -> Job:
        """A variant's job, whose program has yet to be found."""

    def work_of(self, seconds: float) -> Work | None:
        """So many seconds of timed work, where abstat can choose the work."""
        return None

    def job(self, variant: int, work: Work | None = None) -> Job:
        """A variant's job, with its set-up in force. With no `work`, the job does the usual."""
        self.context.hooks.enter(self.variants[variant], self.spec.shell)
        job = self._job_for(variant, work)
        # Found after the set-up, which may be what builds the program.
        return replace(job, program=shell.find(job.argv[0], job.env, job.directory))

    def _plain_job(self, variant: int, argv: Sequence[str]) -> Job:
        own = self.variants[variant]
        job = Job(argv[0], argv, environment(own), own.directory, trim=True)
        if self.context.settings.show_output:
            return replace(job, stdout=STDERR, stderr=INHERIT)
        return replace(job, stderr=str(self.folders[variant] / "stderr"))

    def obstacle_to_turns(self) -> str | None:
        """What this kind of program has against turns, even if the user asks for them."""
        return None

    def doubt_about_turns(self) -> str | None:
        """What this kind of program has against turns, if the choice is abstat's."""
        return None

    def pin(self, cpus: Sequence[int]) -> None:
        """Put the launcher on these cores, or on all if none is given, and abstat elsewhere."""
        allowed = self.context.machine.allowed_cpus()
        self.context.launcher.pin(cpus or allowed)
        self.context.pin_self(allowed - set(cpus))

    def level_run_numbers(self) -> None:
        """Give runs that are paired one number, so that they can make the same input from it."""
        self._runs_made = dict.fromkeys(self.variants, max(self._runs_made.values()))

    def _numbered(self, index: int, runs: int) -> VariantSpec:
        """The variant, with the number of the first of so many more runs in its variables."""
        variant = self.variants[index]
        if self.ports and isinstance(variant, CommandVariant):
            variant = with_port(variant, self.ports[index])
        number = self._runs_made[index] + 1
        self._runs_made[index] += runs
        return variant.model_copy(update={"env": {**variant.env, RUN_VARIABLE: str(number)}})

    def launch(
        self,
        variants: Sequence[int],
        request: Request,
        cpus: Sequence[int] = (),
        *,
        is_timed: bool = False,
    ) -> list[Run]:
        """Run a request that has a job for each of these variants. Raise if a run fails."""
        self.pin(cpus)
        if not any(any(self.variants[index].hooks_around_runs) for index in variants):
            return self._launch_between_hooks(variants, request, is_timed)
        runs = []
        for _ in range(request.runs):
            runs += self._launch_between_hooks(variants, request._replace(runs=1), is_timed)
        return runs

    def _launch_between_hooks(
        self, variants: Sequence[int], request: Request, is_timed: bool
    ) -> list[Run]:
        context = self.context
        numbered = [self._numbered(index, request.runs) for index in variants]
        jobs = [
            replace(job, env={**job.env, RUN_VARIABLE: variant.env[RUN_VARIABLE]})
            for job, variant in zip(request.jobs, numbered, strict=True)
        ]
        for variant in numbered:
            self._prepare(variant)
        is_alone = len(variants) == 1  # runs that take turns meet a cold core together
        warm = context.warming_time() if is_timed and is_alone else 0.0
        timeout = request.timeout or self.spec.timeout
        runs = context.launcher.run(request._replace(jobs=jobs, warm=warm, timeout=timeout))
        if is_timed:
            context.mark_busy()
        # A job is cancelled when another fails, and it is that failure which matters.
        for run in sorted(runs, key=lambda run: run.ending == Ending.CANCELLED):
            label = numbered[run.job].label
            name = f"the load on {label}" if self.ports else label
            check_run(run, jobs[run.job], name, context.settings.caller)
        for position, index in enumerate(variants):
            own_runs = [run for run in runs if run.job == position]
            self._endings[index].add(own_runs, jobs[position])
        for variant in numbered:
            self._conclude(variant)
        return runs

    def _prepare(self, variant: VariantSpec) -> None:
        prepare, _ = variant.hooks_around_runs
        self.context.hooks.run(prepare, "--prepare", variant, self.spec.shell)

    def _conclude(self, variant: VariantSpec) -> None:
        _, conclude = variant.hooks_around_runs
        self.context.hooks.run(conclude, "--conclude", variant, self.spec.shell)

    def watch(
        self, index: int, length: float, cpus: Sequence[int] = (), timeout: float | None = None
    ) -> Footprint | None:
        """What one more untimed run touches, its stdin and stdout too. `length` is in seconds."""
        context = self.context
        variant = self._numbered(index, 1)
        job = self.job(index)
        env = {**job.env, RUN_VARIABLE: variant.env[RUN_VARIABLE]}
        job = replace(job, env=env, watchlist=context.watchlist)
        self._prepare(variant)
        patience = context.pacing.trace_patience + _SLOWDOWN_WHEN_TRACED * length
        if self.spec.timeout:
            timeout = self.spec.timeout + patience
        self.pin(cpus)
        footprint = context.launcher.watch(job, patience, timeout)
        if footprint:
            footprint.add(footprint.read, os.path.abspath(job.stdin))
            footprint.add(footprint.written, job.stdout)
        self._conclude(variant)
        return footprint

    def watch_each(self, timeout: float | None = None) -> list[Footprint | None]:
        """What one run of each variant touches, from its start to its end."""
        length = self.context.pacing.survey_trace / _SLOWDOWN_WHEN_TRACED
        return [self.watch(index, length, timeout=timeout) for index in self.variants]

    def notes(self, row: str) -> list[Caveat]:
        """Caveats on variants that have not ended as the baseline has."""
        baseline = self._endings[min(self.variants)]
        return [note for own in self._endings.values() for note in own.caveats(baseline, row)]


class CommandRunner(Runner):
    """Runs the commands that the user wrote."""

    spec: CommandSpec

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        if spec.margins and spec.variants[0].results is None:
            raise AbstatError(f"{spec.name}: margins is for the rows of results; use max-slowdown")
        super().__init__(spec.name, spec, range(len(spec.variants)), context)
        self.shell = shell.choose_shell([variant.text for variant in spec.variants], spec.shell)
        self.warmup_runs = spec.warmup
        self._jobs = [self._describe_job(index) for index in self.variants]
        self._made_by_runs: set[Path] = set()  # files of results

    def _prepare(self, variant: VariantSpec) -> None:
        """Also remove the results that the last run made, since a tool may refuse to overwrite."""
        results = _results_file(variant)
        if results and results in self._made_by_runs:
            _remove_file(results)
        super()._prepare(variant)
        if results and not results.exists() and results not in self._made_by_runs:
            self._made_by_runs.add(results)
            if variant.tree:  # the next step of a check runs in the same copy
                self.context.callback(_remove_file, results)

    def _describe_job(self, index: int) -> Job:
        variant = self.spec.variants[index]
        job = self._plain_job(index, shell.arguments(variant.text, self.shell))
        job = replace(job, stdin=input_of(variant, self.context), ok_exit=self.spec.ok_exit)
        if variant.output:
            job = replace(job, stdout=output_of(variant.output, variant.directory))
        elif _results_file(variant) and job.stdout == DISCARD:
            job = replace(job, stdout=job.stderr)  # a harness may say there why it fails
        in_a_shell = self.shell or shell.has_pipeline(variant.text)
        if in_a_shell and any(shell.has_pipeline(each.text) for each in self.spec.variants):
            job = self._endings[index].watching_stages(job)
        return job

    def _job_for(self, variant: int, work: Work | None) -> Job:
        job = self._jobs[variant]
        return job_with_port(job, self.ports[variant]) if self.ports else job

    def obstacle_to_turns(self) -> str | None:
        paths = set()
        for variant in self.spec.variants:
            path = _results_file(variant)
            if path is None:
                continue
            if path in paths:
                return f"they all write their results to {variant.results}"
            paths.add(path)
        return None

    def doubt_about_turns(self) -> str | None:
        is_shown = any(variant.output == "inherit" for variant in self.spec.variants)
        return MIXED_OUTPUT if is_shown else None


def _results_file(variant: VariantSpec) -> Path | None:
    if not isinstance(variant, CommandVariant) or variant.results in (None, STDOUT):
        return None
    return Path(variant.directory, variant.results or "").resolve()


def _remove_file(path: Path) -> None:
    if path.is_file():  # a tool may fill a folder instead
        path.unlink()
