"""hyperfine's JSON, 1.x and 2, and its summary CSV."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import Source
from abstat.formats.table.cells import parse_cell, split_row
from abstat.model import caveats
from abstat.model.record import Record, distinct
from abstat.model.validation import Number, Whole, validated
from abstat.units import plural

_SCHEMA = 2
_METRICS = {
    "time_wall_clock": "wall",
    "time_cpu": "cpu",
    "time_user": "user",
    "time_system": "system",
    "memory_peak_resident": "rss",
    "cpu_cycles": "cycles",
}


@dataclass(frozen=True)
class _Quantity:
    value: Number
    unit: str | None = None


@dataclass(frozen=True)
class _Result:
    command: str
    name: str | None = None
    mean: Number | None = None
    stddev: Number | None = None
    user: Number | None = None
    system: Number | None = None
    times: tuple[Number, ...] | None = None
    exit_codes: tuple[Whole | None, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    measurements: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class _Metadata:
    platform: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _HyperfineFile:
    results: tuple[_Result, ...]
    schema_version: Whole = 1
    metadata: _Metadata = field(default_factory=_Metadata)


def recognises(data: Any) -> bool:
    """Whether this JSON could be hyperfine's."""
    return isinstance(data, dict) and isinstance(data.get("results"), list)


def _successes(name: str, codes: Sequence[object], runs: int, builder: RecordBuilder) -> list[int]:
    """The runs to use. One exit code throughout is taken as normal, as grep's 1 is."""
    if len(codes) != runs or all(code == 0 for code in codes):
        return list(range(runs))
    if all(code == codes[0] for code in codes) and codes[0] is not None:
        builder.note(caveats.EXIT_CODE.caveat(name=name, status=codes[0]))
        return list(range(runs))
    good = [index for index, code in enumerate(codes) if code == 0]
    builder.failed(name, f"in {plural(runs - len(good), 'run')} of {runs}")
    return good


def _parameters(result: _Result) -> dict[str, str]:
    values = result.parameters.items()
    return {key: str(v.get("value") if isinstance(v, dict) else v) for key, v in values}


def _names(results: Sequence[_Result]) -> list[str]:
    """With the parameters, unless the command shows them."""
    plain = [result.name or result.command for result in results]
    repeats = Counter(plain)
    names = []
    for name, result in zip(plain, results, strict=True):
        own = _parameters(result).items()
        hidden = [f"{key}={value}" for key, value in own if repeats[name] > 1 or value not in name]
        names.append(f"{name} ({', '.join(hidden)})" if hidden else name)
    return distinct(names)


def _read_result(name: str, result: _Result, builder: RecordBuilder) -> None:
    readings = builder.readings(variant=name)
    readings.parameters = _parameters(result)
    if runs := result.measurements:
        for index in _successes(
            name, [run.get("exit_code", 0) for run in runs], len(runs), builder
        ):
            for key in sorted(runs[index], key=lambda key: key != "time_wall_clock"):
                if isinstance(runs[index][key], dict):
                    quantity = validated(_Quantity, runs[index][key], f"{name}: {key}")
                    readings.add(
                        _METRICS.get(key, key), [quantity.value], quantity.unit or "", higher=False
                    )
    elif times := result.times:
        good = _successes(name, result.exit_codes, len(times), builder)
        readings.add("wall", [times[index] for index in good], "s")
        # 1.x keeps only the means of these. Its memory is a running maximum, and so is not read.
        if result.user is not None and result.system is not None and len(good) == len(times):
            readings.summarise("cpu", len(times), result.user + result.system, None, "s")
    elif result.mean is not None:
        readings.summarise("wall", 0, result.mean, result.stddev, "s")
    else:
        raise AbstatError(f"the result for {name!r} has no times")


def read(data: Any) -> Record:
    """The record in hyperfine's JSON."""
    file = validated(_HyperfineFile, data)
    builder = RecordBuilder("hyperfine")
    if file.schema_version > _SCHEMA:
        raise AbstatError(f"hyperfine's schema {file.schema_version} is newer than abstat reads")
    for name, result in zip(_names(file.results), file.results, strict=True):
        _read_result(name, result, builder)
    platform = file.metadata.platform
    return builder.record({"os": platform.get("os"), "architecture": platform.get("architecture")})


def recognises_text(text: str) -> bool:
    """Whether this text starts with the header of hyperfine's CSV."""
    return re.match(r'\s*"?command"?([,;\t])"?mean"?\1"?stddev', text) is not None


def read_text(source: Source) -> Record:
    """The record in hyperfine's CSV, which has only summaries."""
    builder = RecordBuilder("hyperfine")
    lines = source.text.split("\n")
    delimiter = next(char for char in source.text if char in ",;\t")
    rows = [(n, row) for n, line in enumerate(lines, 1) if any(row := split_row(line, delimiter))]
    for name, (line, row) in zip(distinct(row[0] for _, row in rows[1:]), rows[1:], strict=True):
        numbers = [parse_cell(cell, "comma" if "," in cell else "point") for cell in row[1:3]]
        if len(numbers) < 2 or numbers[0] is None or numbers[1] is None:
            raise source.error("expected a command, its mean and its deviation", line)
        builder.readings(variant=name).summarise("wall", 0, numbers[0].value, numbers[1].value, "s")
    builder.note(caveats.TOO_THIN.caveat())
    return builder.record()
