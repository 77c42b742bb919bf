"""What a run tells its caller as it goes: the phase, the progress and any warning."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from abstat.model.record import Record

Phase = Literal[
    "preparing",
    "building",
    "testing",
    "collecting",
    "tracing",
    "relinking",
    "warming up",
    "measuring",
    "confirming",
    "analysing",
    "examining",
    "explaining",
]


class Activity:
    """One phase lasts until the next begins. `show` is told of each, for the progress display."""

    def __init__(
        self, now: Callable[[], float], show: Callable[[str], None] = lambda text: None
    ) -> None:
        self._now = now
        self._show = show
        self._phase: Phase = "preparing"
        self._began = now()
        self._seconds: dict[str, float] = defaultdict(float)

    def begin(self, phase: Phase, subject: str = "") -> None:
        """Go on to a phase. `subject` names the row or the revision that it is about."""
        now = self._now()
        self._seconds[self._phase] += now - self._began
        self._phase = phase
        self._began = now
        self._show(f"{phase} {subject}".rstrip())

    def seconds_by_phase(self) -> dict[str, float]:
        """The time of each phase so far, in the order in which they first began."""
        self.begin(self._phase)
        return {phase: round(seconds, 3) for phase, seconds in self._seconds.items()}


class Estimate(NamedTuple):
    """The first candidate's change so far, roughly, in the metric that is to be judged."""

    metric: str  # as a reader sees it
    change: float


class Progress(NamedTuple):
    """How far a run has come."""

    rounds: int | None
    fraction: float
    seconds_left: float
    estimate: Estimate | None = None  # for the benchmark at hand
    may_stop_early: bool = False  # so `seconds_left` is only what the budget allows


def _ignore(news: object) -> None:
    """The default for news that nobody listens to."""


@dataclass(frozen=True, kw_only=True)
class Listeners:
    """Who is told how a run goes."""

    on_progress: Callable[[Progress], None] | None = None
    on_checkpoint: Callable[[Record], None] | None = None  # given a record that is worth saving
    announce: Callable[[str], None] = _ignore  # a phase that has no rounds
    warn: Callable[[str], None] = _ignore
    activity: Activity = field(default_factory=lambda: Activity(time.perf_counter))
