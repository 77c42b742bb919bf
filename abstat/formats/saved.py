"""abstat's own records."""

from dataclasses import dataclass, replace
from typing import Any

from abstat.errors import AbstatError
from abstat.model.record import FORMAT_VERSION, Benchmark, Block, Record, Variant, seems_named
from abstat.model.validation import Whole, validated


@dataclass(frozen=True)
class _Extras:
    metric_order: tuple[str, ...] = ()
    named: bool | None = None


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


def _with_levels(block: Block, data: dict[str, Any], benchmark: Benchmark) -> Block:
    """Records from 8d1801f and 91a210e give only a `group`, whose meaning follows from the rest."""
    if block.group is not None or data.get("group") is None:
        return block
    group = validated(Whole, data["group"], f"a group of benchmark {benchmark.name!r}")
    if block.role == "old":
        return replace(block, stretch=group)
    if benchmark.layouts and block.role != "built":
        return replace(block, layout=group)
    return replace(block, life=group)


def _restored_variant(variant: Variant, data: dict[str, Any], benchmark: Benchmark) -> Variant:
    saved = zip(variant.blocks, data.get("blocks", ()), strict=True)
    blocks = tuple(_with_levels(block, raw, benchmark) for block, raw in saved)
    return replace(variant, blocks=blocks)


def _restored(benchmark: Benchmark, data: dict[str, Any], record: Record) -> Benchmark:
    names = [variant.name for variant in benchmark.variants]
    if not names or len(set(names)) < len(names):
        raise AbstatError(f"benchmark {benchmark.name!r} needs variants with distinct names")
    extras = validated(_Extras, data, f"benchmark {benchmark.name!r}")
    order = [name for name in extras.metric_order if name in benchmark.metrics]
    metrics = {name: benchmark.metrics[name] for name in (*order, *benchmark.metrics)}
    named = seems_named(benchmark, record) if extras.named is None else extras.named
    saved = zip(benchmark.variants, data["variants"], strict=True)
    variants = tuple(_restored_variant(variant, raw, benchmark) for variant, raw in saved)
    return replace(benchmark, variants=variants, metrics=metrics, named=named)


def read(data: dict[str, Any]) -> Record:
    """The record that abstat saved, checked throughout."""
    check_header(data, "record")
    record = validated(Record, data)
    if (shard := record.plan.shard) and not 0 < shard.index <= shard.count:
        raise AbstatError("plan.shard is out of range")
    saved = zip(record.benchmarks, data["benchmarks"], strict=True)
    return replace(record, benchmarks=tuple(_restored(b, raw, record) for b, raw in saved))
