"""The text that `go test -bench` prints, and the same under -json."""

import json
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from abstat.formats.builder import RecordBuilder
from abstat.formats.source import Source
from abstat.model import caveats
from abstat.model.record import Record

_SOURCE = "go test"
_CORE_COUNT = re.compile(r"-(\d{1,5})$")
_RESULT = re.compile(r"^[ \t]*Benchmark(?![a-z])\S*[ \t]+\d+[ \t]+\S+[ \t]+\S+", re.M)
_SETTING = re.compile(r"([a-z][^\sA-Z:]*):(?:\s+(.*))?")
_VERDICT = re.compile(r"--- (FAIL|SKIP): Benchmark(\S*)")
_EVENT = re.compile(r'\s*\{[^\n]{0,200}"Action": ?"')
_NAME = re.compile(r"Benchmark([^a-z]\S*)")
_MACHINE = {"cpu": "cpu", "goos": "os", "goarch": "architecture"}


class _Line(NamedTuple):
    name: str
    settings: dict[str, str]
    values: list[tuple[float, str]]


def recognises_text(text: str) -> bool:
    """Whether this text has a line of results from a Go benchmark."""
    if "Benchmark" not in text:
        return False
    return bool(re.search(r"Benchmark.*\t.*\d ns/op", text, re.M)) or any(
        not match[0].split()[-1][0].isdigit() and match[0].split()[0] != "Benchmark"
        for match in _RESULT.finditer(text)
    )


def without_events(source: Source) -> Source:
    """The text in a stream from `go test -json`, package by package; any other file as it is."""
    if not _EVENT.match(source.text):
        return source
    outputs: dict[str, list[str]] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        if not line.lstrip().startswith("{"):
            continue
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            raise source.error("damaged JSON from go test", number) from None
        package = str(event.get("Package", ""))
        outputs.setdefault(package, [f"pkg: {package}\n"]).append(str(event.get("Output", "")))
    text = "\n".join(map("".join, outputs.values()))
    if not recognises_text(text):
        raise source.error("this output of go test holds no benchmark; add -bench .")
    return replace(source, text=text)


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


def _garbled(text: str, words: list[str], waiting: str | None) -> str | None:
    """The benchmark whose result this is, if what it printed has run into the line."""
    if "ns/op" not in words:
        return None
    if _NAME.match(words[0]) and words[1].isdecimal():
        return None
    if waiting and words[0].isdecimal() and words.index("ns/op") == 2:
        return None
    named = None if text[0].isspace() else _NAME.search(text)  # b.Log indents its lines
    return named[1] if named else waiting


def _lines(source: Source, builder: RecordBuilder, units: dict[str, set[str]]) -> Iterator[_Line]:
    settings: dict[str, str] = {}
    waiting = None  # a benchmark that prints puts its output between its name and its result
    for number, text in enumerate(textwrap.dedent(source.text).split("\n"), 1):
        words = text.split()
        if not words:
            continue
        if verdict := _VERDICT.search(text):
            (builder.failed if verdict[1] == "FAIL" else builder.skipped)(verdict[2])
            waiting = None
        elif words[0] == "FAIL" and len(words) > 1:
            builder.failed(f"Package {words[1]}")
        elif garbled := _garbled(text, words, waiting):
            builder.note(caveats.GARBLED.caveat(name=garbled, line=number))
            waiting = None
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
        elif not waiting and (setting := _SETTING.fullmatch(text.rstrip())):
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
    """The record in the output of Go's benchmarks."""
    builder = RecordBuilder(_SOURCE)
    units = dict[str, set[str]]()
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


def _core_count(records: Sequence[Record]) -> int | None:
    """The number that ends every name, if Go wrote them all and they agree."""
    counts = set()
    for record in records:
        for benchmark in record.benchmarks:
            count = _CORE_COUNT.search(benchmark.name)
            sources = {metric.source for metric in benchmark.metrics.values()}
            if count is None or sources != {_SOURCE}:
                return None
            counts.add(int(count[1]))
    return counts.pop() if len(counts) == 1 else None


def _without_suffix(record: Record) -> Record:
    benchmarks = [replace(each, name=_CORE_COUNT.sub("", each.name)) for each in record.benchmarks]
    return replace(record, benchmarks=tuple(benchmarks))


def without_core_count(runs: Sequence[Record], most_cores: int) -> Sequence[Record]:
    """The runs, without the number of cores if Go added the same one to every name.

    Go adds none on one core, so the names would otherwise depend on whether the runs were pinned.
    """
    count = _core_count(runs)
    if count is None or not 1 < count <= most_cores:
        return runs
    return [_without_suffix(run) for run in runs]


def with_cores_as_facts(files: Sequence[Record]) -> Sequence[Record]:
    """Logs whose names differ only in their cores, with those as facts about their machines."""
    counts = [_core_count([file]) for file in files]
    renamed = []
    for file, count in zip(files, counts, strict=True):
        machine = {**file.machine, "cpu_count": str(count or 1)}
        renamed.append(replace(_without_suffix(file) if count else file, machine=machine))
    is_a_cure = not _share_a_name(files) and _share_a_name(renamed)
    return renamed if is_a_cure else files


def _share_a_name(files: Sequence[Record]) -> bool:
    first, *others = ({each.name for each in file.benchmarks} for file in files)
    return bool(first.intersection(*others))
