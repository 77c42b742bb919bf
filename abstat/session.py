"""Specs and settings in, a judged Report out: the one way that anything is measured."""

import contextlib
import datetime
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from abstat.errors import AbstatError, NothingJudged
from abstat.machine.cores import facts_at
from abstat.machine.footprint import Footprints
from abstat.machine.processes import Watchlist
from abstat.machine.protocol import Machine
from abstat.measure.context import RunContext
from abstat.measure.planning import plan_for
from abstat.measure.progress import Listeners
from abstat.model.caveats import FAILED, SKIPPED
from abstat.model.expansion import expand
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.record import Caveat, Record, Revisions
from abstat.model.report import Report
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    HarnessSuiteSpec,
    KernelSpec,
    Settings,
    WorkerSuiteSpec,
)

# What measures is imported once a core has been chosen, since importing then warms that core.
if TYPE_CHECKING:
    from abstat.measure.executor import Executor
    from abstat.measure.layouts import Layouts
    from abstat.measure.scheduler import RowGroup
    from abstat.tools.protocol import Listing


@dataclass(frozen=True)
class Session(Listeners):
    """Where and how to measure, and who is told how it goes."""

    machine: Machine
    settings: Settings
    revisions: Revisions | None = None  # those that are being compared
    pacing: Pacing = field(default_factory=Pacing)

    def with_settings(self, **changes: object) -> "Session":
        """The same session, with some of its settings changed."""
        return replace(self, settings=self.settings.model_copy(update=changes))

    def compare(self, spec: BenchmarkSpec) -> Report:
        """Measure one spec from the command line, refusing flags that need a second variant."""
        self.settings.check_gate_flags(is_gated=self.settings.margin is not None)
        if len(expand(spec)[0].variants) < 2 and not getattr(spec, "pair", None):
            is_given = {
                "--max-slowdown": self.settings.max_slowdown is not None,
                "--min-speedup": self.settings.min_speedup is not None,
                "--metric-margin": self.settings.metric_margin,
                "--explain": self.settings.explain,
                "--slice": getattr(spec, "slice", None),
                "--same-output": getattr(spec, "same_output", None),
            }
            for flag in is_given:
                if is_given[flag]:
                    raise AbstatError(f"{flag} needs at least two variants, or one with --param")
        return self.measure([spec])

    def measure(self, specs: Sequence[BenchmarkSpec], notes: Sequence[Caveat] = ()) -> Report:
        """Measure and judge."""
        return self.judge(self.record(specs, notes))

    def record(
        self,
        specs: Sequence[BenchmarkSpec],
        notes: Sequence[Caveat] = (),
        *,
        layouts: "Mapping[str, Layouts] | None" = None,
        footprints: Mapping[str, Footprints] | None = None,
        touched_by: Mapping[str, Set[str]] | None = None,
        earlier: Record | None = None,
        only_screen: bool = False,
    ) -> Record:
        """Measure. After an interrupt or an error, the record holds the finished samples.

        `layouts` holds, by name, the specs whose programs have several. `footprints` are the
        survey's, by row, and `touched_by` holds the changes that each row meets. The rows and
        notes of an `earlier` record are kept in the new one.
        """
        specs = [expanded for spec in specs for expanded in expand(spec)]
        if earlier and not specs:
            return replace(earlier, notes=(*earlier.notes, *notes))
        plan = plan_for(specs, self.settings, self.pacing, self.warn)
        blank = Record((), plan, notes=tuple(notes), revisions=self.revisions)
        if earlier:
            blank = replace(blank, benchmarks=earlier.benchmarks, notes=(*earlier.notes, *notes))
        if not specs:
            return blank
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        blank = replace(blank, date=date)
        return self._filled_in(
            blank, specs, layouts or {}, footprints or {}, touched_by or {}, only_screen
        )

    def judge(self, record: Record) -> Report:
        """The report on a new record. No reading is lost, even if the record cannot be judged."""
        from abstat.analysis.reports import report_on

        self.activity.begin("analysing")
        while True:
            try:
                return report_on(record)
            except AbstatError as error:
                if isinstance(error, NothingJudged) and not record.benchmarks:
                    raise _with_reasons(error, record.notes) from None
                record = replace(record, ended="failed", error=str(error))
            except KeyboardInterrupt:
                # The report is moments away, and the readings are costly.
                record = replace(record, ended="interrupted")

    def listings_of(self, spec: BenchmarkSpec) -> list["Listing"]:
        """What a tool's suite has in each variant."""
        self.announce(f"collecting {spec.name}")
        self.activity.begin("collecting", spec.name)
        with self._context() as context:
            return _executor_for(spec, context).list_rows()

    def tried(self, spec: BenchmarkSpec) -> "Listing":
        """A lone variant's rows with their references, if the tool's listing gives none."""
        with self._context() as context:
            return _executor_for(spec, context).try_rows()

    def trace(self, spec: BenchmarkSpec, watchlist: Watchlist) -> Mapping[str, Footprints]:
        """What one untimed run of each row touches. Errors are left for the measuring to meet."""
        self.activity.begin("tracing", spec.name)
        with contextlib.suppress(AbstatError), self._context() as context:
            context.watchlist = watchlist
            return _executor_for(spec, context).trace()
        return {}

    def _overtime(self, plan: Plan) -> float:
        """A check that nobody has limited is better late than undecided."""
        is_gated_check = self.revisions is not None and plan.stopping == "looks"
        if not is_gated_check or self.settings.max_time:
            return 0.0
        return min(plan.max_time or 0.0, self.pacing.most_overtime)

    def _context(self) -> RunContext:
        return RunContext(self.machine, self.settings, self.pacing, self)

    def _filled_in(
        self,
        blank: Record,
        specs: Sequence[BenchmarkSpec],
        layouts: Mapping[str, "Layouts"],
        footprints: Mapping[str, Footprints],
        touched_by: Mapping[str, Set[str]],
        only_screen: bool,
    ) -> Record:
        """Measure. Whatever goes wrong afterwards, the readings are kept."""
        scheduler = None
        record = None
        try:
            with self._context() as context:
                from abstat.measure.scheduler import Scheduler

                context.footprints = footprints
                groups = _groups_of(specs, layouts, context, only_screen=only_screen)
                blank = replace(blank, machine=facts_at(self.machine, context.placement))
                overtime = self._overtime(blank.plan)
                scheduler = Scheduler(groups, blank, self.machine.now, self.pacing, self, overtime)
                record = scheduler.run()
                if record.ended != "complete":
                    self._save(record)  # cleaning up may hang
                elif self.settings.explain:
                    record = self._explained(record, groups, touched_by, context)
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

    def _save(self, record: Record) -> None:
        if self.on_checkpoint:
            self.on_checkpoint(record)

    def _explained(
        self,
        record: Record,
        groups: Sequence["RowGroup"],
        touched_by: Mapping[str, Set[str]],
        context: RunContext,
    ) -> Record:
        from abstat.measure.explain import plan_explanations, with_profiles

        only_failures = self.settings.explain == "failures"
        plan = plan_explanations(
            record, groups, touched_by, self.pacing, only_failures=only_failures
        )
        if not plan.benchmarks:
            return record
        self.announce("sampling, to explain the difference")
        self.activity.begin("explaining")
        self._save(record)
        return with_profiles(record, groups, plan, context)


