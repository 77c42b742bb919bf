"""check --shard: one job's share of the benchmarks, and what merging the jobs must know."""

import hashlib
from collections.abc import Sequence

from abstat.model.metrics import LATENCY, SERVER_CPU
from abstat.model.plan import Shard
from abstat.model.record import Revisions
from abstat.model.specs import BenchmarkSpec, CommandSpec, Settings, SuiteSpec
from abstat.project.selection import SelectedBenchmark, share_of
from abstat.project.suite import Suite

_DIGEST_LENGTH = 16  # hexadecimal digits


def take_shard(
    benchmarks: Sequence[SelectedBenchmark],
    shard: tuple[int, int],
    suite: Suite,
    revisions: Revisions,
    settings: Settings,
) -> tuple[list[SelectedBenchmark], Shard]:
    """One shard's benchmarks, and its entry in the plan.

    Every shard gets each suite whose rows abstat lists, and later takes its share of the rows.
    """
    suites = []
    indivisible = []
    for benchmark in benchmarks:
        if isinstance(benchmark.spec, SuiteSpec):
            suites.append(benchmark)
        else:
            indivisible.append(benchmark)
    own = share_of(indivisible, shard)
    elsewhere = 0
    for benchmark in indivisible:
        if benchmark not in own and not benchmark.is_new:
            elsewhere += _gated_comparisons(benchmark.spec, settings)
    index, count = shard
    digest = _digest(suite, benchmarks, revisions)
    return own + suites, Shard(index, count, digest, elsewhere)


def _gated_comparisons(spec: BenchmarkSpec, settings: Settings) -> int:
    judged = set(spec.metric or settings.metric)
    if not judged and isinstance(spec, CommandSpec):
        judged = set(spec.extract)
        if spec.has_servers:
            judged |= {SERVER_CPU, LATENCY}
    return len((judged or {"wall"}).union(spec.metric_margin, settings.metric_margin))


def _digest(suite: Suite, benchmarks: Sequence[SelectedBenchmark], revisions: Revisions) -> str:
    """A text that all the shards of one check have in common."""
    names = [benchmark.spec.name for benchmark in benchmarks]
    identity = repr((suite.settings, names, revisions.baseline, revisions.candidate))
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
