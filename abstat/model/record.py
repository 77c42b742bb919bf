"""The Record: raw readings and the plan behind them, and nothing derived."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from abstat.model.plan import Plan

FORMAT_VERSION = 1
EVERY_METRIC = "*"
UNNAMED = ("", "compare", "kernel")  # what a lone benchmark is called when nobody named it
TIMES = ("wall", "cpu", "cycles", "user", "system")

Array = NDArray[np.float64]
Values = tuple[float, ...] | Array
Mode = Literal["commands", "sliced", "kernels", "results", "file"]
Aside = Literal["warmup", "retaken", "control", "abandoned"]


@dataclass(frozen=True)
class Metric:
    unit: str
    higher_is_better: bool = False
    source: str = ""
    exact: bool = False  # declared free of noise, so one reading is enough


@dataclass(frozen=True)
class Block:
    """Consecutive runs of one variant.

    A reading holds a value for each run, or one mean per run. In a block with neither round nor
    group, every value is an independent sample.
    """

    readings: Mapping[str, Values]
    runs: int = 1
    round: int | None = None
    group: int | None = None
    start: float | None = None
    signals: Mapping[str, float] = field(default_factory=dict)
    aside: Aside | None = None  # why the block is kept out of the result


@dataclass(frozen=True)
class Summary:
    n: int
    mean: float
    stddev: float | None = None


@dataclass(frozen=True)
class Variant:
    name: str
    blocks: tuple[Block, ...] = ()
    summaries: Mapping[str, Summary] = field(default_factory=dict)
    command: str | None = None

    @property
    def kept(self) -> list[Block]:
        return [block for block in self.blocks if block.aside is None]


@dataclass(frozen=True)
class Benchmark:
    name: str
    variants: tuple[Variant, ...]
    metrics: Mapping[str, Metric]
    mode: Mode = "file"
    scope: str | None = None  # a Go package, say: equal names in two scopes are two benchmarks
    cpus: tuple[int, ...] = ()
    no_cycles: str | None = None  # why cycles could not be measured
    floor: float | None = None  # seconds that a run of nothing takes
    work: float | None = None  # items handled by one call
    margin: float | None = None  # overrides the plan's
    judged: tuple[str, ...] = ()  # overrides the plan's


@dataclass(frozen=True)
class Caveat:
    code: str
    text: str
    benchmark: str | None = None
    variant: str | None = None
    undermines: tuple[str, ...] = ()  # metrics on which a gate may not pass


@dataclass(frozen=True)
class Record:
    benchmarks: tuple[Benchmark, ...]
    plan: Plan = field(default_factory=Plan)
    machine: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Caveat, ...] = ()  # what was noticed while measuring or reading
    date: str | None = None
    ended: Literal["complete", "interrupted", "failed"] = "complete"
    error: str | None = None


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with repeats numbered: variants and benchmarks are told apart by name."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            repeats[name] = repeats.get(name, 1) + 1
            unique = f"{name} ({repeats[name]})"
        taken[unique] = None
    return list(taken)
