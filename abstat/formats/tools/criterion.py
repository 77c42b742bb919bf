"""Criterion's samples: one sample.json, or a folder of them."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import load, parse_json
from abstat.model.record import Record
from abstat.model.validation import Number, validated

SAMPLES = "sample.json"


@dataclass(frozen=True)
class _Samples:
    iters: tuple[Number, ...]
    times: tuple[Number, ...]


def recognises(data: Any) -> bool:
    """Whether this JSON is a sample.json."""
    if isinstance(data, list):  # before 0.3.3, a bare pair of lists
        return len(data) == 2 and all(isinstance(part, list) for part in data)
    return isinstance(data, dict) and "iters" in data


def is_companion(data: Any) -> bool:
    """True of the files that Criterion writes beside its samples."""
    return isinstance(data, dict) and not {"median_abs_dev", "MedianAbsDev", "group_id"}.isdisjoint(
        data
    )


def _per_iteration(data: Any) -> list[float]:
    if isinstance(data, list):
        data = dict(zip(("iters", "times"), data, strict=False))
    samples = validated(_Samples, data)
    if len(samples.iters) != len(samples.times) or min(samples.iters, default=0) < 1:
        raise AbstatError("iters and times should be equally long, with every count at least 1")
    return [time / count for time, count in zip(samples.times, samples.iters, strict=True)]


def read(data: Any) -> Record:
    """The record in one sample.json."""
    builder = RecordBuilder("Criterion")
    builder.readings().add("wall", _per_iteration(data), "ns")
    return builder.record()


def _read_samples(builder: RecordBuilder, path: Path, benchmark: str, baseline: str) -> None:
    source = load(str(path))
    data = parse_json(source)[0]
    readings = builder.readings(benchmark, baseline)
    if (about := path.with_name("benchmark.json")).exists():
        described = parse_json(load(str(about)))[0]
        if isinstance(described, dict) and isinstance(amount := described.get("throughput"), dict):
            readings.workload = ", ".join(f"{n} {what.lower()}" for what, n in amount.items())
    try:
        readings.add("wall", _per_iteration(data), "ns")
    except AbstatError as error:
        raise source.error(str(error)) from None


def _was_saved(latest: Path) -> bool:
    others = (path for path in latest.parents[1].glob(f"*/{SAMPLES}") if path != latest)
    return any(filecmp.cmp(latest, other, shallow=False) for other in others)


def read_folder(folder: Path) -> Record:
    """A baseline's folder; or every benchmark below one, with saved baselines as variants."""
    builder = RecordBuilder("Criterion")
    paths = sorted(folder.rglob(SAMPLES), key=lambda path: (path.parent.name == "new", path))
    if not paths:
        raise AbstatError(f"{folder} is a folder, with no Criterion {SAMPLES} in it")
    baselines = set()
    for path in paths:
        *benchmark, baseline = path.parent.relative_to(folder).parts or [""]
        if baseline != "new" or not _was_saved(path):
            baselines.add(baseline)
            _read_samples(builder, path, "/".join(benchmark), baseline)
    if baselines == {"base"}:
        builder.mentions.append(
            f"{folder} holds one run, since Criterion copies each over the last. Keep one with "
            "cargo bench -- --save-baseline NAME, then run with --baseline NAME"
        )
    return replace(builder.record(), has_baseline=len(baselines - {"new"}) < 2)


def latest_samples(folder: Path) -> list[Path]:
    """The file of each benchmark's latest run, below this folder."""
    return sorted(folder.rglob(f"new/{SAMPLES}"))


def read_latest(folder: Path, paths: Sequence[Path]) -> Record:
    """A record with a benchmark for each of these files, named by its place in the folder."""
    builder = RecordBuilder("Criterion")
    for path in paths:
        _read_samples(builder, path, "/".join(path.relative_to(folder).parts[:-2]), "")
    return builder.record()
