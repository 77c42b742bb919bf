"""Which of a suite's benchmarks to run, under --filter and --shard."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from abstat.errors import AbstatError
from abstat.model.expansion import expand
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    HarnessSuiteSpec,
    Settings,
    SuiteSpec,
)
from abstat.project.project import ProjectFlags
from abstat.project.suite import Overrides, Suite

T = TypeVar("T")


@dataclass(frozen=True)
class SelectedBenchmark:
    """A benchmark that is to be run, with its parameters filled in."""

    spec: BenchmarkSpec  # with one variant, which stands for every revision
    defined_as: str  # the NAME of its [benchmarks.NAME], which its other parameters share
    external: bool  # both revisions may run the same code
    is_new: bool = False  # the baseline's suite lacks it
    baseline_spec: BenchmarkSpec | None = None  # if the baseline cannot be built for `spec`

    @property
    def in_baseline(self) -> BenchmarkSpec:
        """The spec that the baseline is built for, and runs."""
        return self.baseline_spec or self.spec

    def with_spec(self, **changes: object) -> "SelectedBenchmark":
        """The same benchmark, with some fields of its spec changed."""
        return replace(self, spec=self.spec.model_copy(update=changes))

    def ungated(self) -> "SelectedBenchmark":
        """The same benchmark without its margins, for a history or a list, which do not judge."""
        benchmark = self.with_spec(max_slowdown=None, metric=(), metric_margin={})
        if hasattr(self.spec, "margins"):
            return benchmark.with_spec(margins={})
        return benchmark


def select_benchmarks(
    suite: Suite, flags: ProjectFlags, settings: Settings
) -> list[SelectedBenchmark]:
    """The suite's benchmarks that --filter keeps, with flags in place of their own keys."""
    benchmarks = []
    for name, definition in suite.definitions.items():
        for spec in expand(definition.spec):
            overridden = _overridden(spec, flags.overrides, settings)
            benchmarks.append(SelectedBenchmark(overridden, name, definition.external))
    if flags.filter:
        return _filtered(benchmarks, flags.filter)
    return benchmarks


def no_match(pattern: re.Pattern[str]) -> AbstatError:
    """The error for a --filter that leaves nothing to measure."""
    return AbstatError(f"--filter {pattern.pattern!r} matches no benchmark")


def share_of(items: Sequence[T], shard: tuple[int, int] | None) -> list[T]:
    """The items that fall to one shard. With no shard, all of them."""
    if shard is None:
        return list(items)
    index, count = shard
    start = (index - 1) * len(items) // count
    end = index * len(items) // count
    return list(items[start:end])


def _overridden(spec: BenchmarkSpec, overrides: Overrides, settings: Settings) -> BenchmarkSpec:
    changes: dict[str, object] = {}
    if overrides.slice is not None and isinstance(spec, CommandSpec | HarnessSuiteSpec):
        changes["slice"] = overrides.slice
    if overrides.timeout:
        changes["timeout"] = overrides.timeout
    if settings.metric:
        changes["metric"] = ()
    return spec.model_copy(update=changes)


def _has_rows(spec: BenchmarkSpec) -> bool:
    """True of another tool's suite, whose rows are known only once it has run."""
    if isinstance(spec, CommandSpec):
        return spec.variants[0].results is not None
    return isinstance(spec, SuiteSpec)


def _filtered(
    benchmarks: Sequence[SelectedBenchmark], pattern: re.Pattern[str]
) -> list[SelectedBenchmark]:
    kept = []
    for benchmark in benchmarks:
        if pattern.search(benchmark.spec.name):
            kept.append(benchmark)
        elif _has_rows(benchmark.spec):
            kept.append(benchmark.with_spec(rows=pattern))
    if not kept:
        raise no_match(pattern)
    return kept
