"""From the files that abstat report is given to one Record."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abstat.errors import AbstatError
from abstat.formats.combine import Named, as_variants, merged, with_directions
from abstat.formats.detect import read_file
from abstat.formats.regroup import by_part, by_words, parts_of_names, pooled, with_baseline
from abstat.formats.source import STDIN
from abstat.formats.table.layout import ColumnOptions
from abstat.model.pairs import Pair
from abstat.model.record import Record


@dataclass(frozen=True)
class Reading:
    """The files to report on, and the flags that say how to read them."""

    files: Sequence[str]
    names: Sequence[str] = ()
    columns: ColumnOptions = ColumnOptions()  # noqa: RUF009 - it is frozen
    merge: bool = False
    higher_is_better: Sequence[str] = ()
    filter: re.Pattern[str] | None = None
    baseline: str | None = None
    pair: Pair | None = None


def _filtered(record: Record, pattern: re.Pattern[str]) -> Record:
    benchmarks = tuple(b for b in record.benchmarks if pattern.search(b.name))
    if not benchmarks:
        raise AbstatError(f"--filter {pattern.pattern!r} matches no benchmark")
    dropped = {b.name for b in record.benchmarks} - {b.name for b in benchmarks}
    notes = tuple(note for note in record.notes if note.benchmark not in dropped)
    return replace(record, benchmarks=benchmarks, notes=notes)


def read_record(reading: Reading, mention: Callable[[str], None]) -> Record:
    """Read the files, and join them into one record."""
    if reading.names and (len(reading.names) != len(reading.files) or reading.merge):
        raise AbstatError("--command-name: give one for each file, and none with --merge")
    names = reading.names or ["<stdin>" if file == STDIN else file for file in reading.files]
    files = [
        Named(name, read_file(file, reading.columns))
        for name, file in zip(names, reading.files, strict=True)
    ]
    if reading.names:
        runs = {name: [file for file in files if file.name == name] for name in names}
        files = [Named(name, pooled(own)) for name, own in runs.items()]
    record = merged(files) if reading.merge else as_variants(files)
    by = reading.columns.by
    if reading.pair:
        if by or reading.merge or len(files) > 2:
            raise AbstatError(
                "--pair compares the rows of one or two files, with no --by or --merge"
            )
        record = by_words(record, files[0].record, files[-1].record, reading.pair)
    elif by:
        if len(files) > 1 and not reading.merge:
            raise AbstatError("--by compares the rows of one file, or of several with one -n name")
        record = by_part(record if reading.merge else files[0].record, by)
    elif len(record.benchmarks) > 1 and all(len(b.variants) < 2 for b in record.benchmarks):
        parts = ", ".join(parts_of_names(record)) or "a column, or a part such as impl=deque"
        mention(f"to compare the rows of one file, give --pair, or --by one of: {parts}")
    for sentence in record.mentions:
        mention(sentence)
    baseline = reading.baseline and reading.baseline.removeprefix(f"{by}=")
    record = with_baseline(record, baseline)
    record = with_directions(record, reading.higher_is_better)
    return _filtered(record, reading.filter) if reading.filter else record
