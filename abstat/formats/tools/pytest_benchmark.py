"""pytest-benchmark's JSON, with its raw data or only its summary."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from abstat.formats.builder import RecordBuilder
from abstat.model import caveats
from abstat.model.record import Record
from abstat.model.validation import Number, Whole, validated

SOURCE = "pytest-benchmark"


@dataclass(frozen=True)
class _PytestStats:
    mean: Number
    rounds: Whole
    stddev: Number | None = None
    data: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class _PytestBenchmark:
    name: str
    stats: _PytestStats
    fullname: str = ""
    params: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class _PytestFile:
    benchmarks: tuple[_PytestBenchmark, ...]
    machine_info: Mapping[str, Any] = field(default_factory=dict)


def recognises(data: Any) -> bool:
    """Whether this JSON is pytest-benchmark's."""
    found = data.get("benchmarks") if isinstance(data, dict) else None
    return isinstance(found, list) and (
        "machine_info" in data or any(isinstance(b, dict) and "stats" in b for b in found)
    )


def read(data: Any) -> Record:
    """The record in pytest-benchmark's JSON."""
    file = validated(_PytestFile, data)
    builder = RecordBuilder(SOURCE)
    for benchmark in file.benchmarks:
        module = benchmark.fullname.removesuffix(f"::{benchmark.name}")
        stats = benchmark.stats
        readings = builder.readings(benchmark.name, scope=module or None)
        readings.parameters = {key: str(value) for key, value in (benchmark.params or {}).items()}
        values = [value for value in stats.data or () if type(value) is float or value == 0]
        if len(values) == len(stats.data or ()) == stats.rounds:
            readings.add("wall", values, "s")
            continue
        readings.summarise("wall", stats.rounds, stats.mean, stats.stddev, "s")
        if stats.data:
            builder.note(
                caveats.DAMAGED.caveat(name=benchmark.name, found=len(values), stated=stats.rounds)
            )
    info = file.machine_info
    cpu = info["cpu"] if isinstance(info.get("cpu"), dict) else {}
    return builder.record(
        {
            "host": info.get("node"),
            "cpu": cpu.get("brand_raw") or cpu.get("brand"),
            "os": info.get("system"),
        }
    )
