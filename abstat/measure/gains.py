"""Asking why a command is faster, once the measuring has proven that."""

from collections.abc import Sequence
from dataclasses import replace

from abstat.analysis.reports import analyse
from abstat.measure.rows import Row
from abstat.model.record import Caveat, Record
from abstat.model.specs import CommandSpec


def doubts_about_gains(record: Record, rows: Sequence[Row]) -> list[Caveat]:
    """What each command's executor has against the variants that are proven better."""
    commands = [row for row in rows if isinstance(row.executor.spec, CommandSpec)]
    executors = {row.name: row.executor for row in commands if not row.is_screened}
    benchmarks = tuple(each for each in record.benchmarks if each.name in executors)
    if not benchmarks:
        return []
    doubts: list[Caveat] = []
    for result in analyse(replace(record, benchmarks=benchmarks)).results:
        name = result.benchmark.name
        better = set()
        for metric in list(result.metrics.values())[:1]:  # the main one
            better = {each.candidate for each in metric.comparisons if each.verdict == "better"}
        for index, variant in enumerate(result.benchmark.variants):
            if variant.name in better:
                doubts += executors[name].doubts_about_gain(name, index)
    return doubts
