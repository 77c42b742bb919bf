"""Saying early, while rows warm up, that the least measuring will outlast the budget."""

import math
from collections.abc import Callable
from statistics import median

from abstat.measure.executor import ReadyRow
from abstat.model.callers import advise
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.specs import BenchmarkSpec
from abstat.units import printable, quantity

_MOST_BLAMED = 3
_ROWS_TO_GO_BY = 5  # that must be warm before the rest are taken to be like them
_WORTH_REPEATING = 2  # times the last warning's figure


class Forecast:
    """Adds up what one spec's rows need for their fewest samples. `share` is a row's budget."""

    def __init__(
        self, plan: Plan, share: float, pacing: Pacing, warn: Callable[[str], None]
    ) -> None:
        self._plan = plan
        self._share = share
        self._pacing = pacing
        self._warn = warn
        self._needs: dict[str, float] = {}  # seconds, by row
        self._size = 0  # of those rows together
        self._told = 0.0  # seconds, in the last warning

    def add(self, spec: BenchmarkSpec, row: ReadyRow, seconds: float, samples: int) -> None:
        """Take in a row whose warm-up took these seconds, and warn if that is due."""
        samples = min(samples, self._plan.blocks or samples)
        self._needs[row.name] = seconds + samples * row.sample_time
        self._size += row.size
        if not math.isfinite(self._share):
            return
        needed = sum(self._needs.values())
        if len(self._needs) >= _ROWS_TO_GO_BY:
            needed += median(self._needs.values()) * (spec.size - self._size)
        allowed = self._pacing.noticeable_overrun * self._share * spec.size
        if needed > max(allowed, _WORTH_REPEATING * self._told):
            self._told = needed
            self._warn(self._warning(spec, needed))

    def _warning(self, spec: BenchmarkSpec, needed: float) -> str:
        lead = f"{spec.name}: " if spec.named else ""
        flag = advise("[--max-time]", self._plan.caller)
        text = (
            f"{lead}the least that gives an answer will take about {quantity(needed, 's')}, "
            f"which is beyond the budget ({flag})"
        )
        if spec.size == 1:
            return text
        slowest = sorted(self._needs, key=self._needs.__getitem__, reverse=True)[:_MOST_BLAMED]
        costs = [f"{printable(name)} ({quantity(self._needs[name], 's')})" for name in slowest]
        remedy = advise("[--filter] measures fewer rows", self._plan.caller)
        return f"{text}. The rows that need most of it so far: {', '.join(costs)}. {remedy}"
