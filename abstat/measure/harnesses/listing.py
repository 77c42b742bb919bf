"""Listing the rows of a harness's suite, in each variant."""

from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.own_clock import preloading
from abstat.machine.processes import INHERIT, STDERR, Job, Request
from abstat.measure import shell
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.context import RunContext
from abstat.measure.failures import RunFailed, check_run, tail
from abstat.measure.hooks import environment
from abstat.model.specs import BenchmarkSpec, VariantSpec
from abstat.tools.harness import Command, ProgramFailed
from abstat.tools.known import harnesses
from abstat.tools.protocol import Listing


class _BuiltVariant:
    """A variant, as the BuiltProject that a harness is given."""

    def __init__(self, variant: VariantSpec, spec: BenchmarkSpec, context: RunContext) -> None:
        self.folder = Path(variant.directory).absolute()
        self.scratch = context.new_folder()
        self._logs = context.new_folder()
        self._variant = variant
        self._spec = spec
        self._context = context

    def run(self, command: Command, directory: str = "", *, may_hang: bool = False) -> str:
        context = self._context
        context.hooks.enter(self._variant, self._spec.shell)
        argv = command.argv
        folder = directory or str(self.folder)
        env = {**environment(self._variant), "PWD": folder, **command.env}
        if command.preload:
            env = preloading(env, command.preload, self._logs) or env
        job = Job(shell.find(argv[0], env, folder), argv, env, folder)
        if context.settings.show_output:
            job = replace(job, stdout=STDERR, stderr=INHERIT)
        name = "listing its benchmarks"
        output = CapturedOutput(name, job, self._logs)
        context.launcher.pin(context.machine.allowed_cpus())
        timeout = None
        if may_hang:
            timeout = self._spec.timeout or context.pacing.listing_timeout
        (run,) = context.launcher.run(Request([output.job], timeout=timeout))
        stdout, _ = output.read()
        try:
            check_run(run, output.job, name)
        except RunFailed as failure:
            # Test runners say what went wrong on stdout.
            raise ProgramFailed(f"{failure}{tail(failure.job.stdout)}", stdout.text) from None
        return stdout.text


def list_in_harness(spec: BenchmarkSpec, context: RunContext) -> list[Listing]:
    """What the harness lists in each variant."""
    harness = harnesses()[spec.tool or ""]
    listings = []
    for variant in spec.variants:
        try:
            listings.append(harness.list_rows(variant.text, _BuiltVariant(variant, spec, context)))
        except AbstatError as error:
            raise AbstatError(f"{spec.name}, in {variant.label}: {error}") from None
    return listings
