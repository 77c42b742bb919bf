"""From the files that abstat report is given to one Record."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abstat.errors import AbstatError
from abstat.formats.combine import Named, as_variants, merged, with_directions
from abstat.formats.detect import read_file
from abstat.formats.source import STDIN
from abstat.formats.table.layout import ColumnOptions
from abstat.model.record import Record


@dataclass(frozen=True)
class Reading:
    files: Sequence[str]
    names: Sequence[str] = ()
    columns: ColumnOptions = ColumnOptions()  # noqa: RUF009 - it is frozen
    merge: bool = False
    higher_is_better: Sequence[str] = ()
    filter: re.Pattern[str] | None = None


def _filtered(record: Record, pattern: re.Pattern[str]) -> Record:
    benchmarks = tuple(b for b in record.benchmarks if pattern.search(b.name))
    if not benchmarks:
        raise AbstatError(f"--filter {pattern.pattern!r} matches no benchmark")
    dropped = {b.name for b in record.benchmarks} - {b.name for b in benchmarks}
    notes = tuple(note for note in record.notes if note.benchmark not in dropped)
    return replace(record, benchmarks=benchmarks, notes=notes)


def read_record(reading: Reading, mention: Callable[[str], None]) -> Record:
    if reading.names and (len(reading.names) != len(reading.files) or reading.merge):
        raise AbstatError("--command-name: give one for each file, and none with --merge")
    names = reading.names or ["<stdin>" if file == STDIN else file for file in reading.files]
    files = [
        Named(name, read_file(file, reading.columns))
        for name, file in zip(names, reading.files, strict=True)
    ]
    record = merged(files) if reading.merge else as_variants(files)
    for sentence in record.mentions:
        mention(sentence)
    record = with_directions(record, reading.higher_is_better)
    return _filtered(record, reading.filter) if reading.filter else record
