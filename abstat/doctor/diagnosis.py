"""What abstat doctor found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fact:
    """One setting of the machine, and what it does to timings."""

    name: str
    value: str | None  # None where this machine does not say
    effect: str
    remedy: str | None = None  # given only where a change would help


@dataclass(frozen=True)
class Resolution:
    """A program compared with itself."""

    method: str
    seconds: float
    rounds: int
    change: float | None
    half_width: float | None
    in_ten_seconds: float | None  # the half-width, scaled by the square root of the time
    problem: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """A core's facts, and how small a difference can be seen on it."""

    cpu: int | None
    facts: tuple[Fact, ...]
    resolutions: tuple[Resolution, ...]
