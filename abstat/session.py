"""Specs and settings in, a judged Report out: the one way that anything is measured."""

import contextlib
import datetime
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from abstat.analysis.reports import report_on
from abstat.analysis.stopping import unsettled
from abstat.errors import AbstatError
from abstat.machine.cores import facts_at
from abstat.machine.footprint import Footprint
from abstat.machine.protocol import Machine
from abstat.measure.commands.method import command_executor
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import FEWEST_UNITS, Executor
from abstat.measure.explain import Allowance, with_samples
from abstat.measure.kernels.sets import WorkerSets
from abstat.measure.kernels.sources import is_native
from abstat.measure.kernels.suites import SuitePairs
from abstat.measure.kernels.visits import discover
from abstat.measure.layouts import AcrossLayouts, Layouts
from abstat.measure.progress import Listeners, Progress
from abstat.measure.scheduler import Scheduler
from abstat.measure.workbench import Workbench
from abstat.model.expansion import expand
from abstat.model.metrics import TIMES, measurable
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan, Stopping
from abstat.model.record import Caveat, Record, Revisions
from abstat.model.report import Report
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    KernelSpec,
    PythonSuiteSpec,
    Settings,
    SuiteRow,
    is_timed_command,
)

SECONDS_PER_BENCHMARK = 10.0
SECONDS_PER_OPEN_ENDED_BENCHMARK = 30.0
SECONDS_TO_EXPLAIN, MOST_FAILURES_EXPLAINED = 10.0, 3  # each, when nobody has asked


def _ignore(news: object) -> None:
    """The default for news that nobody listens to."""


@dataclass(frozen=True)
class Session:
    """Where and how to measure, and who is told how it goes."""

    machine: Machine
    settings: Settings
    on_progress: Callable[[Progress], None] = _ignore
    announce: Callable[[str], None] = _ignore
    on_checkpoint: Callable[[Record], None] | None = None
    warn: Callable[[str], None] = _ignore
    revisions: Revisions | None = None  # those that are being compared
    pacing: Pacing = field(default_factory=Pacing)

    def with_settings(self, **changes: object) -> "Session":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def compare(self, spec: BenchmarkSpec) -> Report:
        if len(expand(spec)[0].variants) < 2:
            needs = {
                "--max-slowdown": self.settings.max_slowdown is not None,
                "--explain": self.settings.explain,
                "--slice": getattr(spec, "slice", None),
                "--same-output": getattr(spec, "same_output", None),
            }
            for flag in filter(needs.get, needs):
                raise AbstatError(f"{flag} needs at least two variants, or one with --param")
        return self.measure([spec])

    def measure(
        self,
        specs: Sequence[BenchmarkSpec],
        notes: Sequence[Caveat] = (),
        layouts: Mapping[str, Layouts] | None = None,
    ) -> Report:
        """After an interrupt or an error, the report holds the finished rounds, and says so.

        `layouts` holds, by name, the benchmarks whose programs have several.
        """
        specs = [expanded for spec in specs for expanded in expand(spec)]
        for spec in specs:
            _check_metrics(spec, self.settings)
        record = self._record(specs, _plan_for(specs, self.settings), tuple(notes), layouts or {})
        while True:
            try:
                return report_on(record)
            except AbstatError as error:  # it cannot be judged, but no reading may be lost for that
                record = replace(record, ended="failed", error=str(error))
            except KeyboardInterrupt:  # the report is moments away, and the readings are costly
                record = replace(record, ended="interrupted")

    def footprints(self, specs: Sequence[CommandSpec]) -> dict[str, list[Footprint | None]]:
        """What one untimed run of each variant touches. Errors are left for the measuring."""
        found: dict[str, list[Footprint | None]] = {s.name: [None] * len(s.variants) for s in specs}
        with contextlib.suppress(AbstatError), Workbench(self.machine, self.settings) as bench:
            for spec in specs:
                found[spec.name] = list(map(Runner(spec, bench).watch, range(len(spec.variants))))
        return found

    def rows_of(self, spec: PythonSuiteSpec) -> tuple[list[SuiteRow], list[Caveat]]:
        with Workbench(self.machine, self.settings) as bench:
            return discover(spec, bench)

    def _record(
        self,
        specs: Sequence[BenchmarkSpec],
        plan: Plan,
        notes: tuple[Caveat, ...],
        layouts: Mapping[str, Layouts],
    ) -> Record:
        if not specs:
            return Record((), plan, notes=notes, revisions=self.revisions)
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        keep_going = unsettled if plan.sequential else None
        scheduler, record = None, None
        try:
            with Workbench(self.machine, self.settings) as bench:
                _build(specs, bench)
                scheduler = Scheduler(
                    [_executor_for(spec, bench, layouts.get(spec.name)) for spec in specs],
                    Record(
                        (),
                        plan,
                        facts_at(self.machine, bench.placement),
                        notes,
                        date,
                        revisions=self.revisions,
                    ),
                    self.machine,
                    keep_going,
                    Listeners(self.on_progress, self.on_checkpoint, self.warn),
                )
                record = scheduler.run()
                if self.on_checkpoint and record.ended != "complete":  # cleaning up may hang
                    self.on_checkpoint(record)
                if self.settings.explain and record.ended == "complete":
                    record = self._explained(record, scheduler)
        except KeyboardInterrupt:
            if scheduler is None:
                raise
            return replace(record or scheduler.record(), ended="interrupted")
        except AbstatError as error:  # from the last --cleanup
            if record is None:
                raise
            if record.ended == "complete":
                record = replace(record, ended="failed")
            return replace(record, error=record.error or str(error))
        assert record is not None
        return record

    def _explained(self, record: Record, scheduler: Scheduler) -> Record:
        plan, by_itself = record.plan, self.settings.explain == "failures"
        names = [
            b.name
            for b in record.benchmarks
            if len(b.variants) > 1 and all(v.has_data for v in b.variants)
        ]
        seconds = plan.max_time and plan.max_time / len(record.benchmarks)
        if by_itself:
            names = _failed_on_time(record)[:MOST_FAILURES_EXPLAINED]
            seconds = seconds and min(max(seconds, SECONDS_TO_EXPLAIN / 2), SECONDS_TO_EXPLAIN)
        if not names:
            return record
        self.announce("sampling, to explain the difference")
        if self.on_checkpoint:
            self.on_checkpoint(record)
        allowance = Allowance(None if plan.blocks else seconds, plan.blocks, by_itself)
        return with_samples(record, scheduler.sources_of(names), allowance, self.machine.now)


