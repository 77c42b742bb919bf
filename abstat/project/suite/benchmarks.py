"""Which of a suite's benchmarks to run, and with which flags."""

import re
from dataclasses import dataclass, replace

from abstat.errors import AbstatError
from abstat.model.expansion import expand
from abstat.model.specs import BenchmarkSpec, CommandSpec, Settings
from abstat.project.project import ProjectFlags
from abstat.project.suite.definition import Suite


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
            spec = _with_flags(spec, flags, settings)
            if _has_rows(spec) or spec.wants():
                benchmarks.append(SelectedBenchmark(spec, name, definition.external))
    if flags.filter and not benchmarks:
        raise no_match(flags.filter)
    return benchmarks


def no_match(pattern: re.Pattern[str]) -> AbstatError:
    """The error for a --filter that leaves nothing to measure."""
    return AbstatError(f"--filter {pattern.pattern!r} matches no benchmark")


def _with_flags(spec: BenchmarkSpec, flags: ProjectFlags, settings: Settings) -> BenchmarkSpec:
    overrides = flags.overrides
    changes: dict[str, object] = {"filter": flags.filter}
    if overrides.slice is not None and spec.mode != "kernels":
        changes["slice"] = overrides.slice
    if overrides.timeout:
        changes["timeout"] = overrides.timeout
    if settings.metric:
        changes["metric"] = ()
    return spec.model_copy(update=changes | _about_answers(spec, flags))


def _about_answers(spec: BenchmarkSpec, flags: ProjectFlags) -> dict[str, object]:
    """A command or a kernel that asks for the same output is refused if that differs."""
    wanted = flags.overrides.same_output
    if wanted is None:
        wanted = getattr(spec, "same_output", None)
    if wanted is None:
        return {"compares_answers": flags.compares_answers}
    if spec.tool:
        return {"compares_answers": wanted}
    return {"same_output": wanted}


def _has_rows(spec: BenchmarkSpec) -> bool:
    """True of a tool's suite or a program's results, whose rows are known only after a build."""
    if isinstance(spec, CommandSpec):
        return spec.variants[0].results is not None
    return spec.tool is not None
