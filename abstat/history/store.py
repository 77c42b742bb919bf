"""The history file: a line of JSON for each entry, safe to append to and to read after a crash."""

import contextlib
import datetime
import functools
import json
import math
import os
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from abstat.errors import AbstatError
from abstat.formats import saved
from abstat.formats.source import Source, load, printed_source
from abstat.history.entries import Course, Entry, Occasion, TrackedFigure
from abstat.model.record import FORMAT_VERSION, Array
from abstat.model.validation import plain, validated
from abstat.units import LARGEST_NUMBER

_OPENING = '{"abstat":'
_PIECE = 1 << 15
_MACHINE_FACTS = ("host", "cpu", "cpu_count", "virtualisation")


def _is_torn_entry(line: str) -> bool:
    return _OPENING.startswith(line[: len(_OPENING)])


def check_appendable(name: str) -> None:
    """Refuse, before measuring, a file that cannot be written or is something else."""
    path = Path(name)
    try:
        if not path.exists():
            return tempfile.TemporaryFile(dir=path.parent).close()
        with path.open("r+b") as file:
            head = file.read(1 << 16)
    except OSError as error:
        raise AbstatError(f"--to {name}: {error.strerror}") from None
    first = printed_source(head, name).text.strip().partition("\n")[0].strip()
    is_other_json = head.startswith(b"{\n") and b'\n{"abstat":' not in head and len(head) > 2
    if is_other_json or not _is_torn_entry(first):
        raise AbstatError(f"--to {name}: it holds something other than a history in UTF-8")


