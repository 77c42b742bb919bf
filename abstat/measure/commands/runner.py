"""Running a benchmark's commands with their hooks, and checking how each run ended."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from abstat.machine.footprint import Footprint
from abstat.machine.processes import INHERIT, STDERR, Ending, Job, Request, Run
from abstat.measure import shell
from abstat.measure.commands.endings import Endings
from abstat.measure.commands.streams import input_of, output_of
from abstat.measure.commands.with_port import job_with_port, with_port
from abstat.measure.context import RunContext
from abstat.measure.failures import check_run
from abstat.measure.hooks import environment
from abstat.model.record import Caveat
from abstat.model.specs import CommandSpec, CommandVariant

RUN_VARIABLE = "ABSTAT_RUN"  # the launcher counts it up within a block
_SLOWDOWN_WHEN_TRACED = 3


class Runner:
    """The one way that a spec's commands are run. Variants are named by their index."""

    def __init__(
        self, spec: CommandSpec, context: RunContext, adapt: Callable[[int, Job], Job] | None = None
    ) -> None:
        """`adapt` is given if a variant's job is not simply its text."""
        self._adapt = adapt
        self.spec = spec
        self.context = context
        self.shell = shell.choose_shell([variant.text for variant in spec.variants], spec.shell)
        self.folders = [context.new_folder() for _ in spec.variants]
        self._endings = [
            Endings(variant.label, folder)
            for variant, folder in zip(spec.variants, self.folders, strict=True)
        ]
        self.ports: Sequence[int] = ()  # of the servers that are alive, if the commands are loads
        self._runs_made = [0] * len(spec.variants)
        self._jobs = [self._describe_job(index) for index in range(len(spec.variants))]

    def _describe_job(self, index: int) -> Job:
        variant = self.spec.variants[index]
        argv = shell.arguments(variant.text, self.shell)
        job = Job(
            argv[0],
            argv,
            environment(variant),
            variant.directory,
            stdin=input_of(variant, self.context),
            stdout=output_of(variant),
            stderr=str(self.folders[index] / "stderr"),
            ok_exit=self.spec.ok_exit,
            trim=True,
        )
        in_a_shell = self.shell or shell.has_pipeline(variant.text)
        if in_a_shell and any(shell.has_pipeline(each.text) for each in self.spec.variants):
            job = self._endings[index].watching_stages(job)
        if self.context.settings.show_output:
            job = replace(job, stdout=job.stdout if variant.output else STDERR, stderr=INHERIT)
        return job

    def job(self, variant: int) -> Job:
        """A variant's command as a job, with its set-up in force."""
        self.context.hooks.enter(self.spec.variants[variant], self.spec.shell)
        job = self._jobs[variant]
        if self._adapt:
            job = self._adapt(variant, job)
        if self.ports:
            job = job_with_port(job, self.ports[variant])
        # Found after the set-up, which may be what builds the program.
        return replace(job, program=shell.find(job.argv[0], job.env, job.directory))

    def pin(self, cpus: Sequence[int]) -> None:
        """Put the launcher on these cores, or on all if none is given, and abstat elsewhere."""
        allowed = self.context.machine.allowed_cpus()
        self.context.launcher.pin(cpus or allowed)
        self.context.pin_self(allowed - set(cpus))

    def level_run_numbers(self) -> None:
        """Give runs that are paired one number, so that they can make the same input from it."""
        self._runs_made = [max(self._runs_made)] * len(self._runs_made)

    def _numbered(self, index: int, runs: int) -> CommandVariant:
        """The variant, with the number of the first of so many more runs in its variables."""
        variant = self.spec.variants[index]
        if self.ports:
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
        own = [self.spec.variants[index] for index in variants]
        if not any(variant.prepare or variant.conclude for variant in own):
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
            context.hooks.run(variant.prepare, "--prepare", variant, self.spec.shell)
        warm = context.warming_time() if is_timed else 0.0
        timeout = request.timeout or self.spec.timeout
        runs = context.launcher.run(request._replace(jobs=jobs, warm=warm, timeout=timeout))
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
            context.hooks.run(variant.conclude, "--conclude", variant, self.spec.shell)
        return runs

    def watch(
        self,
        index: int,
        length: float = 1.0,
        cpus: Sequence[int] = (),
        timeout: float | None = None,
    ) -> Footprint | None:
        """What one more untimed run touches, its stdin and stdout too. `length` is in seconds."""
        context = self.context
        variant = self._numbered(index, 1)
        job = self.job(index)
        job = replace(job, env={**job.env, RUN_VARIABLE: variant.env[RUN_VARIABLE]})
        context.hooks.run(variant.prepare, "--prepare", variant, self.spec.shell)
        patience = context.pacing.watch_patience + _SLOWDOWN_WHEN_TRACED * length
        if self.spec.timeout:
            timeout = self.spec.timeout + patience
        self.pin(cpus)
        footprint = context.launcher.watch(job, patience, timeout)
        if footprint:
            footprint.add(footprint.read, os.path.abspath(job.stdin))
            footprint.add(footprint.written, job.stdout)
        context.hooks.run(variant.conclude, "--conclude", variant, self.spec.shell)
        return footprint

    def watch_each(self, timeout: float | None = None) -> list[Footprint | None]:
        """What one run of each variant touches, from its start to its end."""
        length = self.context.pacing.proof_watch / _SLOWDOWN_WHEN_TRACED
        return [
            self.watch(index, length, timeout=timeout) for index in range(len(self.spec.variants))
        ]

    def notes(self, row: str) -> list[Caveat]:
        """Caveats on variants that have not ended as the baseline has."""
        notes: list[Caveat] = []
        for endings in self._endings:
            notes += endings.caveats(self._endings[0], row)
        return notes
