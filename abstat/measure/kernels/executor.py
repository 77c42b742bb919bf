"""The executor for kernels and suites. A kernel is a suite of one row."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TypeVar

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints, shared_path
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.addresses import SharedAddresses
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    ColdRequest,
    ColdRuns,
    Executor,
    ReadyRow,
    RowSample,
    SampleRequest,
)
from abstat.measure.kernels.calibration import calibrate
from abstat.measure.kernels.listing import RowSpec, list_in_workers, row_specs
from abstat.measure.kernels.replies import Tried
from abstat.measure.kernels.row import FigureRow, TimedRow
from abstat.measure.kernels.tool_runs import PlainLives, RowInPlainLives
from abstat.measure.kernels.workers import Purpose, Workers, WorkerSpec
from abstat.measure.lives import life_length
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation
from abstat.measure.progress import Phase
from abstat.measure.reference import ApartFromTool
from abstat.measure.rounds import Round
from abstat.model import caveats
from abstat.model.cold import ColdRun
from abstat.model.record import Caveat
from abstat.tools.protocol import Listing

T = TypeVar("T")


class Kernels(Executor):
    """A sample is a life: a new worker for each variant, which runs every row that is due."""

    spec: WorkerSpec

    def __init__(self, spec: WorkerSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._workers = Workers(spec, context)
        self._rows: dict[str, TimedRow | FigureRow] = {}
        self._plain_lives = PlainLives(row_specs(spec), self._workers, context)
        self._apart: dict[str, ApartFromTool] = {}  # for each row that has a reference
        self._addresses = SharedAddresses(context.pacing)
        self._notes: dict[str, list[Caveat]] = defaultdict(list)  # by row

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        """Run each row once as its author wrote it, and then see how to time it."""
        pacing = self._context.pacing
        shortest = pacing.shortest_suite_life
        specs = {row.name: row for row in row_specs(self.spec)}
        for name, seconds, rows in self._each_row(
            specs,
            "warming up",
            self._workers.trial_life,
            lambda name: self._try_out(specs[name], budget),
        ):
            if isinstance(rows, AbstatError):
                rows = [ReadyRow(name, failure=rows)]
            for ready in rows:
                sample_time = ready.sample_time + self._workers.starting_time / len(specs)
                if self.spec.tool:
                    sample_time += life_length(shortest, sample_time, budget.seconds, pacing)
                yield replace(ready, seconds=seconds / len(rows), sample_time=sample_time)
        if all(self._notes.get(name) and name not in self._rows for name in specs):
            first, *_ = self._notes[next(iter(specs))]
            raise AbstatError(f"{self.spec.name}: nothing runs. {first.text}")
        if not budget.is_screen:  # a traced life would cost more than the screen's few rounds
            self._let_long_calls_take_turns()

    def _each_row(
        self,
        names: Iterable[str],
        phase: Phase,
        life: Callable[[], AbstractContextManager[None]],
        act: Callable[[str], T],
    ) -> Iterator[tuple[str, float, T | AbstatError]]:
        """Act on each row, and give its seconds and the result, or the error by which it broke.

        That ends the life, and the other rows get a new one.
        """
        now = self._context.machine.now
        waiting = deque(names)
        while waiting:
            name = None  # of the row that is running
            try:
                with life():
                    while waiting:
                        name = waiting.popleft()
                        self._context.activity.begin(phase, name)
                        began = now()
                        result = act(name)
                        yield name, now() - began, result
                    name = None
            except AbstatError as error:
                if name is None:
                    raise
                yield name, now() - began, error

    def _let_long_calls_take_turns(self) -> None:
        rows = [row for row in self._timed_rows().values() if row.would_gain_from_turns]
        if not rows or not self._context.hooks.can_coexist(self.spec.variants):
            return
        self._context.activity.begin("tracing", self.spec.name)
        try:
            traces = self._context.footprints.get(next(iter(self._rows)), ())
            if not self._are_apart(traces):
                traces = self._workers.trace([row.keys for row in rows])
        except AbstatError:  # whole calls need no evidence
            return
        if self._are_apart(traces):
            for row in rows:
                row.take_turns()

    def _are_apart(self, traces: Footprints) -> bool:
        footprints = [trace for trace in traces if trace and not trace.objection]
        names = [variant.label for variant in self.spec.variants]
        return len(footprints) == len(names) and not shared_path(footprints, names)

    def _try_out(self, row_spec: RowSpec, budget: Budget) -> list[ReadyRow]:
        """Make a row ready, in the variants that do not skip the row. It may give a second row."""
        notes = self._notes[row_spec.name]
        patience = self._context.patience_for(self.spec)
        trials = {}
        tried = self._workers.try_row(
            row_spec.keys, keep_value=row_spec.same_output, patience=patience
        )
        for variant, trial in tried.items():
            if trial.unmeasured:
                notes.append(caveats.UNMEASURED.caveat(row_spec.name, why=trial.unmeasured))
            elif trial.skipped is None:
                trials[variant] = trial
            else:
                notes.append(caveats.SKIPPED.caveat(name=row_spec.name, why=f" ({trial.skipped})"))
        if not trials:
            return [ReadyRow(row_spec.name, is_empty=True)]
        row_spec = replace(row_spec, keys={variant: row_spec.keys[variant] for variant in trials})
        if row_spec.figure:
            name = row_spec.name
            self._rows[name] = FigureRow(row_spec, row_spec.figure, self.spec, self._workers)
            return [ReadyRow(name, is_one_sided=len(trials) < len(self.spec.variants))]
        drained = sorted({trial.drained for trial in trials.values() if trial.drained})
        if not drained or any(trial.wants_refresh for trial in trials.values()):
            return [self._timed_row(row_spec, trials, budget)]
        return self._rows_for_iterator(row_spec, trials, drained[0], budget)

    def _rows_for_iterator(
        self, row_spec: RowSpec, trials: Mapping[int, Tried], kind: str, budget: Budget
    ) -> list[ReadyRow]:
        """A row that runs the iterator to its end, and one for the call that its tool times."""
        self._notes[row_spec.name].append(caveats.DRAINED.caveat(row_spec.name, kind=kind))
        whole = {variant: replace(trial, reference=None) for variant, trial in trials.items()}
        rows = [self._timed_row(row_spec, whole, budget)]
        if all(trial.drained and trial.reference for trial in trials.values()):
            name = f"{row_spec.name}/call"
            self._notes[name].append(caveats.ONLY_THE_CALL.caveat(name, kind=kind))
            undrained = {
                variant: replace(trial, learnt={**trial.learnt, "endless": True})
                for variant, trial in trials.items()
            }
            rows.append(self._timed_row(replace(row_spec, name=name), undrained, budget))
        return rows

    def _timed_row(
        self, row_spec: RowSpec, trials: Mapping[int, Tried], budget: Budget
    ) -> ReadyRow:
        name = row_spec.name
        plan = calibrate(row_spec, trials, self._workers, self.spec, budget, self._context)
        if any(trial.drained and trial.reference for trial in trials.values()):
            plan = replace(plan, floor=None)  # the whole row guards work that the loop could hide
        references = {variant: trial.reference for variant, trial in trials.items()}
        if any(references.values()) and not any(each.wants_refresh for each in trials.values()):
            row_spec = replace(row_spec, references=references)
            runs = RowInPlainLives(self._plain_lives, row_spec)
            self._apart[name] = ApartFromTool(
                runs, self._context.pacing, is_screen=budget.is_screen
            )
        self._rows[name] = TimedRow(row_spec, plan, self.spec, self._workers, budget, self._context)
        return ReadyRow(
            name,
            sample_time=plan.entering_time + plan.round_time,
            is_one_sided=len(trials) < len(self.spec.variants),
        )

    def _why_unmeasured(self, row: str) -> str | None:
        """A worker has no nearer way to the tool's, so the tool's objection ends a row."""
        return self._apart[row].objection if row in self._apart else None

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        samples: dict[str, RowSample] = {}
        names = [name for name in request.rows if not self._why_unmeasured(name)]
        if not names:
            return samples
        is_apart = "apart" in request.plain.values()  # for all the rows, which share the life
        if is_apart:
            request = replace(request, plain={})
        life = functools.partial(
            self._workers.living,
            request.round,
            self._cpus_for_loading(),
            shares_addresses=self._shares_addresses and not is_apart,
        )
        began = self._context.machine.now()
        for name, seconds, observations in self._each_row(
            names,
            "measuring",
            life,
            lambda name: self._rows[name].live(request),
        ):
            if isinstance(observations, AbstatError):
                samples[name] = RowSample([], seconds, failure=observations)
            elif is_apart:
                samples[name] = RowSample(
                    [each.with_role("apart") for each in observations], seconds
                )
            else:
                samples[name] = RowSample(observations, seconds)
        own_times = {name: sample.seconds or 0.0 for name, sample in samples.items()}
        starting = (self._context.machine.now() - began - sum(own_times.values())) / len(samples)
        return {
            name: replace(samples[name], seconds=own_times[name] + starting) for name in samples
        }

    def run_cold(self, request: ColdRequest) -> ColdRuns:
        """In one new life. A suite's worker forks for each row, and a kernel has only one."""
        timed = self._timed_rows()
        if self._workers.are_local:
            return {}

        def run_row(name: str) -> Mapping[int, ColdRun]:
            plan = timed[name].calibration
            order = [variant for variant in request.round.order if variant in plan.entries]
            return self._workers.run_cold(
                {variant: plan.entries[variant] for variant in order},
                plan.cpus,
                counts=name in request.counted,
                keep_value=name in request.answered,
            )

        purpose: Purpose = "count" if request.counted else "time"
        life = functools.partial(
            self._workers.living, request.round, self._cpus_for_loading(), purpose
        )
        names = [name for name in request.rows if name in timed]
        runs = {}
        for name, _, own in self._each_row(names, "examining", life, run_row):
            if not isinstance(own, AbstatError):  # a row may need what an earlier one has left
                runs[name] = own
        return runs

    def list_rows(self) -> list[Listing]:
        return list_in_workers(self._workers)

    def try_rows(self) -> Listing:
        listed = {row.name: row.latest for row in self.spec.found}

        def try_row(name: str) -> Tried:
            return self._workers.try_row({0: listed[name].selector})[0]

        rows = []
        failed = {}
        life = self._workers.trial_life
        for name, _, tried in self._each_row(listed, "collecting", life, try_row):
            if isinstance(tried, AbstatError):
                failed[name] = str(tried)
            else:
                rows.append(listed[name].model_copy(update={"reference": tried.reference}))
        return Listing(rows=rows, failed=failed)

    def trace(self) -> Mapping[str, Footprints]:
        """Trace one life of all the rows, since what one reads may be kept for another."""
        rows = row_specs(self.spec)
        footprints = self._workers.trace([row.keys for row in rows])
        return {row.name: footprints for row in rows}

    def _timed_rows(self) -> dict[str, TimedRow]:
        return {name: row for name, row in self._rows.items() if isinstance(row, TimedRow)}

    def _cpus_for_loading(self) -> Sequence[int]:
        """No core in particular, if any row is parallel and needs its thread pools."""
        are_pinned = all(row.calibration.cpus for row in self._timed_rows().values())
        return self._context.placement.cpus if are_pinned else ()

    @property
    def _shares_addresses(self) -> bool:
        has_processes = len(self.spec.variants) > 1 and not self._workers.are_local
        return has_processes and not self._addresses.objection

    def methods(self, row: str) -> Sequence[Method]:
        timed = self._rows.get(row)
        methods = timed.methods if isinstance(timed, TimedRow) else []
        if self._shares_addresses:
            methods.append(self._addresses)
        return [self._apart[row], *methods] if row in self._apart else methods

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        if row not in self._rows:
            return Description(None, self._notes[row])
        if why := self._why_unmeasured(row):
            return Description(None, [caveats.UNMEASURED.caveat(row, why=why)])
        benchmark, notes = self._rows[row].describe(observations)
        if benchmark and self._addresses.remark:
            remarks = filter(None, [benchmark.method, self._addresses.remark])
            benchmark = replace(benchmark, method="; ".join(remarks))
        return Description(benchmark, [*self._notes[row], *notes])

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Profile the rows in a life of their own."""
        timed = {name: row for name, row in self._timed_rows().items() if name in rows}
        if not timed:
            raise CannotSample("it gives its own figure, and is not timed")
        with self._workers.living(round, self._cpus_for_loading(), "profile"):
            share_of_starting = self._workers.starting_time / len(timed)
            seconds = max(self._context.pacing.profiled_time, share_of_starting)
            return {name: row.profile(round.draw, seconds) for name, row in timed.items()}
