"""What the scheduler tells its caller while it runs."""

from collections.abc import Callable
from typing import NamedTuple

from abstat.model.record import Record


class Progress(NamedTuple):
    rounds: int | None
    fraction: float
    seconds_left: float
    estimate: float | None = None  # the first candidate's change, in the benchmark at hand


class Listeners(NamedTuple):
    on_progress: Callable[[Progress], None] | None = None
    on_checkpoint: Callable[[Record], None] | None = None
    warn: Callable[[str], None] | None = None
