"""The executor for a harness's suite: each row is a program that times itself."""

import contextlib
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint, Footprints
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.commands.harness_listing import list_in_harness
from abstat.measure.commands.harness_runs import HarnessRuns, LeapSeen
from abstat.measure.commands.long_runs import Changes, changes_in, long_runs_differ
from abstat.measure.commands.profiled import groups_of
from abstat.measure.commands.reported import ReportedCommands
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    Description,
    Executor,
    Observation,
    ReadyRow,
    RowSample,
    SampleRequest,
    Started,
)
from abstat.measure.failures import RunFailed, tail
from abstat.measure.rounds import Round
from abstat.model.record import Benchmark, Variant
from abstat.model.specs import CommandSpec, CommandVariant, HarnessSuiteSpec, SuiteRow, ToolRow
from abstat.tools.known import harnesses
from abstat.tools.protocol import Listing

_LENGTHENED = "long runs, since short ones showed another change"
_NO_LEAP = "runs of libtest's own length, since it reads the clock, calls iter twice or is static"


class _Process:
    """Rows that one program runs together, in the variants that have any of them."""

    _budget: Budget  # once it has started

    def __init__(
        self, rows: Sequence[SuiteRow], spec: HarnessSuiteSpec, context: RunContext
    ) -> None:
        self.name = f"{spec.name}/{rows[0].name}"
        self.size = len(rows)
        self._spec = spec
        self._context = context
        self._patience = context.patience_for(spec) if self.size == 1 else None
        self._selectors = {f"{spec.name}/{row.name}": row.keys for row in rows}
        self._present: list[int] = []  # the variants; the commands below know them by position
        rows_by_position = []
        for index in range(len(spec.variants)):
            own_rows = [_in_harness(row, index) for row in rows if row.sides[index]]
            if own_rows:
                self._present.append(index)
                rows_by_position.append(own_rows)
        self._runs = HarnessRuns(harnesses()[spec.tool], rows_by_position, context)
        self._commands = ReportedCommands(self._command_spec(rows_by_position), context, self._runs)
        self._benchmarks: dict[str, Benchmark] = {}  # as they were last described
        self._changes: list[Changes] = []  # in each round by the present method
        self._run_length: str | None = None  # what it became and why, if it was changed
        self._changed_at = 0.0  # seconds into the whole run

    def _command_spec(self, rows_by_position: Sequence[Sequence[ToolRow]]) -> CommandSpec:
        spec = self._spec
        variants = []
        for index, rows in zip(self._present, rows_by_position, strict=True):
            variant = spec.variants[index]
            fields = {"name": variant.label, "text": shlex.quote(rows[0].program), "results": "-"}
            variants.append(CommandVariant(**{**dict(variant), **fields}))
        return CommandSpec(
            name=spec.name,
            variants=tuple(variants),
            shell=spec.shell,
            runs_per_block=spec.runs_per_block,
            timeout=spec.timeout,
            max_slowdown=spec.max_slowdown,
            metric=spec.metric,
            margins=spec.margins,
            slice=spec.slice,
        )

    def start(self, budget: Budget) -> ReadyRow:
        self._budget = budget
        with self._naming_failures():
            try:
                ready = self._warm_up(budget)
            except (LeapSeen, RunFailed) as failure:
                ready = self._warm_up_without_leap(failure)
        is_one_sided = len(self._present) < len(self._spec.variants)
        return replace(ready, name=self.name, size=self.size, is_one_sided=is_one_sided)

    def _warm_up(self, budget: Budget) -> ReadyRow:
        self._runs.calibrate(self._commands.runner, budget, self._patience)
        (ready,) = self._commands.start(budget).rows
        return ready

    def _warm_up_without_leap(self, failure: AbstatError) -> ReadyRow:
        """Begin again if the leap of the clock may be to blame, and otherwise pass the error on."""
        if not self._runs.leaps:
            raise failure
        self._runs.leaps = False
        spec = self._commands.spec
        if spec.slice is None:
            # In turns a clock can stand still for a moment, and libtest sizes its run by one.
            spec = spec.model_copy(update={"slice": False})
        self._change_run_length(spec, _NO_LEAP)
        return self._warm_up(self._budget)

    def _change_run_length(self, spec: CommandSpec, why: str) -> None:
        """Forget the rounds so far. The new commands have yet to be started."""
        self._commands = ReportedCommands(spec, self._context, self._runs)
        self._run_length = why
        self._changed_at = self._context.elapsed()

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except RunFailed as failure:
            # Test runners say what went wrong on stdout.
            log = tail(failure.job.stdout) + tail(failure.job.stderr)
            raise AbstatError(f"{self.name}: {failure.summary}{log}") from None

    def take_sample(self, request: SampleRequest) -> RowSample | None:
        present = [variant for variant in request.round.order if variant in self._present]
        round = replace(request.round, order=tuple(map(self._present.index, present)))
        self._runs.vary_work(round.draw)
        self._runs.move_programs(self._commands.spec.variants, round.draw)
        with self._naming_failures():
            try:
                return self._sample(replace(request, round=round))
            except (LeapSeen, RunFailed) as failure:
                self._warm_up_without_leap(failure)
                return RowSample([], starts_over=True)

    def _sample(self, request: SampleRequest) -> RowSample | None:
        sample = self._commands.take_sample(request).get(self._spec.name)
        if sample is None or sample.starts_over:
            self._changes.clear()
            return sample
        measured = [seen for seen in sample.observations if seen.block.role == "measured"]
        changes = changes_in(measured)
        if not changes:
            return sample
        self._changes.append(changes)
        is_due = len(self._changes) == self._context.pacing.rounds_before_long
        if not is_due or not self._needs_long_runs(request.round):
            return sample
        self._runs.lengthen()
        self._change_run_length(self._commands.spec, _LENGTHENED)
        self._commands.start(self._budget)
        return RowSample([], starts_over=True)

    def _needs_long_runs(self, round: Round) -> bool:
        if not self._runs.plan_long_run():
            return False

        def run_long_round() -> Changes:
            return changes_in(self._commands.run_aside(round))

        try:
            return long_runs_differ(self._changes, run_long_round, self._context.pacing)
        except (LeapSeen, RunFailed):
            return True  # the rounds that count will show whether turns or the row are at fault

    def trace(self) -> list[Footprint | None]:
        return self._commands.runner.watch_each(self._patience)

    def confirm(self) -> bool:
        return self._commands.confirm(self.name)

    def describe(self, observations: Sequence[Observation]) -> Description:
        observations = list(map(self._abandoned_if_early, observations))
        benchmarks, notes = self._commands.describe(self.name, observations)
        self._benchmarks = {benchmark.name: benchmark for benchmark in benchmarks}
        return Description(list(map(self._in_suite, benchmarks)), notes)

    def _abandoned_if_early(self, observation: Observation) -> Observation:
        """Runs of another length are no witness to these, so even their controls go."""
        if (observation.block.start or 0.0) >= self._changed_at:
            return observation
        return observation._replace(block=replace(observation.block, role="abandoned"))

    def _in_suite(self, benchmark: Benchmark) -> Benchmark:
        """With every variant of the suite, and only its time judged unless more is asked for."""
        variants = [Variant(variant.label) for variant in self._spec.variants]
        for index, variant in zip(self._present, benchmark.variants, strict=True):
            variants[index] = replace(variant, command=self._selectors[benchmark.name].get(index))
        metrics = {}
        for name, metric in benchmark.metrics.items():
            if name in self._spec.higher_is_better:
                metric = replace(metric, higher_is_better=True, undirected=False)
            metrics[name] = replace(metric, incidental=name != "wall")
        method = "; ".join(filter(None, [benchmark.method, self._run_length]))
        return replace(benchmark, variants=tuple(variants), metrics=metrics, method=method or None)

    def profile(self, round: Round, names: Collection[str]) -> dict[str, dict[int, Profile]]:
        commands = self._commands
        groups = groups_of(round, sliced=commands.takes_turns)
        found: dict[str, dict[int, Profile]] = {}
        for name in self._benchmarks.keys() & names:
            own_name = name.removeprefix(f"{self._spec.name}/")
            found[name] = {}
            for group in groups:
                found[name] |= self._runs.profile(commands.runner, commands.cpus, group, own_name)
            for variant, profile in found[name].items():
                # The harness chose how much to do, so the samples only share out the time of one.
                blocks = self._benchmarks[name].variants[variant].measured
                profile.cpu = fmean(fmean(block.readings["wall"]) for block in blocks)
        return found


