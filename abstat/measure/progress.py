"""What the scheduler tells its caller while it runs."""

from collections.abc import Callable
from typing import NamedTuple

from abstat.measure.activity import Activity
from abstat.model.record import Record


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


class Listeners(NamedTuple):
    """Who is told of progress, of a record that is worth saving, of a warning and of each phase."""

    on_progress: Callable[[Progress], None] | None = None
    on_checkpoint: Callable[[Record], None] | None = None
    warn: Callable[[str], None] = lambda text: None
    activity: Activity | None = None
