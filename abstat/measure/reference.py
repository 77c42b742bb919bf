"""Running a row apart from its suite is a method. The plain counterpart is the tool's own run."""

import functools
from collections.abc import Collection
from typing import Protocol

from abstat.analysis.cross_check import Review
from abstat.analysis.reference import ToolTimes, disagreements, first_times
from abstat.measure.methods import Method
from abstat.model.pacing import Pacing
from abstat.model.record import Benchmark


class ToolRuns(Protocol):
    """More runs of one row by its own tool."""

    def in_suite(self, attempt: int) -> ToolTimes:
        """The row's times in a run of its suite. Each attempt is another run."""

    def alone(self, seconds: float) -> ToolTimes:
        """The row's times in a run of so many seconds, with no other row before it."""


class ApartFromTool(Method):
    """Holds one row against its tool. The tool's brief run suspects, and longer runs confirm."""

    def __init__(self, runs: ToolRuns, pacing: Pacing, *, is_screen: bool) -> None:
        self._gaps = functools.partial(disagreements, is_screen=is_screen)
        self._runs = runs
        self._pacing = pacing
        self._cleared: set[str] = set()

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        gaps = self._gaps(benchmark, first_times(benchmark))
        suspected = gaps.keys() - self._cleared
        self._cleared |= suspected
        for attempt in range(self._pacing.confirming_runs):
            if not suspected:
                break
            gaps = self._gaps(benchmark, self._runs.in_suite(attempt))
            suspected &= gaps.keys()
        if not suspected or self._come_from_brevity(suspected, benchmark):
            return Review()
        self._cleared.clear()
        return Review(gaps[min(suspected)])

    def _come_from_brevity(self, suspected: Collection[str], benchmark: Benchmark) -> bool:
        """Whether the row alone shows the gaps in a brief run, and not in one of usual length."""

        def shows_any(times: ToolTimes) -> bool:
            return not self._gaps(benchmark, times).keys().isdisjoint(suspected)

        if not shows_any(self._runs.alone(self._pacing.confirming_time)):
            return False
        times = self._runs.alone(self._pacing.long_life)
        return bool(times) and not shows_any(times)
