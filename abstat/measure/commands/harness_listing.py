"""Listing the rows of a harness's suite, in each variant."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.processes import INHERIT, STDERR, Job, Request
from abstat.measure import shell
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.context import RunContext
from abstat.measure.failures import RunFailed, check_run, tail
from abstat.measure.hooks import environment
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import HarnessRow, HarnessSuiteSpec, SuiteRow, VariantSpec
from abstat.tools.harness import Listing, Output, ProgramFailed
from abstat.tools.known import harnesses


class _BuiltVariant:
    """The BuiltProject that a harness is given."""

    def __init__(self, variant: VariantSpec, spec: HarnessSuiteSpec, context: RunContext) -> None:
        self.folder = Path(variant.directory).absolute()
        self.scratch = context.new_folder()
        self._logs = context.new_folder()
        self._variant = variant
        self._spec = spec
        self._context = context

    def run(
        self, argv: Sequence[str], directory: Path | None = None, *, may_hang: bool = False
    ) -> Output:
        context = self._context
        context.hooks.enter(self._variant, self._spec.shell)
        folder = str(directory or self.folder)
        env = {**environment(self._variant), "PWD": folder}
        job = Job(shell.find(argv[0], env, folder), argv, env, folder)
        if context.settings.show_output:
            job = Job(job.program, argv, env, folder, stdout=STDERR, stderr=INHERIT)
        name = "listing its benchmarks"
        output = CapturedOutput(name, job, self._logs)
        context.launcher.pin(context.machine.allowed_cpus())
        timeout = None
        if may_hang:
            timeout = self._spec.timeout or context.pacing.listing_timeout
        (run,) = context.launcher.run(Request([output.job], timeout=timeout))
        try:
            check_run(run, output.job, name)
        except RunFailed as failure:
            # Test runners say what went wrong on stdout.
            stdout, _ = output.read()
            raise ProgramFailed(f"{failure}{tail(failure.job.stdout)}", stdout.text) from None
        return Output(*output.read())


def list_harness_rows(
    spec: HarnessSuiteSpec, context: RunContext
) -> tuple[list[SuiteRow], list[Caveat]]:
    """Every variant's rows, matched by name, and notes on those that are skipped."""
    listings = [_listing_of(variant, spec, context) for variant in spec.variants]
    by_name: dict[str, list[HarnessRow | None]] = {}
    notes = []
    latest = spec.variants[-1]
    latest_names = {_identity(row, latest): row.name for row in listings[-1].rows}
    for index, (variant, listing) in enumerate(zip(spec.variants, listings, strict=True)):
        for row in listing.rows:
            name = row.name
            if variant.text != latest.text:  # a second package adds a label to the first's rows
                name = latest_names.get(_identity(row, variant), name)
            by_name.setdefault(name, [None] * len(spec.variants))[index] = row
        for name, why in listing.skipped.items():
            notes.append(caveats.SKIPPED.caveat(name=f"{spec.name}/{name}", why=f" ({why})"))
        for name, why in listing.unmeasured.items():
            notes.append(caveats.UNMEASURED.caveat(f"{spec.name}/{name}", why=why))
    crashes: dict[str, Caveat] = {}
    for variant, listing in zip(spec.variants, listings, strict=True):
        for name, why in listing.failed.items():
            error = f"in {variant.label}, {why}"
            crashes[name] = caveats.CRASHED.caveat(f"{spec.name}/{name}", error=error)
    by_name = {name: own for name, own in by_name.items() if not _lies_in(name, crashes)}
    notes += crashes.values()
    if not by_name:
        if crashes:
            raise AbstatError(f"{notes[-1].benchmark}: {notes[-1].text}")
        message = f"{spec.name}: {spec.tool} finds no benchmark in {spec.variants[-1].text!r}."
        raise AbstatError(f"{message} {notes[0].text}" if notes else message)
    rows = [_suite_row(name, in_harness) for name, in_harness in by_name.items()]
    return rows, list(dict.fromkeys(notes))


def _lies_in(name: str, benchmarks: Collection[str]) -> bool:
    return any(name == other or name.startswith(f"{other}/") for other in benchmarks)


def _listing_of(variant: VariantSpec, spec: HarnessSuiteSpec, context: RunContext) -> Listing:
    try:
        return harnesses()[spec.tool].list_rows(variant.text, _BuiltVariant(variant, spec, context))
    except AbstatError as error:
        raise AbstatError(f"{spec.name}, in {variant.label}: {error}") from None


def _identity(row: HarnessRow, variant: VariantSpec) -> tuple[object, ...]:
    """What tells a row from the others, apart from its name, and is the same in every variant."""
    place = os.path.relpath(Path(row.directory, row.file), variant.directory or os.curdir)
    return place, row.selector, row.arguments


def _suite_row(name: str, in_harness: Sequence[HarnessRow | None]) -> SuiteRow:
    keys = tuple(None if row is None else row.selector or row.name for row in in_harness)
    *_, latest = filter(None, in_harness)
    file = os.path.join(latest.directory, latest.file) if latest.file else ""
    return SuiteRow(name=name, keys=keys, file=file, in_harness=tuple(in_harness))