def _groups_of(
    specs: Sequence[BenchmarkSpec],
    layouts: Mapping[str, "Layouts"],
    context: RunContext,
    *,
    only_screen: bool,
) -> list["RowGroup"]:
    """A group of rows for each spec, with the spec's commands built."""
    from abstat.measure.commands.building import build_commands
    from abstat.measure.layouts import LayoutCycle
    from abstat.measure.scheduler import RowGroup

    kinds = [_kind_of_executor(spec) for spec in specs]
    context.mark_warmed_so_far()
    build_commands(specs, context)
    groups = []
    for spec, kind in zip(specs, kinds, strict=True):
        cycle = LayoutCycle(layouts[spec.name], context) if spec.name in layouts else None
        groups.append(RowGroup(kind(spec, context), cycle, is_screened=only_screen))
    return groups


def _executor_for(spec: BenchmarkSpec, context: RunContext) -> "Executor":
    return _kind_of_executor(spec)(spec, context)


def _kind_of_executor(spec: BenchmarkSpec) -> Callable[[Any, RunContext], "Executor"]:
    """Each executor is imported only when it is needed, for a quick start."""
    if isinstance(spec, KernelSpec | WorkerSuiteSpec):
        from abstat.measure.kernels.executor import Kernels

        return Kernels
    if isinstance(spec, HarnessSuiteSpec):
        from abstat.measure.harnesses.executor import HarnessSuite

        return HarnessSuite
    assert isinstance(spec, CommandSpec)
    if spec.mode == "servers":
        from abstat.measure.servers.executor import Servers

        return Servers
    if spec.pair:
        from abstat.measure.commands.paired import PairedResults

        return PairedResults
    if spec.mode == "results":
        from abstat.measure.commands.reported import ReportedCommands

        return ReportedCommands
    from abstat.measure.commands.timed import TimedCommands

    return TimedCommands


def _with_reasons(error: NothingJudged, notes: Sequence[Caveat]) -> AbstatError:
    """If the rows were found and then skipped themselves, say why."""
    reasons = [note.text for note in notes if note.code in (SKIPPED.code, FAILED.code)]
    if not reasons:
        return error
    return AbstatError(f"nothing was measured: {reasons[0]}")
