"""The two builds of a check, and the suite's benchmarks with those builds as their variants."""

import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from abstat.errors import AbstatError, CandidateBuildError
from abstat.measure.kernels import sources
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, KernelVariant, VariantSpec
from abstat.project.building.builder import Builder
from abstat.project.building.builds import Build, BuildFailed, HarnessBuildFailed, Revision
from abstat.project.building.environments.attempts import not_installed_caveats
from abstat.project.building.environments.dependencies import (
    from_index_caveats,
    ignored_pin_caveats,
)
from abstat.project.building.environments.locks import ignored_lock_caveats
from abstat.project.project import Project
from abstat.project.suite.benchmarks import SelectedBenchmark
from abstat.project.suite.changes import with_earlier_arguments
from abstat.tools.protocol import Listing


@dataclass(frozen=True, kw_only=True)
class Sides:
    """Two finished builds, the baseline's first, and what to run in them."""

    builds: Sequence[Build]
    specs: Sequence[BenchmarkSpec]  # a new benchmark has only the candidate as a variant
    external: Collection[str]  # the specs that may run the same code on both sides
    notes: Sequence[Caveat]
    listings: Mapping[str, Sequence[Listing]] = field(default_factory=dict)  # made already, by spec


def build_sides(
    builder: Builder,
    revisions: tuple[Revision, Revision],
    benchmarks: list[SelectedBenchmark],
    project: Project,
    notes: Sequence[Caveat],
) -> Sides:
    """Build the baseline, and then the candidate."""
    baseline, benchmarks, changes = _build_baseline(builder, revisions[0], benchmarks, project)
    try:
        candidate = builder.build(revisions[1], [benchmark.spec for benchmark in benchmarks])
    except BuildFailed as error:
        raise CandidateBuildError(str(error)) from None
    builds = builder.with_like_dependencies([baseline, candidate])
    return sides_of(builds, benchmarks, [*notes, *changes])


def sides_of(
    builds: Sequence[Build], benchmarks: Sequence[SelectedBenchmark], notes: Sequence[Caveat] = ()
) -> Sides:
    """Give each benchmark the two builds as its variants."""
    baseline, candidate = builds
    specs = []
    for benchmark in benchmarks:
        variants = [candidate.variant(benchmark.spec)]
        if not benchmark.is_new:
            variants.insert(0, baseline.variant(benchmark.in_baseline))
            _compile_kernel(variants[0], BuildFailed)
        _compile_kernel(variants[-1], CandidateBuildError)
        specs.append(benchmark.spec.model_copy(update={"variants": tuple(variants)}))
    external = {benchmark.spec.name for benchmark in benchmarks if benchmark.external}
    return Sides(builds=builds, specs=specs, external=external, notes=[*notes, *_notes_on(builds)])


def _build_baseline(
    builder: Builder, baseline: Revision, benchmarks: list[SelectedBenchmark], project: Project
) -> tuple[Build, list[SelectedBenchmark], list[Caveat]]:
    """The baseline's build, the benchmarks that it was built for, and caveats on those.

    A harness's arguments may now name a package or a target that only the candidate has. The
    baseline is then built with the arguments in its own suite.
    """
    assert baseline.commit
    notes: list[Caveat] = []
    while True:
        specs = [benchmark.in_baseline for benchmark in benchmarks if not benchmark.is_new]
        try:
            return builder.build(baseline, specs), benchmarks, notes
        except HarnessBuildFailed as failure:
            benchmarks, changes = with_earlier_arguments(
                benchmarks, failure.key, baseline.commit, project
            )
            if not changes:
                raise
            notes += changes


def _notes_on(builds: Sequence[Build]) -> list[Caveat]:
    baseline, candidate = builds
    notes = [
        *ignored_lock_caveats(baseline.ignored_locks, candidate.ignored_locks),
        *ignored_pin_caveats(baseline, candidate),
        *from_index_caveats(baseline, candidate),
        *not_installed_caveats(builds),
    ]
    for build in builds:
        if build.is_reused:
            date = time.strftime("%Y-%m-%d", time.localtime(build.ended))
            notes.append(caveats.REUSED.caveat(name=build.name, date=date))
    return notes


def _compile_kernel(variant: VariantSpec, failure: type[AbstatError]) -> None:
    """A C kernel is part of its revision's build, unless a set-up is to make the kernel."""
    if not isinstance(variant, KernelVariant) or variant.setup:
        return
    if not sources.is_c_source(variant.text):
        return
    try:
        with tempfile.TemporaryDirectory(prefix="abstat-") as folder:
            sources.prepare(variant, Path(folder))
    except AbstatError as error:
        raise failure(f"{variant.label} does not build: {error}") from None
