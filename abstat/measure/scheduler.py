"""The one scheduler: it gives each row samples until the plan, or the analysis, says stop."""

import contextlib
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from abstat.analysis import gate, witness
from abstat.analysis.as_built import small_verdicts
from abstat.analysis.reports import analyse
from abstat.analysis.stopping import unsettled
from abstat.errors import AbstatError, explained
from abstat.measure.activity import Activity
from abstat.measure.executor import Budget, Executor, ReadyRow, RowSample, SampleRequest
from abstat.measure.forecast import Forecast
from abstat.measure.layouts import LayoutCycle
from abstat.measure.progress import Listeners, Progress
from abstat.measure.rounds import Round, draw_rounds
from abstat.measure.rows import Row
from abstat.model import caveats
from abstat.model.pacing import Pacing
from abstat.model.record import Benchmark, Caveat, Record


@dataclass
class Suite:
    """An executor and its rows, which are measured together. A command or a kernel has one row."""

    executor: Executor
    layouts: LayoutCycle | None = None
    rows: list[Row] = field(default_factory=list)  # once it has started
    notes: Sequence[Caveat] = ()
    identical: Collection[str] = ()  # the rows, and whole specs, whose sides run the same bytes


class Scheduler:
    """Shares a plan's time among the rows, and gathers their samples into a record."""

    def __init__(
        self,
        suites: Sequence[Suite],
        blank: Record,
        now: Callable[[], float],
        pacing: Pacing,
        listeners: Listeners | None = None,
    ) -> None:
        """`blank` is the record to fill in, and holds the plan."""
        self._suites = suites
        self._blank = blank
        self._plan = blank.plan
        self._now = now
        self._pacing = pacing
        self._listeners = listeners or Listeners()
        budget = self._plan.max_time or math.inf
        self._size = sum(suite.executor.spec.size for suite in suites)
        self._share = budget / self._size  # for each row
        self._activity = self._listeners.activity or Activity(now)
        self._forecast = Forecast(self._plan, self._share, pacing, self._listeners.warn)
        self._failures: dict[str, AbstatError] = {}  # by the name of what failed
        self._rounds: dict[int, Iterator[Round]] = {}  # by the suite's id
        for number, suite in enumerate(suites):
            rng = random.Random(f"{self._plan.seed}/{number}")
            self._rounds[id(suite)] = draw_rounds(len(suite.executor.spec.variants), rng)
        self._began = now()
        self._deadline = self._began + budget
        self._checkpoint_due = self._began + pacing.checkpoint_interval

    @property
    def rows(self) -> list[Row]:
        """The rows of every suite that has started."""
        return [row for suite in self._suites for row in suite.rows]

    def run(self) -> Record:
        """Measure. After an interrupt or an error, the record holds the finished samples."""
        try:
            for suite in self._suites:
                self._start(suite)
                self._measure(suite, suite.rows, spare=None)
            if self._failures and not any(row.has_result for row in self.rows):
                raise next(iter(self._failures.values()))
            self._measure_until_settled(self._still_open(self.rows, self.rows))
            self._measure_until_settled(self._rows_to_reexamine())
            self._measure_until_settled(self._rows_to_measure_as_built())
        except KeyboardInterrupt:
            return replace(self._unfinished_record(), ended="interrupted")
        except (AbstatError, OSError) as error:
            return replace(self._unfinished_record(), ended="failed", error=explained(error))
        return self.record()

    def _unfinished_record(self) -> Record:
        """The record, with a note if some rows are missing from it."""
        record = self.record()
        missing = self._size - sum(row.size for row in self.rows if row.has_result)
        if not record.benchmarks or missing <= 0:
            return record
        note = caveats.NOT_REACHED.caveat(count=missing, total=self._size)
        return replace(record, notes=(*record.notes, note))

    def record(self) -> Record:
        """The record of all that has been measured so far."""
        benchmarks: list[Benchmark] = []
        notes: list[Caveat] = []
        for suite in self._suites:
            notes += suite.notes
            for row in suite.rows:
                if row.has_result:
                    benchmarks += row.describe().benchmarks
                if row.has_result or row.is_empty:  # a note says why a harness skipped it
                    notes += row.describe().notes
        for name, error in self._failures.items():
            notes.append(caveats.CRASHED.caveat(name, error=str(error).removeprefix(f"{name}: ")))
        distinct_notes = (*dict.fromkeys(notes), *self._blank.notes)
        return replace(self._blank, benchmarks=tuple(benchmarks), notes=distinct_notes)

    # Choosing the rows.

    def _measure_until_settled(self, open_rows: Sequence[Row]) -> None:
        """Time that one row leaves unused goes to the rest, once each has had its own share."""
        while open_rows:
            owed = [row for row in open_rows if row.has_own_time]
            served = owed or open_rows
            waiting = set(served)
            for suite in self._suites:
                rows = [row for row in suite.rows if row in waiting]
                if not rows:
                    continue
                spare = None if owed else (self._deadline - self._now()) / len(waiting)
                self._measure(suite, rows, spare)
                waiting.difference_update(rows)
            open_rows = self._still_open(open_rows, served)

    def _still_open(self, rows: Sequence[Row], served: Sequence[Row]) -> list[Row]:
        """Look at the results, at the cost of the rows that were just served."""
        self._activity.begin("analysing")
        began = self._now()
        wanted: Collection[str] = ()
        if self._plan.sequential and any(map(self._can_go_on, rows)):
            wanted = unsettled(self.record(), self._budget_used())
        for row in served:
            row.used += (self._now() - began) / len(served)
        still_open = []
        for row in rows:
            if self._can_go_on(row) and not row.open_benchmarks().isdisjoint(wanted):
                still_open.append(row)
            elif row.has_failed or row.is_identical:
                continue
            elif not row.executor.confirm(row.name):
                self._start_over(row)
                still_open.append(row)
        return still_open

    def _can_go_on(self, row: Row) -> bool:
        has_time = row.has_own_time or self._now() < self._deadline
        return has_time and not row.is_complete

    def _budget_used(self) -> dict[str, float]:
        used = {}
        for row in self.rows:
            for benchmark in row.describe().benchmarks:
                used[benchmark.name] = row.sampling_time / row.share
        return used

    def _start_over(self, row: Row) -> None:
        least = self._pacing.after_starting_over * row.sampling_time
        self._deadline = max(self._deadline, self._now() + least)
        row.start_over(least)

    def _rows_to_reexamine(self) -> list[Row]:
        """The rows that failed or gained in one layout, by so little that others could undo it."""
        suites = [s for s in self._suites if s.layouts and s.layouts.only_for_failures]
        record = self.record()
        if not suites or not record.benchmarks:
            return []
        small = small_verdicts(gate.judge(analyse(record)))
        reopened = []
        for suite in suites:
            rows = [row for row in suite.rows if row.open_benchmarks() & small]
            rows = [row for row in rows if not row.has_failed]
            if rows and self._begin_layouts(suite):
                for row in rows:
                    row.reexamine(row.open_benchmarks() & small, self._share)
                reopened += rows
        self._deadline = self._now() + self._share * len(reopened)
        return reopened

    def _rows_to_measure_as_built(self) -> list[Row]:
        """The rows whose relinked programs the witness objects to."""
        record = self.record()
        tail = witness.tail_for(record)
        reasons = {}
        for benchmark in record.benchmarks:
            if testimony := witness.testimony(benchmark, "built", tail):
                reasons[benchmark.name] = testimony
        reopened = []
        for suite in self._suites:
            for row in suite.rows:
                own = {name: reasons[name] for name in row.benchmark_names() & reasons.keys()}
                if own and suite.layouts and not row.has_failed:
                    suite.layouts.give_up()
                    row.measure_as_built(own, self._share)
                    reopened.append(row)
        self._deadline = self._now() + self._share * len(reopened)
        return reopened

    # Measuring them.

    @contextlib.contextmanager
    def _outside_the_budget(self) -> Iterator[None]:
        self._activity.begin("relinking")
        began = self._now()
        yield
        self._began += self._now() - began
        self._deadline += self._now() - began

    def _begin_layouts(self, suite: Suite) -> bool:
        with self._outside_the_budget():
            return suite.layouts is not None and suite.layouts.begin(self._plan.seed or 0)

    def _start(self, suite: Suite) -> None:
        if suite.layouts:
            with self._outside_the_budget():
                suite.layouts.align()
            if not suite.layouts.only_for_failures:
                self._begin_layouts(suite)
            suite.layouts.arrange_as_built()
        self._activity.begin("warming up", suite.executor.spec.name)
        try:
            self._warm_up(suite)
        except AbstatError as error:
            self._give_up(suite.executor.spec.name, error)
            for row in suite.rows:
                row.has_failed = True

    def _warm_up(self, suite: Suite) -> None:
        self._forecast.begin_spec()
        began = self._now()
        budget = Budget(self._share if math.isfinite(self._share) else None, self._plan.blocks)
        if suite.executor.spec.name in suite.identical:
            budget = Budget(self._pacing.identical_budget, self._pacing.identical_samples)
        ready_rows, suite.notes = suite.executor.start(budget)
        for ready in ready_rows:
            row = self._row_of(ready, suite)
            row.used = ready.seconds
            suite.rows.append(row)
            seconds = ready.seconds or self._now() - began
            if ready.failure:
                self._give_up_row(row, ready.failure)
            else:
                self._forecast.add(suite.executor.spec, ready, seconds, row.fewest_samples)
        shared = self._now() - began - sum(row.used for row in suite.rows)
        for row in suite.rows:
            row.used += shared / len(suite.rows)

    def _row_of(self, ready: ReadyRow, suite: Suite) -> Row:
        return Row(
            ready,
            suite.executor,
            suite.layouts,
            ready.size * self._share,
            self._plan,
            self._pacing,
            is_identical=ready.name in suite.identical,
        )

    def _give_up(self, name: str, error: AbstatError) -> None:
        """Note that a benchmark has broken. The run goes on, if there are others."""
        if self._size == 1:
            raise error
        self._failures.setdefault(name, error)

    def _give_up_row(self, row: Row, error: AbstatError) -> None:
        row.has_failed = True
        # Accepting one of the benchmarks that share a process must not accept the rest.
        self._give_up(row.name if row.size == 1 else row.executor.spec.name, error)

    def _measure(self, suite: Suite, rows: Sequence[Row], spare: float | None) -> None:
        """Sample rows until the next look, in their own time or else in `spare` seconds each."""
        for row in rows:
            row.allow(row.share - row.used if spare is None else spare)
        rows = [row for row in rows if not row.has_failed]
        while rows:
            self._take_sample(suite, rows)
            self._show_progress(rows[0])
            self._checkpoint()
            rows = [row for row in rows if row.is_due]

    def _take_sample(self, suite: Suite, rows: Sequence[Row]) -> None:
        layouts = suite.layouts
        if layouts:
            with self._outside_the_budget():
                layouts.arrange_next()
        round = next(self._rounds[id(suite)])
        budgets = {row.name: row.budget_left for row in rows}
        request = SampleRequest(round, budgets, counts=layouts is None or layouts.counts)
        began = self._now()
        samples = self._samples_of(suite, request)
        own_times = sum(sample.seconds for sample in samples.values())
        shared = (self._now() - began - own_times) / len(rows)
        has_measured = False
        for row in rows:
            sample = samples.get(row.name)
            if sample is None:
                row.is_empty = True
                continue
            if sample.failure:
                self._give_up_row(row, sample.failure)
                continue
            observations = sample.observations
            has_measured |= any(seen.block.role == "measured" for seen in observations)
            row.add(layouts.label(observations) if layouts else observations)
            row.used += sample.seconds + shared
            row.sampling_time += sample.seconds + shared
            if sample.starts_over:
                self._start_over(row)
        if layouts and has_measured:
            layouts.advance()

    def _samples_of(self, suite: Suite, request: SampleRequest) -> Mapping[str, RowSample]:
        self._activity.begin("measuring", suite.executor.spec.name)
        try:
            return suite.executor.take_sample(request)
        except AbstatError as error:
            return dict.fromkeys(request.rows, RowSample([], failure=error))

    # Telling the caller.

    def _checkpoint(self) -> None:
        began = self._now()
        if self._listeners.on_checkpoint is None or began < self._checkpoint_due:
            return
        self._listeners.on_checkpoint(replace(self._unfinished_record(), ended="interrupted"))
        affordable = (self._now() - began) / self._pacing.checkpoint_cost
        self._checkpoint_due = self._now() + max(self._pacing.checkpoint_interval, affordable)

    def _show_progress(self, latest: Row) -> None:
        if self._listeners.on_progress is None:
            return
        rows = self.rows
        unstarted = sum(suite.executor.spec.size for suite in self._suites if not suite.rows)
        count = len(rows) + unstarted
        elapsed = self._now() - self._began
        by_time = elapsed / (self._deadline - self._began)
        by_samples = sum(min(1.0, row.samples / row.fewest_samples) for row in rows) / count
        fraction = min(by_time, by_samples)
        if all(row.is_identical for row in rows):
            fraction = by_samples
        if blocks := self._plan.blocks:
            by_rounds = sum(min(1.0, row.rounds / blocks) for row in rows) / count
            fraction = max(fraction, by_rounds)
        left = elapsed * (1 - fraction) / fraction if fraction else math.inf
        rounds = sum(row.rounds for row in rows)
        self._listeners.on_progress(Progress(rounds, fraction, left, latest.estimate))
