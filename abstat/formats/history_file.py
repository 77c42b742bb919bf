"""The history file: a line of JSON for each entry, safe to append to and to read after a crash."""

import contextlib
import datetime
import fcntl
import json
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from abstat import codec
from abstat.errors import AbstatError
from abstat.formats import saved
from abstat.formats.source import load
from abstat.history import Course, Entry, Occasion
from abstat.record import FORMAT_VERSION

_OPENING = '{"abstat":'
_KIND_FACTS = ("cpu", "cpu_count", "virtualisation")
_NUMBER = (int, float)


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
    first = head.decode("utf-8-sig", "replace").replace("\0", "").strip().partition("\n")[0].strip()
    if (
        head.startswith((b"\xff\xfe", b"\xfe\xff"))
        or not _is_torn_entry(first)
        or (head.startswith(b"{\n") and b'\n{"abstat":' not in head and len(head) > 2)
    ):
        raise AbstatError(f"--to {name}: it holds something other than a history in UTF-8")


def append(name: str, entry: Entry) -> None:
    document = {"abstat": FORMAT_VERSION, "kind": "history", **codec.encode(entry)}
    line = json.dumps(document, separators=(",", ":"), allow_nan=False).encode() + b"\n"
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


class _Gathered:
    def __init__(self, figure: dict[str, Any]) -> None:
        self.unit = codec.decode(str, figure.get("unit", ""), "unit")
        self.higher = figure.get("higher_is_better") is True
        self.occasions: list[Occasion] = []
        self.means: list[float] = []
        self.margins: list[float] = []

    def course(self, metric: str) -> Course:
        order = np.argsort([occasion.time for occasion in self.occasions], kind="stable")
        occasions = [self.occasions[index] for index in order.tolist()]
        means, margins = (
            np.array(values, dtype=float)[order] for values in (self.means, self.margins)
        )
        return Course(metric, self.unit, self.higher, occasions, means, margins)


def _gather(data: Any, found: dict[str, dict[str, _Gathered]]) -> None:
    """Checked by hand, because going through the dataclasses would be ten times slower."""
    moment = datetime.datetime.fromisoformat(data["date"])
    time = (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()
    facts, commit = data["machine"], data.get("commit")
    machine = ", ".join([facts.get(key, "") for key in _KIND_FACTS]), str(facts.get("host", ""))
    for point in data["points"]:
        name, against = point["benchmark"], point.get("against")
        if type(name) is not str or not isinstance(commit or against or "", str):
            raise TypeError
        occasion = Occasion(time, data["date"], commit, machine, against and str(against))
        metrics = found.setdefault(name, {})
        for metric, figure in point["figures"].items():
            mean, margin = figure["mean"], figure.get("margin")
            if type(mean) not in _NUMBER or not abs(mean) + abs(margin or 0) < codec.LARGEST_NUMBER:
                raise TypeError
            gathered = metrics.get(metric) or metrics.setdefault(metric, _Gathered(figure))
            gathered.occasions.append(occasion)
            gathered.means.append(mean)
            gathered.margins.append(math.nan if margin is None else abs(margin))


def read(name: str, mention: Callable[[str], None]) -> dict[str, dict[str, Course]]:
    """Each benchmark's courses, by metric."""
    source = load(name, crashed=True)
    found: dict[str, dict[str, _Gathered]] = {}
    torn, decode = [], json.JSONDecoder().decode
    for number, line in enumerate(source.text.split("\n"), 1):
        if not (line := line.strip()):
            continue
        try:
            data = decode(line)
        except (ValueError, RecursionError):
            if not _is_torn_entry(line):
                raise source.error("this is not an entry from abstat track", number) from None
            torn.append(number)
            continue
        try:
            saved.check_header(data, "history")
            _gather(data, found)
        except AbstatError as error:
            raise source.error(str(error), number) from None
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise source.error(_what_is_wrong(data), number) from None
    if torn:
        mention(f"{name}: skipped what was cut short, on line {', '.join(map(str, torn[:10]))}")
    if not any(found.values()):
        raise source.error("it holds no finished entry")
    return {
        benchmark: {metric: gathered.course(metric) for metric, gathered in metrics.items()}
        for benchmark, metrics in found.items()
        if metrics
    }


def _what_is_wrong(data: Any) -> str:
    try:
        entry = codec.decode(Entry, data)
    except AbstatError as error:
        return str(error)
    return f"{entry.date!r:.40} is not a date, or a figure is out of range"
