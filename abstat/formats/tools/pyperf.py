"""pyperf's JSON, and that of perf, as it was first called. Each worker process is one sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from abstat.formats.builder import RecordBuilder
from abstat.model.record import Record, distinct
from abstat.model.validation import Number, validated

_UNITS = {"second": ("wall", "s"), "byte": ("memory", "B")}
_MACHINE = {"hostname": "host", "cpu_model_name": "cpu", "cpu_count": "cpu_count"}


@dataclass(frozen=True)
class _PyperfRun:
    values: tuple[Number, ...] = ()
    samples: tuple[Number, ...] = ()  # their name before format 6


@dataclass(frozen=True)
class _PyperfBenchmark:
    runs: tuple[_PyperfRun, ...]
    name: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    common_metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _PyperfFile:
    benchmarks: tuple[_PyperfBenchmark, ...]
    metadata: Mapping[str, Any] = field(default_factory=dict)


def recognises(data: Any) -> bool:
    """Whether this JSON is pyperf's."""
    found = data.get("benchmarks") if isinstance(data, dict) else None
    return isinstance(found, list) and any(isinstance(b, dict) and "runs" in b for b in found)


def read(data: Any) -> Record:
    """The record in pyperf's JSON."""
    file = validated(_PyperfFile, data)
    builder = RecordBuilder("pyperf")
    facts = [{**file.metadata, **b.common_metadata, **b.metadata} for b in file.benchmarks]
    names = distinct(
        str(f.get("name", b.name)) for f, b in zip(facts, file.benchmarks, strict=True)
    )
    for name, benchmark, known in zip(names, file.benchmarks, facts, strict=True):
        metric, unit = _UNITS.get(str(known.get("unit", "second")), ("value", ""))
        runs = [values for run in benchmark.runs if (values := run.values or run.samples)]
        if not runs:
            builder.skipped(name, "it has only calibration runs")
        for process, values in enumerate(runs):
            builder.readings(name).add(metric, values, unit, life=process)
    return builder.record({fact: facts[0].get(key) for key, fact in _MACHINE.items()})
