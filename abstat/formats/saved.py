"""Reading abstat's own records, with every migration from an earlier release."""

import re
from dataclasses import dataclass, replace
from typing import Any

from abstat.errors import AbstatError
from abstat.model.record import FORMAT_VERSION, Benchmark, Record
from abstat.model.validation import validated

# Up to 06ba372, only the method says that a program's own figures, a call or a load took turns.
_TOOK_TURNS = re.compile("^sliced|took turns")


@dataclass(frozen=True)
class _Extras:
    metric_order: tuple[str, ...] = ()


def recognises(data: Any) -> bool:
    """Whether this JSON is abstat's own."""
    return isinstance(data, dict) and "abstat" in data


def check_header(data: dict[str, Any], kind: str) -> None:
    """Refuse a document of another kind, or of a version that this release cannot read."""
    version = data.get("abstat")
    if type(version) is not int or version < 1:
        raise AbstatError(f"{version!r:.20} is not a version of abstat's format")
    if version > FORMAT_VERSION:
        raise AbstatError(f"it is in format {version}, from a newer abstat; upgrade to read it")
    if data.get("kind") != kind:
        advice = "; abstat history reads those" if data.get("kind") == "history" else ""
        raise AbstatError(f"its kind is {data.get('kind')!r:.20}, not {kind!r}{advice}")


def _tables_in(table: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The tables in a list that has yet to be validated."""
    items = table.get(key)
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]


def _migrate_block(block: dict[str, Any], benchmark: dict[str, Any]) -> None:
    if block.get("aside") == "retaken":  # 8d1801f's name for a round that was set aside
        block["aside"] = "abandoned"
    if "group" not in block or block.keys() & {"stretch", "layout", "life"}:
        return
    # 8d1801f and 91a210e give only a group, whose level follows from the rest.
    level = "life"
    if block.get("aside") == "old":
        level = "stretch"
    elif benchmark.get("layouts") and block.get("aside") != "built":
        level = "layout"
    block[level] = block["group"]


def _migrate(benchmark: dict[str, Any], *, is_alone: bool) -> None:
    """Put a saved benchmark in the model's terms."""
    if benchmark.get("mode") == "sliced":
        benchmark.update(mode="commands", takes_turns=True)
    if _TOOK_TURNS.search(str(benchmark.get("method"))):
        benchmark["takes_turns"] = True
    name = benchmark.get("name")
    is_default = (
        is_alone and benchmark.get("mode", "file") != "file" and name in ("compare", "kernel")
    )
    benchmark.setdefault("named", bool(name) and not is_default)
    for variant in _tables_in(benchmark, "variants"):
        for block in _tables_in(variant, "blocks"):
            _migrate_block(block, benchmark)


def _restored(benchmark: Benchmark, data: dict[str, Any]) -> Benchmark:
    names = [variant.name for variant in benchmark.variants]
    if not names or len(set(names)) < len(names):
        raise AbstatError(f"benchmark {benchmark.name!r} needs variants with distinct names")
    extras = validated(_Extras, data, f"benchmark {benchmark.name!r}")
    order = [name for name in extras.metric_order if name in benchmark.metrics]
    metrics = {name: benchmark.metrics[name] for name in (*order, *benchmark.metrics)}
    return replace(benchmark, metrics=metrics)


def read(data: dict[str, Any]) -> Record:
    """The record that abstat saved, checked throughout."""
    check_header(data, "record")
    for benchmark in _tables_in(data, "benchmarks"):
        _migrate(benchmark, is_alone=len(data["benchmarks"]) == 1)
    record = validated(Record, data)
    if (shard := record.plan.shard) and not 0 < shard.index <= shard.count:
        raise AbstatError("plan.shard is out of range")
    saved = zip(record.benchmarks, data["benchmarks"], strict=True)
    return replace(record, benchmarks=tuple(_restored(b, raw) for b, raw in saved))
