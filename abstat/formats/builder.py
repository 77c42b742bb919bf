"""Collects what a reader finds into a Record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from abstat.errors import AbstatError
from abstat.formats.directions import higher_is_better
from abstat.model import caveats
from abstat.model.record import (
    Array,
    Benchmark,
    Block,
    Caveat,
    Metric,
    Record,
    Summary,
    Variant,
)
from abstat.units import LARGEST_NUMBER, normalise


def metric_name(unit: str) -> str:
    """What a figure in this unit is called, where its file gives it no name."""
    base = normalise(unit)[1]
    return {"s": "wall", "B": "size", "": "value"}.get(base, base)


@dataclass
class Readings:
    """One variant of one benchmark. Values are converted to seconds, bytes or a rate per second."""

    metrics: dict[str, Metric]
    source: str
    loose: dict[str, list[Array]] = field(default_factory=dict)
    lives: dict[int, dict[str, Array]] = field(default_factory=dict)
    summaries: dict[str, Summary] = field(default_factory=dict)
    workload: str | None = None
    unused: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)

    def _declare(self, name: str, unit: str, higher: bool | None, exact: bool) -> float:
        factor, base = normalise(unit)
        if higher is None:
            higher = higher_is_better(name, unit)
        metric = Metric(base, bool(higher), self.source, exact, undirected=higher is None)
        if (known := self.metrics.setdefault(name, metric)).unit != base:
            raise AbstatError(f"{name} is given both in {known.unit!r} and in {unit!r}")
        return factor

    def add(
        self,
        name: str,
        values: Iterable[float],
        unit: str = "",
        *,
        life: int | None = None,
        higher: bool | None = None,
        exact: bool = False,
    ) -> None:
        """Values that share a `life` came from one process, and count as one sample."""
        array = np.asarray(values, dtype=float)
        if not len(array):
            return
        if not np.abs(array).max() <= LARGEST_NUMBER:
            raise AbstatError(f"a value of {name} is not a finite number")
        factor = self._declare(name, unit, higher, exact)
        array = array if factor == 1 else array * factor
        if life is None:
            self.loose.setdefault(name, []).append(array)
        else:
            self.lives.setdefault(life, {})[name] = array

    def add_known(self, name: str, value: float, metric: Metric) -> None:
        """One value of a metric that its reader describes in full, and in base units."""
        self.metrics.setdefault(name, metric)
        self.loose.setdefault(name, []).append(np.array([value]))

    def mark_undirected(self, name: str) -> None:
        self.metrics[name] = replace(self.metrics[name], higher_is_better=False, undirected=True)

    def summarise(
        self,
        name: str,
        n: int,
        mean: float,
        stddev: float | None,
        unit: str = "",
        *,
        higher: bool | None = None,
    ) -> None:
        """For files that hold no samples. `n` is 0 where they do not even say how many."""
        if not max(abs(mean), stddev or 0) <= LARGEST_NUMBER:
            raise AbstatError(f"a value of {name} is not a finite number")
        if n < 0 or (stddev or 0) < 0:
            raise AbstatError(f"the count or deviation of {name} is negative")
        factor = self._declare(name, unit, higher, False)
        self.summaries[name] = Summary(
            n, mean * factor, None if stddev is None else stddev * factor
        )

    def variant(self, name: str) -> Variant:
        loose = {
            metric: parts[0] if len(parts) == 1 else np.concatenate(parts)
            for metric, parts in self.loose.items()
        }
        blocks = tuple(
            Block(readings, runs=max(map(len, readings.values())), life=life)
            for life, readings in [(None, loose), *self.lives.items()]
            if readings
        )
        return Variant(
            name,
            blocks,
            self.summaries,
            workload=self.workload,
            unused=self.unused,
            parameters=self.parameters,
        )


class RecordBuilder:
    """A benchmark with no name stands for the whole file; so does a variant with none."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._found: dict[tuple[str | None, str], dict[str, Readings]] = {}
        self._metrics: dict[tuple[str | None, str], dict[str, Metric]] = {}
        self._notes: dict[Caveat, None] = {}
        self.mentions: list[str] = []

    def readings(
        self, benchmark: str = "", variant: str = "", scope: str | None = None
    ) -> Readings:
        variants = self._found.setdefault((scope, benchmark), {})
        if variant not in variants:
            metrics = self._metrics.setdefault((scope, benchmark), {})
            variants[variant] = Readings(metrics, self._source)
        return variants[variant]

    def note(self, caveat: Caveat) -> None:
        self._notes[caveat] = None

    def skipped(self, name: str, why: str = "") -> None:
        self.note(caveats.SKIPPED.caveat(name=name, why=why and f" ({why})"))

    def failed(self, name: str, why: str = "") -> None:
        self.note(caveats.FAILED.caveat(name=name, why=why and f" ({why})"))

    def record(
        self, machine: Mapping[str, object] | None = None, order: Iterable[str] = ()
    ) -> Record:
        """Variants named in `order` come first, and the rest as they were met."""
        met = dict.fromkeys(name for found in self._found.values() for name in found)
        names = [name for name in dict.fromkeys([*order, *met]) if name in met]
        benchmarks = tuple(
            Benchmark(
                name,
                tuple(found[v].variant(v) if v in found else Variant(v) for v in names),
                self._metrics[scope, name],
                scope=scope,
                named=bool(name),
            )
            for (scope, name), found in self._found.items()
            if self._metrics[scope, name]
        )
        if not benchmarks:
            reasons = "".join(f" {note.text}" for note in list(self._notes)[:3])
            raise AbstatError(f"it holds no results.{reasons}")
        facts = {key: str(value) for key, value in (machine or {}).items() if value}
        return Record(
            benchmarks, machine=facts, notes=tuple(self._notes), mentions=tuple(self.mentions)
        )
