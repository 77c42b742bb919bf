"""Reading what a benchmark program prints, for --results and --extract."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.formats.combine import aligned, flattened, qualified, with_directions
from abstat.formats.detect import read_json, read_source
from abstat.formats.extract import Extractor
from abstat.formats.source import Source, parse_json
from abstat.formats.table.layout import ColumnOptions
from abstat.formats.tools import libtest
from abstat.model.record import Benchmark, Record

_JSON_ON_A_LINE = re.compile(r'^(?:\{\s*"|\[\s*\{)', re.M)
_HARNESS_FIGURE = re.compile(
    r"""\d\s[nuµm]?s/(?:op|iter)\b                  # Go, JMH and libtest
    | \d\s[num]?s\ +[\d.e+]+\s[num]?s\ +\d        # Google Benchmark
    | "real_time":\s?\d                           # and its JSON
    | time:\ +\[\d                                # Criterion
    | \d\ (?:ops/s(?:ec)?\b|loops?,\ best\ of)    # benchmark.js and timeit
    | (?:Mean\ \+-\ std\ dev|mean\ ±\ σ\)):        # pyperf and hyperfine
    | \d\ \(1\.0\)\                               # pytest-benchmark
    | ^\ +\d+\ +\d+\ +[\d.]+\ [num]?s\ *$          # Catch2
    """,
    re.X,
)
_LONGEST_FIGURE_LINE = 400  # characters


def harness_figures_in(output: str) -> list[str]:
    """The lines of a program's output that hold a benchmark harness's figures."""
    lines = [line for line in output.splitlines() if len(line) <= _LONGEST_FIGURE_LINE]
    return list(filter(_HARNESS_FIGURE.search, lines))


def _results(source: Source) -> Record:
    if not source.text.strip():
        raise source.error("it is empty, so there are no results to read")
    # A test runner prints its own lines around the document.
    if start := _JSON_ON_A_LINE.search(source.text):
        with contextlib.suppress(AbstatError):
            return read_json(parse_json(source, start.start())[0], source)
    return read_source(libtest.with_namesakes_numbered(source), ColumnOptions())


def read_printed(
    streams: Sequence[Source],
    extractor: Extractor | None,
    higher_is_better: Sequence[str],
) -> Record:
    """One run's benchmarks, each with one variant. The first stream that has them is used."""
    if extractor:
        record = extractor.read(streams)
    else:
        record = _results(streams[0] if streams[0].text else streams[-1])
    return as_one_run(record, higher_is_better)


def as_one_run(record: Record, higher_is_better: Sequence[str]) -> Record:
    """What one run of a program printed, as benchmarks of one variant each."""
    record = replace(
        record,
        benchmarks=tuple(flattened(record).values()),
        notes=tuple(replace(note, benchmark=None, variant=None) for note in record.notes),
    )
    return with_directions(record, higher_is_better)


def by_name(runs: Sequence[Record]) -> list[dict[str, Benchmark]]:
    """Each run's benchmarks, under names that mean the same in all of them."""
    sides = aligned([{(b.scope, b.name): b for b in run.benchmarks} for run in runs])
    everything = {key: replace(b, name=key[1]) for side in sides for key, b in side.items()}
    names = {
        key: b.name for key, b in zip(everything, qualified(list(everything.values())), strict=True)
    }
    return [{names[key]: benchmark for key, benchmark in side.items()} for side in sides]
