"""Google Benchmark's JSON and CSV."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import Source
from abstat.formats.table.named_rows import Header, named_rows
from abstat.model.record import Record
from abstat.model.validation import Number, Whole, number, validated
from abstat.units import LARGEST_NUMBER, SECONDS

_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")
_BOOKKEEPING = ("repetition_index", "threads")
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_RATE = re.compile(r"per_sec(ond)?$|/s$|flops$", re.I)
_TEXTS = ("name", "time_unit", "label", "error_occurred", "error_message")
_CSV_HEADER = Header(
    ("real_time", "iterations", "time_unit", "name"), ("cpu_time", *_TEXTS, *_RATES)
)


@dataclass(frozen=True)
class ResultRow:
    """One entry under `benchmarks` in the JSON: a run, or an aggregate of several."""

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    family_index: Whole = 0
    per_family_instance_index: Whole = 0
    repetitions: Whole = 0
    iterations: Number = 0
    real_time: Any = None
    cpu_time: Any = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


@dataclass(frozen=True)
class _GbenchFile:
    benchmarks: tuple[Mapping[str, Any], ...]
    context: Mapping[str, Any] = field(default_factory=dict)


def recognises(data: Any) -> bool:
    """Whether this JSON could be Google Benchmark's."""
    return isinstance(data, dict) and "benchmarks" in data


def _figures(raw: Mapping[str, Any], row: ResultRow) -> dict[str, tuple[float, str]]:
    figures = {"wall": (number(row.real_time, f"{row.name}: real_time"), row.time_unit)}
    if row.cpu_time is not None:
        figures["cpu"] = number(row.cpu_time, f"{row.name}: cpu_time"), row.time_unit
    known = {*figures, *_BOOKKEEPING, *(known.name for known in fields(row))}
    for key, value in raw.items():
        if key not in known and type(value) in (int, float) and abs(value) <= LARGEST_NUMBER:
            figures[key] = value, _RATES.get(key, "1/s" if _RATE.search(key) else "")
    return figures


def _aggregate(row: ResultRow, names: set[str]) -> tuple[str, str] | None:
    """The benchmark and the statistic, if this row sums up others."""
    old = _OLD_AGGREGATE.fullmatch(row.name)
    if row.run_type == "aggregate":
        base, statistic = old.groups() if old else (row.name, "mean")
        return row.run_name or base, row.aggregate_name or statistic
    # Before run_type existed, only the suffix told. A benchmark can be named BM_mean, too.
    if row.run_type is None and old:
        family = (old[1], *(f"{old[1]}_{other}" for other in ("mean", "stddev") if other != old[2]))
        if old[2] in ("BigO", "RMS") or names.intersection(family):
            return old[1], old[2]
    return None


def _told_apart(rows: list[ResultRow]) -> list[ResultRow]:
    """Two benchmarks can be registered under one name. The later ones are numbered."""
    places: dict[str, list[tuple[int, int]]] = {}
    renamed = []
    for row in rows:
        name = row.run_name or row.name
        place = (row.family_index, row.per_family_instance_index)
        if place not in places.setdefault(name, []):
            places[name].append(place)
        if repeat := places[name].index(place):
            numbered = f"{name} ({repeat + 1})"
            row = replace(row, name=row.name.replace(name, numbered, 1), run_name=numbered)
        renamed.append(row)
    return renamed


def read(data: Any) -> Record:
    """The record in Google Benchmark's JSON."""
    file = validated(_GbenchFile, data)
    builder = RecordBuilder("Google Benchmark")
    rows = [validated(ResultRow, raw, f"benchmarks[{i}]") for i, raw in enumerate(file.benchmarks)]
    rows = _told_apart(rows)
    names = {row.name for row in rows}
    aggregates: dict[str, dict[str, tuple[Mapping[str, Any], ResultRow]]] = {}
    for raw, row in zip(file.benchmarks, rows, strict=True):
        if row.time_unit not in SECONDS:
            raise AbstatError(f"{row.name} has the unknown time_unit {row.time_unit!r}")
        if row.error_occurred:
            builder.failed(row.name, row.error_message)
        elif row.skipped:
            builder.skipped(row.name, row.skip_message)
        elif found := _aggregate(row, names):
            builder.readings(found[0])
            aggregates.setdefault(found[0], {})[found[1]] = raw, row
        elif raw.get("iterations") == 0 and not row.real_time:
            builder.skipped(row.name, "it ran no iterations")
        else:
            for metric, (value, unit) in _figures(raw, row).items():
                builder.readings(row.name).add(metric, [value], unit)
    for name, statistics in aggregates.items():
        readings = builder.readings(name)
        if readings.loose or "mean" not in statistics:
            continue
        deviations = _figures(*statistics["stddev"]) if "stddev" in statistics else {}
        for metric, (mean, unit) in _figures(*statistics["mean"]).items():
            stddev = deviations[metric][0] if metric in deviations else None
            readings.summarise(metric, statistics["mean"][1].repetitions, mean, stddev, unit)
    context = file.context
    return builder.record({"host": context.get("host_name"), "cpu_count": context.get("num_cpus")})


def recognises_text(text: str) -> bool:
    """Whether this text has the header of Google Benchmark's CSV."""
    return _CSV_HEADER.is_in(text)


def read_text(source: Source) -> Record:
    """The record in Google Benchmark's CSV."""
    rows = []
    for row in named_rows(source, _CSV_HEADER):
        if row.cells["name"].endswith(("_BigO", "_RMS")):
            continue
        fields: dict[str, Any] = {
            key: text if key in _TEXTS else row.number(key)
            for key, text in row.cells.items()
            if text
        }
        fields["error_occurred"] = fields.get("error_occurred", "").lower() == "true"
        fields["skipped"] = "error_message" in fields and not fields["error_occurred"]
        if "real_time" not in fields and "error_message" not in fields:
            raise source.error("real_time is missing", row.line)
        # In a row that sums up others, this column counts them.
        rows.append(
            {
                **fields,
                "repetitions": int(row.number("iterations")) if "iterations" in fields else 0,
            }
        )
    return read({"benchmarks": rows})