def _in_harness(row: SuiteRow, index: int) -> ToolRow:
    harness_row = row.sides[index]
    assert harness_row is not None
    return harness_row.model_copy(update={"name": row.name})


class HarnessSuite(Executor):
    """A sample is a round of each row that is due, so both sides are always in the same row."""

    spec: HarnessSuiteSpec

    def __init__(self, spec: HarnessSuiteSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._processes: dict[str, _Process] = {}

    def start(self, budget: Budget) -> Started:
        """Find how much work each row needs, and whether it can take turns."""
        return Started(self._warmed_up(rows, budget) for rows in _by_process(self.spec.found))

    def _warmed_up(self, rows: Sequence[SuiteRow], budget: Budget) -> ReadyRow:
        now = self._context.machine.now
        began = now()
        process = _Process(rows, self.spec, self._context)
        self._context.activity.begin("warming up", process.name)
        try:
            ready = process.start(budget)
            self._processes[process.name] = process
        except AbstatError as error:
            ready = ReadyRow(process.name, size=process.size, failure=error)
        return replace(ready, seconds=now() - began)

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Run one round of each row."""
        now = self._context.machine.now
        samples = {}
        for name in request.rows:
            self._context.activity.begin("measuring", name)
            began = now()
            try:
                sample = self._processes[name].take_sample(request)
            except AbstatError as error:
                sample = RowSample([], failure=error)
            if sample:
                samples[name] = replace(sample, seconds=now() - began)
        return samples

    def list_rows(self) -> list[Listing]:
        return list_in_harness(self.spec, self._context)

    def trace(self) -> Mapping[str, Footprints]:
        """Trace a short run of each row."""
        footprints = {}
        for rows in _by_process(self.spec.found):
            process = _Process(rows, self.spec, self._context)
            self._context.activity.begin("tracing", process.name)
            footprints[process.name] = process.trace()
        return footprints

    def confirm(self, row: str) -> bool:
        """Check a row's turns against all of its controls."""
        return self._processes[row].confirm()

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """The benchmarks of the rows that share this one's process."""
        return self._processes[row].describe(observations)

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Profile each row by itself."""
        if not harnesses()[self.spec.tool].can_be_profiled:
            raise CannotSample(f"abstat cannot name the functions in {self.spec.tool}'s benchmarks")
        profiles: dict[str, dict[int, Profile]] = {}
        for process in self._processes.values():
            profiles |= process.profile(round, rows)
        return profiles


def _by_process(rows: Sequence[SuiteRow]) -> list[list[SuiteRow]]:
    groups: dict[tuple[str, str], list[SuiteRow]] = {}
    for row in rows:
        process = next(filter(None, row.sides)).process
        key = ("row", row.name) if process is None else ("process", process)
        groups.setdefault(key, []).append(row)
    return list(groups.values())
