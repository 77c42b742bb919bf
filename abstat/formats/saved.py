"""abstat's own records."""

from dataclasses import replace
from typing import Any

from abstat.errors import AbstatError
from abstat.model import codec
from abstat.model.record import FORMAT_VERSION, Benchmark, Record


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "abstat" in data


def check_header(data: dict[str, Any], kind: str) -> None:
    version = data.get("abstat")
    if type(version) is not int or version < 1:
        raise AbstatError(f"{version!r:.20} is not a version of abstat's format")
    if version > FORMAT_VERSION:
        raise AbstatError(f"it is in format {version}, from a newer abstat; upgrade to read it")
    if data.get("kind") != kind:
        advice = "; abstat history reads those" if data.get("kind") == "history" else ""
        raise AbstatError(f"its kind is {data.get('kind')!r:.20}, not {kind!r}{advice}")


def _in_saved_order(benchmark: Benchmark, data: dict[str, Any]) -> Benchmark:
    where = f"the metric_order of {benchmark.name!r}"
    order = codec.decode(tuple[str, ...], data.get("metric_order", []), where)
    metrics = benchmark.metrics
    return replace(benchmark, metrics={m: metrics[m] for m in (*order, *metrics) if m in metrics})


def read(data: dict[str, Any]) -> Record:
    check_header(data, "record")
    record = codec.decode(Record, data)
    plan = record.plan
    if not 0 < plan.confidence < 1:
        raise AbstatError("plan.confidence should lie between 0 and 1")
    if plan.shard and not (0 < plan.shard.index <= plan.shard.count and plan.shard.elsewhere >= 0):
        raise AbstatError("plan.shard is out of range")
    if any((margin or 0) < 0 for margin in (plan.margin, *(b.margin for b in record.benchmarks))):
        raise AbstatError("a margin is negative")
    for benchmark in record.benchmarks:
        names = [variant.name for variant in benchmark.variants]
        if not names or len(set(names)) < len(names):
            raise AbstatError(f"benchmark {benchmark.name!r} needs variants with distinct names")
        for variant in benchmark.variants:
            if any(s.n < 0 or (s.stddev or 0) < 0 for s in variant.summaries.values()):
                raise AbstatError(f"a count or deviation of {variant.name!r} is negative")
    benchmarks = map(_in_saved_order, record.benchmarks, data["benchmarks"])
    return replace(record, benchmarks=tuple(benchmarks))
