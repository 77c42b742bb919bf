"""Recognising a file's format by its content."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.formats import saved
from abstat.formats.refusals import refuse_if_known, refuse_without_column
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
    load_testers,
    perfstat,
    pyperf,
    pytest_benchmark,
    timelog,
)
from abstat.model.record import Record

# Google Benchmark has no mark of its own, so it is what a list of benchmarks is when nothing else.
_JSON_READERS = (saved, hyperfine, pyperf, pytest_benchmark, jmh, criterion, gbench)
_TEXT_READERS = (load_testers, gbench, jmh, libtest, golang, perfstat, timelog, hyperfine)
JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]]')
_GLANCE = 1 << 14


def read_json(data: Any, source: Source) -> Record:
    """The record in a JSON document, from whichever tool wrote it."""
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
                refuse_if_known(source)
                raise source.error(str(error)) from None
            return record
    refuse_if_known(source)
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
        refuse_if_known(source)
        line = source.text.count("\n", 0, len(source.text) - len(rest)) + 1
        raise source.error("more follows the end of the JSON document", line)
    return data


def _not_a_table(record: Record, source: Source, options: ColumnOptions) -> Record:
    if replace(options, by=None) == ColumnOptions():
        return record
    flags = "--column, --key, --delimiter and --decimal"
    return replace(
        record, mentions=(*record.mentions, f"{source.name}: no table, so {flags} are ignored")
    )


def _read_text(source: Source, options: ColumnOptions) -> Record:
    for reader in _TEXT_READERS:
        if reader.recognises_text(source.text):
            return _not_a_table(reader.read_text(source), source, options)
    refuse_if_known(source)
    if re.search(r'^\{\s*"\w+" ?:', source.text[:_GLANCE], re.M):
        raise source.error("this is JSON with other text above it; keep only the JSON")
    if not options.column:
        refuse_without_column(source)
    return meaning.read_text(source, options)


def read_source(source: Source, options: ColumnOptions) -> Record:
    """The record in a text of any format that abstat reads."""
    source = golang.without_events(source)
    if (data := whole_json(source)) is not None:
        return _not_a_table(read_json(data, source), source, options)
    try:
        return _read_text(source, options)
    except SourceError:
        raise
    except AbstatError as error:
        raise source.error(str(error)) from None


def read_file(name: str, options: ColumnOptions) -> Record:
    """The record in a file, or in a folder of Criterion's."""
    path = Path(name)
    return criterion.read_folder(path) if path.is_dir() else read_source(load(name), options)
