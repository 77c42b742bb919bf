"""Rearranging what files hold: pooling runs, turning part of a name into variants, the baseline."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from abstat.analysis.samples import reading, sample_of, series_of
from abstat.errors import AbstatError
from abstat.formats.combine import Key, Named, aligned, flattened, joined, machines, qualified
from abstat.model.pairs import Pair, no_pairs, pairs_among
from abstat.model.record import Benchmark, Block, Record, Variant, distinct

ENOUGH_FILES = 3


def _pooled_variant(parts: Sequence[Variant], metrics: Sequence[str]) -> Variant:
    """Runs in one file share a process and its weather, so each file is a sample if it can be."""
    by_file = len(parts) >= ENOUGH_FILES or any(part.summaries for part in parts)
    blocks = []
    for part in parts:
        readings = {}
        for metric in metrics:
            sample = sample_of(part, series_of(part.measured, reading(metric)), metric)
            if not sample:
                continue
            if by_file or sample.values is None:
                readings[metric] = np.array([sample.mean])
            else:
                readings[metric] = sample.values
        blocks.append(Block(readings, runs=max(map(len, readings.values()), default=1)))
    workload = " and ".join(dict.fromkeys(part.workload for part in parts if part.workload))
    unused = {}
    for column in dict.fromkeys(column for part in parts for column in part.unused):
        unused[column] = " and ".join(
            sorted({part.unused.get(column, "") for part in parts} - {""})
        )
    return Variant(
        "", tuple(blocks), workload=workload or None, unused=unused, parameters=parts[0].parameters
    )


def pooled(files: Sequence[Named]) -> Record:
    """Several runs of one variant."""
    if len(files) == 1:
        return files[0].record
    sides = aligned([flattened(file.record) for file in files])
    benchmarks = []
    is_named = any(b.named for file in files for b in file.record.benchmarks)
    names = distinct(file.name for file in files)
    for key in dict.fromkeys(chain(*sides)):
        parts = [side.get(key) for side in sides]
        whole = joined(key, names, parts)
        variant = _pooled_variant([v for v in whole.variants if v.has_data], list(whole.metrics))
        scope = next(part.scope for part in parts if part)
        benchmarks.append(replace(whole, variants=(variant,), scope=scope))
    if len(benchmarks) == 1 and not is_named:
        benchmarks = [replace(benchmarks[0], name="", named=False)]
    metrics = {name: m for benchmark in benchmarks for name, m in benchmark.metrics.items()}
    notes = chain(*(file.record.notes for file in files), machines(files, metrics))
    return Record(
        tuple(benchmarks),
        machine=files[0].record.machine,
        notes=tuple(dict.fromkeys(notes)),
        mentions=tuple(mention for file in files for mention in file.record.mentions),
    )


def _split(name: str, variant: Variant, key: str, suffix: str) -> tuple[str, str] | None:
    """The name without this part, and the part's value."""
    part = rf"(?:^|[/,]){re.escape(key)}[=:]([^/,]*?)(?=[/,]|{suffix}$)"
    if key in variant.parameters:
        others = (f"{k}={value}" for k, value in variant.parameters.items() if k != key)
        stem = name.partition("[")[0] if name != variant.name else ""
        return "/".join(filter(None, [stem, *others])), variant.parameters[key]
    if match := re.search(part, name, re.I):
        return (name[: match.start()] + name[match.end() :]).lstrip("/,"), match[1]
    return None


def parts_of_names(record: Record) -> list[str]:
    """The keys and parameters in the benchmarks' names, which --by can choose from."""
    found = (
        key
        for b in flattened(record).values()
        for key in (
            *re.findall(r"(?:^|[/,])([\w ]+)(?:=|:(?!:))", b.name),
            *b.variants[0].parameters,
        )
    )
    return list(dict.fromkeys(found))


def by_part(record: Record, key: str) -> Record:
    """Make variants of the benchmarks whose names differ only in this key's value."""
    flat = flattened(record)
    has_cores = all(re.search(r"-\d+$", name) for _, name in flat)  # Go's suffix
    rows: dict[Key, dict[str, Benchmark]] = {}
    left_out = []
    for (scope, name), benchmark in flat.items():
        found = _split(name, benchmark.variants[0], key, r"-\d+" if has_cores else "")
        if found is None:
            left_out.append(name)
            continue
        stem, value = found
        taken = [own for (at, own), row in rows.items() if at == scope and value in row]
        rows.setdefault((scope, distinct([*taken, stem])[-1]), {})[value] = benchmark
    if not rows:
        known = ", ".join(parts_of_names(record)) or "none"
        raise AbstatError(
            f"--by {key}: no benchmark has such a part or parameter; they have {known}"
        )
    values = list(dict.fromkeys(chain(*rows.values())))
    benchmarks = [joined(place, values, list(map(row.get, values))) for place, row in rows.items()]
    mentions = (
        [f"--by {key}: left out {', '.join(left_out[:5])}, which lack it"] if left_out else []
    )
    return Record(
        qualified(benchmarks),
        machine=record.machine,
        notes=tuple(replace(note, benchmark=None, variant=None) for note in record.notes),
        mentions=(*record.mentions, *mentions),
    )


def _by_full_name(record: Record) -> dict[str, Benchmark]:
    benchmarks = qualified(list(flattened(record).values()))
    return {benchmark.name: benchmark for benchmark in benchmarks}


def by_words(whole: Record, first: Record, last: Record, words: Pair) -> Record:
    """Make variants of one file's benchmarks and the other's, which may be the same file."""
    baselines = _by_full_name(first)
    candidates = _by_full_name(last)
    pairs = pairs_among(baselines, candidates, words)
    if not pairs:
        raise no_pairs(baselines | candidates, words)
    benchmarks = [
        joined((None, name), words, [baselines[pair.baseline], candidates[pair.candidate]])
        for name, pair in pairs.items()
    ]
    notes = tuple(replace(note, benchmark=None, variant=None) for note in whole.notes)
    return Record(tuple(benchmarks), machine=whole.machine, notes=notes, mentions=whole.mentions)


def with_baseline(record: Record, name: str | None) -> Record:
    """The record, with the named variant first in each benchmark."""
    names = list(dict.fromkeys(v.name for b in record.benchmarks for v in b.variants))
    if name is None and record.has_baseline:
        return record
    if name not in names:
        problem = (
            f"--baseline {name}: there is no such variant"
            if name
            else "nothing says which comes first"
        )
        raise AbstatError(f"{problem}; give --baseline one of {', '.join(names)}")
    benchmarks = (
        replace(b, variants=tuple(sorted(b.variants, key=lambda variant: variant.name != name)))
        for b in record.benchmarks
    )
    return replace(record, benchmarks=tuple(benchmarks))
