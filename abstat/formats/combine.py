"""Joining Records: several files as the variants of one comparison, or shards as one suite."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.formats.tools import golang, pytest_benchmark
from abstat.model import caveats
from abstat.model.metrics import TIMES
from abstat.model.record import Benchmark, Caveat, Metric, Record, Variant, distinct

_IDENTITY = ("cpu", "cpu_count", "architecture", "os", "host")

Key = tuple[str | None, str]


class Named(NamedTuple):
    """A record, with the name that its file goes by."""

    name: str
    record: Record


def qualified(benchmarks: Sequence[Benchmark]) -> tuple[Benchmark, ...]:
    """The benchmarks under distinct names: those that share one are led by their scope."""
    repeats = Counter(benchmark.name for benchmark in benchmarks)
    names = distinct(
        f"{b.scope}.{b.name}" if repeats[b.name] > 1 and b.scope else b.name for b in benchmarks
    )
    return tuple(replace(b, name=name) for b, name in zip(benchmarks, names, strict=True))


def flattened(record: Record) -> dict[Key, Benchmark]:
    """Each variant of each benchmark as a benchmark of its own, with no pairing left in it."""
    flat = {}
    for benchmark in record.benchmarks:
        for variant in benchmark.variants:
            if not variant.has_data:
                continue
            parts = [benchmark.name] if benchmark.named else []
            if len(benchmark.variants) > 1 or not parts:
                parts.append(variant.name)
            blocks = tuple(
                replace(block, round=None, life=block.sample, stretch=None, layout=None)
                for block in variant.measured
            )
            name = "/".join(filter(None, parts))
            flat[benchmark.scope, name] = Benchmark(
                name, (replace(variant, blocks=blocks),), benchmark.metrics, scope=benchmark.scope
            )
    return flat


def aligned(sides: Sequence[dict[Key, Benchmark]]) -> list[dict[Key, Benchmark]]:
    """With the keys of like benchmarks made equal."""
    if any(all(scope is None for scope, _ in side) for side in sides):
        # A file that names no packages can still be matched, wherever names alone are enough.
        return [{(None, b.name): b for b in qualified(list(side.values()))} for side in sides]
    counts = [Counter(name for _, name in side) for side in sides]

    def key_of(key: Key, benchmark: Benchmark) -> Key:
        # pytest's modules are often old/ and new/, so they count only where a name is shared.
        is_pytests = any(m.source == pytest_benchmark.SOURCE for m in benchmark.metrics.values())
        return (None, key[1]) if is_pytests and all(c[key[1]] < 2 for c in counts) else key

    return [{key_of(key, b): b for key, b in side.items()} for side in sides]


def machines(files: Sequence[Named], metrics: dict[str, Metric]) -> Iterator[Caveat]:
    """A caveat for each file that was measured on another machine than the first."""
    first = files[0]
    for other in files[1:]:
        for fact in _IDENTITY:
            ours = first.record.machine.get(fact)
            theirs = other.record.machine.get(fact)
            if ours and theirs and ours.casefold() != theirs.casefold():
                timed = (name for name, m in metrics.items() if m.unit == "s" or "/s" in m.unit)
                yield caveats.MACHINES_DIFFER.caveat(
                    undermines=tuple(dict.fromkeys((*TIMES, *timed))),
                    first=first.name,
                    other=other.name,
                    fact=fact.replace("_", " "),
                    ours=ours,
                    theirs=theirs,
                )
                break


def joined(key: Key, names: Sequence[str], parts: Sequence[Benchmark | None]) -> Benchmark:
    """One benchmark, with a variant from each file that has it."""
    metrics: dict[str, Metric] = {}
    present = {name: part for name, part in zip(names, parts, strict=True) if part}
    for name, part in present.items():
        for metric, kind in part.metrics.items():
            if metrics.setdefault(metric, kind).unit != kind.unit:
                raise AbstatError(f"{name}: its {metric} is not in {metrics[metric].unit!r}")
            if kind.undirected or kind.higher_is_better != metrics[metric].higher_is_better:
                metrics[metric] = replace(kind, higher_is_better=False, undirected=True)
    if len(present) > 1 and len(metrics) == sum(len(part.metrics) for part in present.values()):
        held = "; ".join(f"{name} has {', '.join(p.metrics)}" for name, p in present.items())
        message = f"{key[1] or 'the files'}: no metric in common: {held}"
        if "value" in metrics:
            message += ". Give plain numbers a unit, as in a header 'time (ms)'"
        raise AbstatError(message)
    variants = (
        replace(present[name].variants[0], name=name) if name in present else Variant(name)
        for name in names
    )
    return Benchmark(key[1], tuple(variants), metrics, scope=key[0], named=bool(key[1]))


def as_variants(files: Sequence[Named]) -> Record:
    """One file as it is; several with each as a variant, and benchmarks matched by name."""
    if len(files) == 1:
        name, record = files[0]
        benchmarks = [
            replace(b, variants=tuple(replace(v, name=v.name or name) for v in b.variants))
            for b in record.benchmarks
        ]
        return replace(record, benchmarks=qualified(benchmarks))
    records = golang.with_cores_as_facts([file.record for file in files])
    files = [Named(file.name, record) for file, record in zip(files, records, strict=True)]
    sides = [flattened(file.record) for file in files]
    unnamed = any(not b.named for file in files for b in file.record.benchmarks)
    if unnamed and all(len(side) == 1 for side in sides) and len({*chain(*sides)}) > 1:
        sides = [{(None, ""): replace(next(iter(side.values())), name="")} for side in sides]
    sides = aligned(sides)
    names = distinct(file.name for file in files)
    keys = dict.fromkeys(chain(*sides))
    benchmarks = [joined(key, names, [side.get(key) for side in sides]) for key in keys]
    metrics = {name: m for benchmark in benchmarks for name, m in benchmark.metrics.items()}
    notes = [
        replace(note, text=f"{name}: {note.text}", benchmark=None, variant=None)
        for name, record in files
        for note in record.notes
    ]
    return Record(
        qualified(benchmarks),
        machine=files[0].record.machine,
        notes=(*notes, *machines(files, metrics)),
        mentions=tuple(mention for file in files for mention in file.record.mentions),
    )


def merged(files: Sequence[Named]) -> Record:
    """The shards of one check, as if it had run whole."""
    by_index: dict[int, Named] = {}
    first = files[0].record
    for file in files:
        plan = file.record.plan
        if plan.shard is None or first.plan.shard is None:
            raise AbstatError(f"--merge: {file.name} is not a shard (see abstat check --shard)")
        same = ("confidence", "sequential", "margin", "min_speedup", "judged", "accepted")
        if (plan.shard.count, plan.shard.suite) != (first.plan.shard.count, first.plan.shard.suite):
            raise AbstatError(f"--merge: {file.name} and {files[0].name} are from different checks")
        if differing := [key for key in same if getattr(plan, key) != getattr(first.plan, key)]:
            raise AbstatError(f"--merge: {file.name} and {files[0].name} differ in {differing[0]}")
        if file.record.ended != "complete":
            raise AbstatError(f"--merge: {file.name} is unfinished ({file.record.ended})")
        if (other := by_index.setdefault(plan.shard.index, file)) is not file:
            raise AbstatError(
                f"--merge: {other.name} and {file.name} are both shard {plan.shard.index}"
            )
    count = first.plan.shard.count if first.plan.shard else 0
    if len(by_index) < count:
        missing = next(index for index in range(1, count + 1) if index not in by_index)
        raise AbstatError(f"--merge: shard {missing}/{count} is missing")
    records = [by_index[index].record for index in sorted(by_index)]
    return replace(
        records[0],
        plan=replace(records[0].plan, shard=None),
        benchmarks=qualified([b for record in records for b in record.benchmarks]),
        notes=tuple(dict.fromkeys(note for record in records for note in record.notes)),
    )


def with_directions(record: Record, higher_is_better: Sequence[str]) -> Record:
    """The record, with more taken as better for the metrics of these names."""
    known = {name for benchmark in record.benchmarks for name in benchmark.metrics}
    for name in higher_is_better:
        if name not in known:
            raise AbstatError(
                f"--higher-is-better {name}: the metrics are {', '.join(sorted(known))}"
            )
    benchmarks = []
    for benchmark in record.benchmarks:
        metrics = dict(benchmark.metrics)
        for name in metrics.keys() & higher_is_better:
            metrics[name] = replace(metrics[name], higher_is_better=True, undirected=False)
        benchmarks.append(replace(benchmark, metrics=metrics))
    return replace(record, benchmarks=tuple(benchmarks))
