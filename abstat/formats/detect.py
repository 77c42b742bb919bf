"""Recognising a file's format by its content."""

import re
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.formats import saved
from abstat.formats.source import Source, SourceError, load, parse_json
from abstat.formats.table import meaning
from abstat.formats.table.layout import ColumnOptions
from abstat.formats.tools import (
    criterion,
    gbench,
    golang,
    hyperfine,
    jmh,
    libtest,
    perfstat,
    pyperf,
    pytest_benchmark,
    timelog,
)
from abstat.model.record import Record

# Google Benchmark has no mark of its own, so it is what a list of benchmarks is when nothing else.
_JSON_READERS = (saved, hyperfine, pyperf, pytest_benchmark, jmh, criterion, gbench)
_TEXT_READERS = (libtest, golang, perfstat, timelog, hyperfine)
JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]]')
_NOT_SAMPLES = {
    r"│.*\n.*│|vs base|^name +old \S+ +new": "benchstat's summary; give go test's own output",
    r"^Benchmark +Time +CPU": "Google Benchmark's console output; use --benchmark_format=json",
    r"^Name \(time in": "pytest-benchmark's table; use --benchmark-json=FILE",
    r"^Benchmark .*Mode +Cnt": "JMH's console output; use -rf json",
    r"Time \(mean ± σ\)": "hyperfine's console output; use --export-json",
    r'^\{\s*"\w+" ?:': "JSON with other text above it; keep only the JSON",
    r"^benchmark,baseline,candidate,": "abstat's CSV of results; export .json to read a run again",
}
_GLANCE = 1 << 14


def read_json(data: Any, source: Source) -> Record:
    if criterion.is_companion(data):
        if source.path and (samples := source.path.with_name(criterion.SAMPLES)).exists():
            return criterion.read_folder(samples.parent)
        raise source.error(
            f"Criterion's summary, without the {criterion.SAMPLES} that goes with it"
        )
    for reader in _JSON_READERS:
        if reader.recognises(data):
            try:
                record: Record = reader.read(data)
            except AbstatError as error:
                raise source.error(str(error)) from None
            return record
    raise source.error("this JSON is in none of the formats that abstat reads")


def whole_json(source: Source) -> Any | None:
    """The file's JSON document, if that is what it is."""
    start = len(source.text[:_GLANCE]) - len(source.text[:_GLANCE].lstrip())
    if not JSON_START.match(source.text, start):
        return None
    data, end = parse_json(source, start)
    if rest := source.text[end:].lstrip():
        if saved.recognises(data) and data.get("kind") == "history":
            raise source.error("this is a history; abstat history reads it")
        line = source.text.count("\n", 0, len(source.text) - len(rest)) + 1
        raise source.error("more follows the end of the JSON document", line)
    return data


def _read_text(source: Source, options: ColumnOptions) -> Record:
    for reader in _TEXT_READERS:
        if reader.recognises_text(source.text):
            record: Record = reader.read_text(source)
            return record
    for pattern, what in _NOT_SAMPLES.items():
        if re.search(pattern, source.text[:_GLANCE], re.M):
            raise source.error(f"this is {what}")
    return meaning.read_text(source, options)


def read_source(source: Source, options: ColumnOptions) -> Record:
    if (data := whole_json(source)) is not None:
        return read_json(data, source)
    try:
        return _read_text(source, options)
    except SourceError:
        raise
    except AbstatError as error:
        raise source.error(str(error)) from None


def read_file(name: str, options: ColumnOptions) -> Record:
    path = Path(name)
    return criterion.read_folder(path) if path.is_dir() else read_source(load(name), options)
