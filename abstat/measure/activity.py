"""What abstat is doing just now, and how long each phase of its work has taken."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

Phase = Literal[
    "preparing",
    "building",
    "collecting",
    "tracing",
    "relinking",
    "warming up",
    "measuring",
    "analysing",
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
