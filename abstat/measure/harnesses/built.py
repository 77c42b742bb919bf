"""A variant, as the built project that a harness is given."""

import re
from dataclasses import replace
from pathlib import Path

from abstat.machine.own_clock import preloading
from abstat.machine.processes import INHERIT, STDERR, Job, Request
from abstat.measure import shell
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.context import RunContext
from abstat.measure.failures import RunFailed, check_run, tail
from abstat.measure.hooks import environment
from abstat.model.specs import BenchmarkSpec, VariantSpec
from abstat.tools.harness import Command, ProgramFailed

# The plain text that starts a pattern, without a last character that is optional.
_LEADING_TEXT = re.compile(r"(\^?)((?:[\w:/=-](?![*?{]))*)")


class BuiltVariant:
    """Runs a harness's programs untimed, on all the cores. See BuiltProject."""

    def __init__(self, variant: VariantSpec, spec: BenchmarkSpec, context: RunContext) -> None:
        self.folder = Path(variant.directory).absolute()
        self.top = Path(variant.tree or self.folder)
        self.scratch = context.new_folder()
        self.variables = environment(variant)
        self.is_filtered = spec.filter is not None
        self.brief = context.pacing.reference_time
        self.crowding = 1.0  # the last run's time over its CPU time, if that is above 1
        self._logs = context.new_folder()
        self._variant = variant
        self._spec = spec
        self._context = context

    def warn(self, text: str) -> None:
        if self._variant is self._spec.variants[-1]:  # once is enough
            self._context.warn(text)

    def wanted_below(self, name: str) -> str | None:
        """A filter rules a benchmark out only if it starts with ^, or with a name and a slash."""
        spec = self._spec
        if spec.filter is None or spec.wants(name) or "|" in spec.filter.pattern:
            return ""
        match = _LEADING_TEXT.match(spec.filter.pattern)
        assert match
        is_anchored, text = match.groups()
        in_full = f"{spec.name}/{name}/"
        starts = [f"{name}/", in_full]
        for start in starts:
            if text.startswith(start):
                return text.removeprefix(start)
        if not is_anchored:
            if "/" not in text:
                return ""
            starts = [in_full[index:] for index in range(len(in_full))]
        may_match = any(start.startswith(text) or text.startswith(start) for start in starts)
        return "" if may_match else None

    def run(self, command: Command, directory: str = "", *, may_hang: bool = False) -> str:
        context = self._context
        context.hooks.enter(self._variant, self._spec.shell)
        argv = command.argv
        folder = directory or str(self.folder)
        env = {**self.variables, "PWD": folder, **command.env}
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
        self.crowding = max(1.0, run.elapsed / max(1, run.cpu))
        stdout, _ = output.read()
        try:
            check_run(run, output.job, name)
        except RunFailed as failure:
            # Test runners say what went wrong on stdout.
            raise ProgramFailed(f"{failure}{tail(failure.job.stdout)}", stdout.text) from None
        return stdout.text
