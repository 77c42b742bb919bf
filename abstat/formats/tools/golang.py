"""The text that `go test -bench` prints."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from abstat.formats.builder import Builder
from abstat.formats.source import Source
from abstat.model import caveats
from abstat.model.record import Record

_RESULT = re.compile(r"^[ \t]*Benchmark(?![a-z])\S*[ \t]+\d+[ \t]+\S+[ \t]+\S+", re.M)
_SETTING = re.compile(r"([a-z][^\sA-Z:]*):(?:\s+(.*))?")
_VERDICT = re.compile(r"--- (FAIL|SKIP): Benchmark(\S*)")
_MACHINE = {"cpu": "cpu", "goos": "os", "goarch": "architecture"}


class _Line(NamedTuple):
    name: str
    settings: dict[str, str]
    values: list[tuple[float, str]]


def recognises_text(text: str) -> bool:
    return "Benchmark" in text and any(
        not match[0].split()[-1][0].isdigit() and match[0].split()[0] != "Benchmark"
        for match in _RESULT.finditer(text)
    )


def _values(words: list[str], source: Source, line: int) -> list[tuple[float, str]]:
    try:
        values = [(float(v), unit) for v, unit in zip(words[::2], words[1::2], strict=True)]
    except ValueError:
        values = []
    if not values:
        raise source.error("expected pairs of a number and its unit after the count", line)
    if values[0][1] != "ns/op" and "ns/op".startswith(values[0][1]):
        raise source.error("the line is cut short", line)
    return [(value, unit) for value, unit in values if math.isfinite(value)]


def _lines(source: Source, builder: Builder, units: dict[str, set[str]]) -> Iterator[_Line]:
    settings: dict[str, str] = {}
    waiting = None  # a benchmark that prints puts its output between its name and its result
    for number, text in enumerate(source.text.split("\n"), 1):
        words = text.split()
        if not words:
            continue
        if verdict := _VERDICT.search(text):
            (builder.failed if verdict[1] == "FAIL" else builder.skipped)(verdict[2])
            waiting = None
        elif words[0] == "FAIL" and len(words) > 1:
            builder.failed(f"Package {words[1]}")
        elif re.match(r"Benchmark[^a-z]", words[0]):
            name = words[0].removeprefix("Benchmark")
            waiting = None if len(words) > 1 and words[1].isdecimal() else name
            if waiting is None and not words[1].strip("0"):
                builder.skipped(name, "it ran no iterations")
            elif waiting is None:
                yield _Line(name, settings, _values(words[2:], source, number))
        elif waiting and words[0].isdecimal() and words[2:3] == ["ns/op"]:
            yield _Line(waiting, settings, _values(words[1:], source, number))
            waiting = None
        elif words[0] == "Unit" and len(words) > 2:
            units.setdefault(words[1], set()).update(words[2:])
        elif not waiting and (setting := _SETTING.fullmatch(text.strip())):
            settings = {**settings, setting[1]: setting[2] or ""}


def _telling_keys(lines: list[_Line]) -> list[str]:
    """The settings that split one file into variants, such as `note: before` and `note: after`."""
    keys = dict.fromkeys(key for line in lines for key in line.settings if key != "pkg")
    telling = []
    for key in keys:
        seen: dict[tuple[str | None, str], set[str]] = {}
        for line in lines:
            place = line.settings.get("pkg"), line.name
            seen.setdefault(place, set()).add(line.settings.get(key, ""))
        if any(len(values) > 1 for values in seen.values()):
            telling.append(key)
    return telling


def read_text(source: Source) -> Record:
    builder, units = Builder("go test"), dict[str, set[str]]()
    lines = list(_lines(source, builder, units))
    keys = _telling_keys(lines)
    for name, settings, values in lines:
        variant = " ".join(settings.get(key, "-") for key in keys)
        readings = builder.readings(name, variant, settings.get("pkg"))
        for value, unit in values:
            declared = units.get(unit, set())
            higher = True if "better=higher" in declared else None
            readings.add(
                "wall" if unit in ("ns/op", "sec/op") else unit,
                [value],
                unit,
                higher=False if "better=lower" in declared else higher,
                exact="assume=exact" in declared,
            )
    last = lines[-1].settings if lines else {}
    if set(keys) & set(_MACHINE):
        builder.note(caveats.MACHINES_MIXED.caveat())
    return builder.record({fact: last.get(key) for key, fact in _MACHINE.items()})