def _failed_on_time(record: Record) -> list[str]:
    """The worst first."""
    with contextlib.suppress(AbstatError):
        results = (r for r in report_on(record).results if r.benchmark.mode != "results")
        timed = (
            c for r in results for m in r.metrics.values() if m.name in TIMES for c in m.comparisons
        )
        failed = sorted((c for c in timed if c.gate == "fail"), key=lambda c: -(c.change or 0))
        return list(dict.fromkeys(c.benchmark for c in failed))
    return []


def _build(specs: Sequence[BenchmarkSpec], bench: Workbench) -> None:
    """Run each variant's --build, once however many benchmarks share it."""
    builds = {
        (index, variant.build): (variant, spec.shell)
        for spec in specs
        if isinstance(spec, CommandSpec)
        for index, variant in enumerate(spec.variants)
    }
    programs: dict[object, str | None] = {}
    for spec in (spec for spec in specs if isinstance(spec, CommandSpec)):
        for variant in spec.variants:
            run = variant.text, variant.setup, variant.prepare, repr(variant.env)
            if programs.setdefault(run, variant.build) != variant.build:
                raise AbstatError(
                    f"--build: {variant.text!r} would run only the last of its builds. Give each "
                    "its own path, as in --build 'make OUT=prog-{n}' './prog-{n}'"
                )
    for variant, shell in builds.values():
        bench.hooks.run(variant.build, "--build", variant, shell)


def _executor_for(spec: BenchmarkSpec, bench: Workbench, layouts: Layouts | None) -> Executor:
    executor: Executor
    if isinstance(spec, CommandSpec):
        executor = command_executor(spec, bench)
    elif isinstance(spec, PythonSuiteSpec):
        executor = SuitePairs(spec, bench)
    else:
        assert isinstance(spec, KernelSpec)
        executor = WorkerSets(spec, bench)
    return AcrossLayouts(executor, layouts) if layouts else executor


def _check_metrics(spec: BenchmarkSpec, settings: Settings) -> None:
    """Refuse, before measuring, a metric that this kind of benchmark never has."""
    if isinstance(spec, KernelSpec | PythonSuiteSpec):
        known = measurable("kernels")
        if isinstance(spec, KernelSpec) and any(is_native(v.text) for v in spec.variants):
            known.remove("allocation")
    elif is_timed_command(spec):
        known = measurable("commands")
    else:
        return
    for name in spec.metric or settings.metric:
        if name not in known:
            raise AbstatError(f"--metric {name}: {spec.name} measures only {', '.join(known)}")


def _plan_for(specs: Sequence[BenchmarkSpec], settings: Settings) -> Plan:
    """The settings with their defaults written out, so that the record says what was done."""
    margins = [settings.max_slowdown, *(spec.max_slowdown for spec in specs)]
    gated = any(margin is not None for margin in margins)
    sequential = settings.precision is not None or (gated and settings.blocks is None)
    stopping: Stopping = "anytime"
    if sequential:
        stopping = "looks" if gated else "width"
    blocks, max_time = settings.blocks, settings.max_time
    if blocks and not all(isinstance(spec, CommandSpec) for spec in specs):
        blocks = max(blocks, FEWEST_UNITS)
    if not blocks and not max_time:
        each = SECONDS_PER_OPEN_ENDED_BENCHMARK if sequential else SECONDS_PER_BENCHMARK
        max_time = each * max(1, sum(spec.size for spec in specs))
    return Plan(
        confidence=settings.confidence,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        blocks=blocks,
        max_time=max_time,
        precision=settings.precision,
        sequential=sequential,
        stopping=stopping,
        margin=settings.max_slowdown,
        judged=settings.metric,
        accepted=settings.accept,
        undecided=settings.undecided,
        shard=settings.shard,
        caller=settings.caller,
    )
