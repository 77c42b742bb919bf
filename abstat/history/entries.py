"""A history: one entry for each run of abstat track, and the trends found in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

from abstat.model.record import Array
from abstat.model.validation import Number, Sparse

RATIO = "ratio"


@dataclass(frozen=True)
class TrackedFigure:
    """One metric's mean in one run."""

    mean: Number
    half_width: Annotated[Number | None, Field(alias="margin")] = None  # of its interval in the run
    unit: Sparse[str] = ""
    higher_is_better: Sparse[bool] = False


@dataclass(frozen=True)
class Point:
    """One benchmark's figures in one run."""

    benchmark: str
    n: int
    figures: Mapping[str, TrackedFigure]
    ghz: float | None = None
    against: str | None = None  # the reference behind the figure named RATIO, if that is abstat's


@dataclass(frozen=True)
class Entry:
    """One line of a history: a run's points, and the commit and machine that they are of."""

    date: str
    points: tuple[Point, ...]
    machine: Mapping[str, str]
    confidence: float = 0.95
    commit: str | None = None
    dirty: bool | None = None
    reference: str | None = None  # the fixed commit that it was measured in turns with
    position: int | None = None  # how many first-parent commits after that one it comes


class Occasion(NamedTuple):
    """When and where an entry was made."""

    time: float
    date: str
    commit: str | None
    machine: tuple[str, str]  # what kind it is, and its host name
    against: str | None
    position: int | None = None


@dataclass(frozen=True)
class Course:
    """One metric of one benchmark through time. Half-widths are NaN where there is none."""

    metric: str
    unit: str
    higher_is_better: bool
    occasions: list[Occasion]
    means: Array
    half_widths: Array

    def reference_at(self, index: int) -> str | None:
        """The command that this figure is a ratio to; None for any ordinary metric."""
        return self.occasions[index].against if self.metric == RATIO else None

    @property
    def is_by_commit(self) -> bool:
        return all(occasion.position is not None for occasion in self.occasions)

    @property
    def is_ratio(self) -> bool:
        return self.reference_at(-1) is not None


@dataclass(frozen=True)
class LevelChange:
    """A lasting change of level, with its interval."""

    index: int  # of the first entry at the new level
    before: int | None  # of the last at the old; None for the reference itself
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class Trend:
    """One benchmark's figure through a history, and the steps found in it."""

    benchmark: str
    course: Course
    steps: list[LevelChange]
    machine_changes: list[int]  # the first entry on each later machine
    days: int  # in the longest stretch that could be judged
    daily_variation: float | None