def _brief(data: Any) -> Any:
    """Without idle digits, which would double the time that reading takes."""
    if isinstance(data, dict):
        return {key: _brief(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_brief(item) for item in data]
    return float(f"{data:.8g}") if isinstance(data, float) else data


def append(name: str, entry: Entry) -> None:
    """Add an entry to the end of a history file, creating it if need be."""
    import fcntl  # Windows lacks it, and only reads histories

    document = {"abstat": FORMAT_VERSION, "kind": "history", **plain(entry)}
    line = json.dumps(_brief(document), separators=(",", ":"), allow_nan=False).encode() + b"\n"
    try:
        with open(name, "a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = os.fstat(file.fileno()).st_size
            # A writer that died may have left half a line, which must not swallow this one.
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(size)
                raise
    except OSError as error:
        raise AbstatError(f"--to {name}: {error.strerror}; the entry was not added") from None


class _Table:
    """The points of one benchmark that have the same metrics."""

    def __init__(self, figures: dict[str, Any]) -> None:
        self.figures = {name: validated(TrackedFigure, figures[name], name) for name in figures}
        self.occasions: list[Occasion] = []
        self.lines = array("q")
        self.numbers = array("d")  # each figure's mean and half-width

    def add(self, figures: dict[str, Any], occasion: Occasion, line: int) -> None:
        numbers: list[float] = []
        for figure in figures.values():
            half_width = figure.get("margin")
            numbers += (figure["mean"], math.nan if half_width is None else half_width)
        self.numbers.fromlist(numbers)
        self.occasions.append(occasion)
        self.lines.append(line)

    def by_metric(self, source: Source) -> dict[str, Array]:
        numbers = np.frombuffer(self.numbers).reshape(len(self.lines), len(self.figures), 2)
        wild = np.isnan(numbers[..., 0]) | (np.abs(numbers) >= LARGEST_NUMBER).any(axis=2)
        if wild.any():
            raise source.error("a figure is out of range", self.lines[wild.any(axis=1).argmax()])
        return {name: numbers[:, index] for index, name in enumerate(self.figures)}


_Tables = dict[str, dict[tuple[str, ...], _Table]]


def _gather(data: Any, line: int, found: _Tables) -> None:
    """Checked by hand, because going through the dataclasses would be ten times slower."""
    moment = datetime.datetime.fromisoformat(data["date"])
    time = (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()
    facts = data["machine"]
    commit = data.get("commit")
    position = data.get("position")
    if position is not None and type(position) is not int:
        raise TypeError
    machine = _machine(*map(facts.get, _MACHINE_FACTS))
    for point in data["points"]:
        name = point["benchmark"]
        against = point.get("against")
        figures = point["figures"]
        if type(name) is not str or not isinstance(commit or against or "", str):
            raise TypeError
        tables = found[name]
        metrics = tuple(figures)
        table = tables.get(metrics) or tables.setdefault(metrics, _Table(figures))
        table.add(
            figures,
            Occasion(time, data["date"], commit, machine, against and str(against), position),
            line,
        )


@functools.lru_cache
def _machine(host: object, *kind: str | None) -> tuple[str, str]:
    return ", ".join(fact or "" for fact in kind), str(host or "")


def _courses(tables: Collection[_Table], source: Source) -> dict[str, Course]:
    numbers = {table: table.by_metric(source) for table in tables}

    @functools.cache
    def in_order(holders: tuple[_Table, ...]) -> tuple[list[int], list[Occasion]]:
        occasions = [occasion for table in holders for occasion in table.occasions]
        lines = np.concatenate([table.lines for table in holders])
        times = np.array([occasion.time for occasion in occasions])
        order = np.lexsort((lines, times)).tolist()
        if all(occasion.position is not None for occasion in occasions):
            order.sort(key=lambda index: occasions[index].position or 0)
        return order, [occasions[index] for index in order]

    courses = {}
    for metric in {metric: None for table in tables for metric in table.figures}:
        holders = tuple(table for table in tables if metric in table.figures)
        order, occasions = in_order(holders)
        means, half_widths = np.concatenate([numbers[table][metric] for table in holders])[order].T
        first = holders[0].figures[metric]
        courses[metric] = Course(
            metric, first.unit, first.higher_is_better, occasions, means, np.abs(half_widths)
        )
    return courses


def _lines(text: str) -> Iterator[str]:
    """As str.split, without a second copy of the whole file."""
    start = 0
    while (end := text.find("\n", start + _PIECE)) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


def _decode(line: str) -> Any:
    try:
        return from_json(line)  # twice as fast as json
    except ValueError:  # it also refuses the escapes of a name that was not UTF-8
        return json.loads(line)


def read(name: str, mention: Callable[[str], None]) -> dict[str, dict[str, Course]]:
    """Each benchmark's courses, by metric."""
    source = load(name, crashed=True)
    found: _Tables = defaultdict(dict)
    torn = []
    for number, line in enumerate(_lines(source.text), 1):
        if not (line := line.strip()):
            continue
        try:
            data = _decode(line)
        except (ValueError, RecursionError):
            if not _is_torn_entry(line):
                raise source.error("this is not an entry from abstat track", number) from None
            torn.append(number)
            continue
        try:
            saved.check_header(data, "history")
            _gather(data, number, found)
        except AbstatError as error:
            raise source.error(str(error), number) from None
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise source.error(_what_is_wrong(data), number) from None
    if torn:
        mention(f"{name}: skipped what was cut short, on line {', '.join(map(str, torn[:10]))}")
    courses = {name: _courses(tables.values(), source) for name, tables in found.items()}
    if not any(courses.values()):
        raise source.error("it holds no finished entry")
    return {name: metrics for name, metrics in courses.items() if metrics}


def commits_in(name: str) -> tuple[str | None, set[str]]:
    """The reference of a history by commit, and the commits that have been measured against it."""
    reference = None
    commits = set()
    for line in _lines(load(name, crashed=True).text if os.path.exists(name) else ""):
        if '"reference"' in line:
            with contextlib.suppress(ValueError, RecursionError):  # cut short
                entry = validated(Entry, _decode(line), name)
                reference = reference or entry.reference
                if entry.commit and entry.reference == reference:
                    commits.add(entry.commit)
    return reference, commits


def _what_is_wrong(data: Any) -> str:
    try:
        entry = validated(Entry, data)
    except AbstatError as error:
        return str(error)
    return f"{entry.date!r:.40} is not a date, or a figure is out of range"
