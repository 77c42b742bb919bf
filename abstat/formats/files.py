"""abstat report: from files to a judged Report."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abstat.analysis import gate
from abstat.analysis.comparisons import analyse
from abstat.errors import AbstatError
from abstat.formats.combine import Named, as_variants, merged, with_directions
from abstat.formats.detect import read_file
from abstat.formats.source import STDIN
from abstat.formats.table.layout import ColumnOptions
from abstat.model.plan import Plan
from abstat.model.record import Record
from abstat.model.report import BenchmarkResult, Report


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


def _worsening(result: BenchmarkResult) -> float:
    changes = [
        -c.change if c.higher_is_better else c.change
        for c in (result.main.comparisons if result.main else ())
        if c.change is not None
    ]
    return max(changes, default=-math.inf)


def report_on(record: Record, asked: Plan, *, confidence_given: bool, sort: str | None) -> Report:
    """Judge a record by its own plan, except where flags ask for something else."""
    plan = record.plan
    plan = replace(
        plan,
        confidence=asked.confidence if confidence_given else plan.confidence,
        margin=plan.margin if asked.margin is None else asked.margin,
        judged=asked.judged or plan.judged,
        undecided=asked.undecided or plan.undecided,
    )
    benchmarks = [replace(b, judged=()) if asked.judged else b for b in record.benchmarks]
    record = replace(record, plan=plan, benchmarks=tuple(benchmarks))
    report = analyse(record)
    if sort:
        order = sorted(
            report.results,
            key=lambda r: (0, r.benchmark.name) if sort == "name" else (-_worsening(r), ""),
        )
        report = analyse(replace(record, benchmarks=tuple(r.benchmark for r in order)))
    try:
        return gate.judge(report)
    except AbstatError:
        if record.error:  # perhaps this very one; the readings should still be seen
            return report
        raise
