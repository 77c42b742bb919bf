"""A suite's rows as their tool would call them, in a life that abstat adds nothing to."""

import contextlib
import functools
from collections.abc import Mapping, Sequence

from abstat.analysis.reference import ToolTime, ToolTimes
from abstat.errors import AbstatError
from abstat.measure.context import RunContext
from abstat.measure.kernels.listing import RowSpec
from abstat.measure.kernels.workers import Workers


class PlainLives:
    """Lives that confirm what the trial's reference has made abstat suspect."""

    def __init__(self, rows: Sequence[RowSpec], workers: Workers, context: RunContext) -> None:
        self._workers = workers
        self._context = context
        timed = [row for row in rows if row.figure is None]
        self.of_suite = functools.cache(lambda _: self.of(timed, context.pacing.confirming_time))

    def of(self, rows: Sequence[RowSpec], seconds: float) -> Mapping[tuple[int, str], ToolTime]:
        """One life of these rows, in their order. The times are by variant and key."""
        self._context.activity.begin("confirming", rows[0].name)
        times = {}
        with contextlib.suppress(AbstatError), self._workers.trial_life():
            for row in rows:
                for variant, tried in self._workers.try_row(row.keys, seconds=seconds).items():
                    if tried.reference:
                        crowding = max(1.0, tried.crowding)
                        times[variant, row.keys[variant]] = ToolTime(tried.reference, crowding)
        return times


class RowInPlainLives:
    """One row's ToolRuns."""

    def __init__(self, lives: PlainLives, row: RowSpec) -> None:
        self._lives = lives
        self._row = row

    def in_suite(self, attempt: int) -> ToolTimes:
        return self._own(self._lives.of_suite(attempt))

    def alone(self, seconds: float) -> ToolTimes:
        return self._own(self._lives.of([self._row], seconds))

    def _own(self, times: Mapping[tuple[int, str], ToolTime]) -> ToolTimes:
        keys = self._row.keys.items()
        return {variant: times[variant, key] for variant, key in keys if (variant, key) in times}
