"""The one scheduler: it gives each row samples until the plan, or the analysis, says stop."""

import contextlib
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from abstat.analysis import cross_check, gate
from abstat.analysis.as_built import small_verdicts
from abstat.analysis.reports import analyse
from abstat.analysis.stopping import unsettled
from abstat.errors import AbstatError, explained
from abstat.measure.executor import Budget, Executor, ReadyRow, RowSample, SampleRequest
from abstat.measure.forecast import Forecast
from abstat.measure.gains import GainExaminer
from abstat.measure.layouts import LayoutCycle, Relinking, as_built, in_layout
from abstat.measure.methods import Method, Objection
from abstat.measure.observations import Observation
from abstat.measure.progress import Listeners, Phase, Progress
from abstat.measure.rounds import Round, draw_rounds
from abstat.measure.rows import Row
from abstat.model import caveats
from abstat.model.pacing import Pacing
from abstat.model.record import Caveat, Record


@dataclass
class RowGroup:
    """An executor and its rows. A command or a kernel has one row."""

    executor: Executor
    layouts: LayoutCycle | None = None
    rows: list[Row] = field(default_factory=list)  # once it has started
    is_screened: bool = False  # its rows should not have changed, and get only a screen


class Scheduler:
    """Shares a plan's time among the rows, and gathers their samples into a record."""

    def __init__(
        self,
        groups: Sequence[RowGroup],
        blank: Record,
        now: Callable[[], float],
        pacing: Pacing,
        listeners: Listeners,
        overtime: float = 0.0,
    ) -> None:
        """`blank` is the record to fill in. It holds the plan, and any rows measured earlier.

        Rows that are still open when the plan's time is spent share `overtime` seconds more.
        """
        self._groups = groups
        self._blank = blank
        self._plan = blank.plan
        self._now = now
        self._pacing = pacing
        self._listeners = listeners
        budget = self._plan.max_time or math.inf
        self._size = sum(group.executor.spec.size for group in groups)
        self._is_screen = all(group.is_screened for group in groups)  # so other rows may follow
        self._share = budget / self._size  # for each row
        self._activity = listeners.activity
        self._failures: dict[str, AbstatError] = {}  # by the name of what failed
        self._reexamined: set[Row] = set()  # over layouts
        self._gains = GainExaminer(self._plan, pacing)
        self._rounds: dict[int, Iterator[Round]] = {}  # by the group's id
        for number, group in enumerate(groups):
            rng = random.Random(f"{self._plan.seed}/{number}")
            self._rounds[id(group)] = draw_rounds(len(group.executor.spec.variants), rng)
        self._began = now()
        self._deadline = self._began + budget + overtime
        self._checkpoint_due = self._began + pacing.checkpoint_interval

    @property
    def rows(self) -> list[Row]:
        """The rows of every group that has started."""
        return [row for group in self._groups for row in group.rows]

    def run(self) -> Record:
        """Measure. After an interrupt or an error, the record holds the finished samples."""
        try:
            for group in self._groups:
                self._start(group)
                self._measure(group, group.rows, spare=None)
            if self._failures and not self.record().benchmarks and not self._is_screen:
                raise next(iter(self._failures.values()))
            self._measure_until_settled(self._still_open(self.rows, self.rows))
            self._measure_until_settled(self._rows_to_reexamine())
            while self._has_new_doubts():  # another row may then have to prove the gain
                self._measure_until_settled(self._still_open(self.rows, served=[]))
                self._measure_until_settled(self._rows_to_reexamine())
        except KeyboardInterrupt:
            return replace(self._unfinished_record(), ended="interrupted")
        except (AbstatError, OSError) as error:
            return replace(self._unfinished_record(), ended="failed", error=explained(error))
        return self.record()

    def _has_new_doubts(self) -> bool:
        with self._outside_the_budget("examining"):
            return self._gains.has_new_doubts(self.record(), self.rows)

    def _unfinished_record(self) -> Record:
        """The record, with a note if some rows are missing from it."""
        record = self.record()
        missing = 0
        for group in self._groups:
            reached = sum(row.size for row in group.rows if row.has_result)
            missing += max(0, group.executor.spec.size - reached)
        if not record.benchmarks or missing <= 0:
            return record
        note = caveats.NOT_REACHED.caveat(count=missing, total=self._size)
        return replace(record, notes=(*record.notes, note))

    def record(self) -> Record:
        """The record of all that has been measured so far."""
        benchmarks = list(self._blank.benchmarks)
        notes: list[Caveat] = []
        for group in self._groups:
            for row in group.rows:
                if not row.has_result and not row.is_empty:
                    continue
                benchmark, own_notes = row.describe()
                notes += own_notes  # for an empty row, these say why a harness skipped it
                if benchmark and row.has_result:
                    benchmarks.append(benchmark)
        for name, error in self._failures.items():
            notes.append(caveats.CRASHED.caveat(name, error=str(error).removeprefix(f"{name}: ")))
        distinct_notes = (*dict.fromkeys(notes), *self._blank.notes, *self._gains.doubts)
        return replace(self._blank, benchmarks=tuple(benchmarks), notes=distinct_notes)

    # Choosing the rows.

    def _measure_until_settled(self, open_rows: Sequence[Row]) -> None:
        """Time that one row leaves unused goes to the rest, once each has had its own share."""
        while open_rows:
            owed = [row for row in open_rows if row.has_own_time]
            served = owed or open_rows
            waiting = set(served)
            for group in self._groups:
                rows = [row for row in group.rows if row in waiting]
                if not rows:
                    continue
                spare = None if owed else (self._deadline - self._now()) / len(waiting)
                self._measure(group, rows, spare)
                waiting.difference_update(rows)
            open_rows = self._still_open(open_rows, served)

    def _still_open(self, rows: Sequence[Row], served: Sequence[Row]) -> list[Row]:
        """Look at the results, at the cost of the rows that were just served."""
        self._activity.begin("analysing")
        began = self._now()
        wanted: Collection[str] = ()
        if self._plan.sequential and any(map(self._can_go_on, self.rows)):
            wanted = unsettled(self.record(), self._budget_used())
        for row in served:
            row.used += (self._now() - began) / len(served)
        for row in rows:
            if not self._is_open(row, wanted) and row.has_result:
                self._cross_check(row, is_last=True)
        # A row that was left for another's sake goes on, if the other's verdict is undone.
        still_open = {row for row in self.rows if self._is_open(row, wanted)}
        # An objection also reopens the finished rows that share the method.
        restarted = {row for row in self.rows if not row.has_result and not row.is_complete}
        return [row for row in self.rows if row in still_open or row in restarted]

    def _is_open(self, row: Row, wanted: Collection[str]) -> bool:
        return self._can_go_on(row) and (row.name in wanted or row.cross_checks.lean)

    def _can_go_on(self, row: Row) -> bool:
        has_time = row.has_own_time or self._now() < self._deadline or row.is_screened
        return has_time and not row.is_complete

    def _budget_used(self) -> dict[str, float]:
        return {row.name: row.sampling_time / row.share for row in self.rows}

    def _rows_to_reexamine(self) -> list[Row]:
        """The rows that lost or gained in one layout, by so little that others could undo it."""
        cycles = [(group, group.layouts) for group in self._groups if group.layouts]
        cycles = [(group, cycle) for group, cycle in cycles if cycle.layouts.only_for_failures]
        record = self.record()
        if not cycles or not record.benchmarks:
            return []
        small = small_verdicts(gate.judge(analyse(record)))
        reopened = []
        for group, cycle in cycles:
            rows = [row for row in group.rows if row.name in small and not row.has_failed]
            rows = [row for row in rows if row.relinking and not row.relinking.objection]
            rows = [row for row in rows if row not in self._reexamined]
            self._reexamined.update(rows)
            with self._outside_the_budget():
                is_varied = bool(rows) and cycle.vary(self._plan.seed or 0)
            if is_varied:
                for row in rows:
                    row.start_over(self._share, "abandoned" if cycle.is_aligned else "built")
                reopened += rows
            else:  # a row that was waiting for layouts must go on without them
                reopened += self._still_open(rows, rows)
        self._deadline = max(self._deadline, self._now() + self._share * len(reopened))
        return reopened

    # The cross-check.

    def _cross_check(self, row: Row, *, is_last: bool) -> None:
        """Review the row's methods that are due a review, and act on the first objection."""
        methods = row.methods if is_last else row.cross_checks.unreviewed(row.methods)
        if not methods or row.has_failed:
            return
        benchmark = row.describe().benchmark
        if benchmark is None:
            return
        rows = sum(len(group.rows) for group in self._groups)
        tail = cross_check.tail_for(rows * len(benchmark.variants), self._plan)
        for method in methods:
            own_tail = min(tail, self._pacing.objection_tail)
            if method.counterpart and method.counterpart.is_judged:
                own_tail = tail  # so that the analysis finds nothing that was not acted on
            if objection := row.cross_checks.review(method, benchmark, own_tail, is_last=is_last):
                self._fall_back(objection)
                return

    def _fall_back(self, objection: Objection) -> None:
        """Give a method up. Each row that was measured by the method starts over."""
        rows = [row for row in self.rows if not row.has_failed and objection.method in row.methods]
        objection.method.fall_back(objection.reason)
        for row in rows:
            least = self._pacing.after_starting_over * row.sampling_time
            self._deadline = max(self._deadline, self._now() + least)
            row.start_over(least)

    # Measuring.

    @contextlib.contextmanager
    def _outside_the_budget(self, phase: Phase = "relinking") -> Iterator[None]:
        self._activity.begin(phase)
        began = self._now()
        yield
        self._began += self._now() - began
        self._deadline += self._now() - began

    def _start(self, group: RowGroup) -> None:
        if group.layouts:
            with self._outside_the_budget():
                group.layouts.start(self._plan.seed or 0)
        self._activity.begin("warming up", group.executor.spec.name)
        try:
            self._try_rows(group)
        except AbstatError as error:
            self._give_up(group.executor.spec.name, error)
            for row in group.rows:
                row.has_failed = True

    def _try_rows(self, group: RowGroup) -> None:
        forecast = Forecast(self._plan, self._share, self._pacing, self._listeners.warn)
        began = self._now()
        budget = Budget(self._share if math.isfinite(self._share) else None, self._plan.blocks)
        if group.is_screened:
            budget = Budget(
                self._pacing.screen_budget, self._pacing.unjudged_samples, is_screen=True
            )
        for ready in group.executor.start(budget):
            row = self._add_row(ready, group)
            seconds = ready.seconds or self._now() - began
            if ready.failure:
                self._give_up_row(row, ready.failure)
            else:
                forecast.add(group.executor.spec, ready, seconds, row.fewest_samples)
        shared = self._now() - began - sum(row.used for row in group.rows)
        for row in group.rows:
            row.used += shared / len(group.rows)

    def _add_row(self, ready: ReadyRow, group: RowGroup) -> Row:
        row = Row(
            ready,
            group.executor,
            Relinking(group.layouts, self._pacing) if group.layouts else None,
            ready.size * self._share,
            self._plan,
            self._pacing,
            is_screened=group.is_screened,
        )
        group.rows.append(row)
        return row

    def _give_up(self, name: str, error: AbstatError) -> None:
        """Note that a benchmark has broken. The run goes on, if there are others."""
        if self._size == 1 and not self._blank.benchmarks and not self._is_screen:
            raise error
        self._failures.setdefault(name, error)

    def _give_up_row(self, row: Row, error: AbstatError) -> None:
        row.has_failed = True
        spec = row.executor.spec
        self._give_up(row.name if spec.tool else spec.name, error)

    def _measure(self, group: RowGroup, rows: Sequence[Row], spare: float | None) -> None:
        """Sample rows until the next look, in their own time or else in `spare` seconds each."""
        for row in rows:
            row.allow(row.share - row.used if spare is None else spare)
        rows = [row for row in rows if not row.is_complete]
        while rows:
            known = len(group.rows)
            for is_relinked in (True, False):
                if alike := [row for row in rows if row.is_relinked == is_relinked]:
                    self._take_sample(group, alike)
            self._show_progress(rows[0])
            self._checkpoint()
            rows = [row for row in (*rows, *group.rows[known:]) if self._is_due(row)]

    def _is_due(self, row: Row) -> bool:
        return row.is_due and (row.is_owed_samples or self._can_go_on(row))

    def _take_sample(self, group: RowGroup, rows: Sequence[Row]) -> None:
        """Sample rows that are all relinked, or all as built."""
        plain = {row.name: row.cross_checks.due(row.methods, row.samples) for row in rows}
        due_as_built = [row for row in rows if isinstance(plain[row.name], Relinking)]
        is_plain_build = bool(due_as_built)
        rows = due_as_built or rows  # the rows share their programs, so the others wait
        is_relinked = rows[0].is_relinked and not is_plain_build
        layout = None
        if group.layouts:
            with self._outside_the_budget():
                layout = group.layouts.arrange(as_built=not is_relinked)

        began = self._now()
        samples = self._samples_of(group, rows, {} if is_plain_build else plain)
        elapsed = self._now() - began
        rows = [*rows, *self._new_rows(group, samples, like=rows[0])]
        samples_before = sum(row.samples for row in rows)
        for row in rows:
            sample = samples.get(row.name)
            if sample is None:
                row.is_empty = True
            elif sample.failure:
                self._give_up_row(row, sample.failure)
            else:
                seen = sample.observations
                if is_plain_build:
                    seen = as_built(seen)
                elif layout is not None:
                    seen = in_layout(seen, layout)
                row.add(seen, elapsed if sample.seconds is None else sample.seconds)
                methods = row.methods
                row.cross_checks.count(
                    methods, _plain_in(seen, methods, plain.get(row.name)), row.samples
                )
        if group.layouts and is_relinked and sum(row.samples for row in rows) > samples_before:
            group.layouts.advance()

        objections = {
            each.objection.method: each.objection for each in samples.values() if each.objection
        }
        for objection in objections.values():
            self._fall_back(objection)
        for row in rows:
            self._cross_check(row, is_last=False)

    def _samples_of(
        self, group: RowGroup, rows: Sequence[Row], plain: Mapping[str, Method | None]
    ) -> Mapping[str, RowSample]:
        roles = {}
        for name, method in plain.items():
            if method and method.counterpart:
                roles[name] = method.counterpart.role
        budgets = {row.name: row.budget_left for row in rows}
        request = SampleRequest(next(self._rounds[id(group)]), budgets, roles)
        self._activity.begin("measuring", group.executor.spec.name)
        try:
            return group.executor.take_sample(request)
        except AbstatError as error:
            return dict.fromkeys(request.rows, RowSample(failure=error))

    def _new_rows(self, group: RowGroup, samples: Mapping[str, RowSample], like: Row) -> list[Row]:
        """Rows for the benchmarks that a program has reported for the first time."""
        known = {row.name for row in group.rows}
        rows = []
        for name, sample in samples.items():
            if name not in known and sample.observations:
                rows.append(self._add_row(ReadyRow(name, seconds=like.used), group))
                rows[-1].allow(like.share - like.used)
        return rows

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
        rows = [row for row in self.rows if not row.is_empty] or self.rows
        unstarted = sum(group.executor.spec.size for group in self._groups if not group.rows)
        count = len(rows) + unstarted
        elapsed = self._now() - self._began
        by_time = elapsed / (self._deadline - self._began)
        by_samples = sum(min(1.0, row.samples / row.fewest_samples) for row in rows) / count
        fraction = min(by_time, by_samples)
        if all(row.is_screened for row in rows):
            fraction = by_samples
        if blocks := self._plan.blocks:
            by_rounds = sum(min(1.0, row.rounds / blocks) for row in rows) / count
            fraction = max(fraction, by_rounds)
        left = elapsed * (1 - fraction) / fraction if fraction else math.inf
        rounds = sum(row.rounds for row in rows)
        # A screen's time left is a forecast from its samples, and not a limit.
        may_stop_early = self._plan.sequential and not self._is_screen
        progress = Progress(rounds, fraction, left, latest.estimate, may_stop_early)
        self._listeners.on_progress(progress)


def _plain_in(
    observations: Sequence[Observation], methods: Sequence[Method], asked_for: Method | None
) -> Method | None:
    """The method for which a sample was plain. Another row of the process may have asked."""
    roles = {seen.block.role for seen in observations}
    made = [each for each in methods if each.counterpart and each.counterpart.role in roles]
    return asked_for if asked_for in made or not made else made[0]
