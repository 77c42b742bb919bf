"""Measuring a suite's benchmarks between two finished builds."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError, CandidateBuildError, NothingJudged
from abstat.measure.kernels import sources
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.report import Report
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    HarnessSuiteSpec,
    KernelVariant,
    SuiteSpec,
    VariantSpec,
)
from abstat.project import same_code
from abstat.project.builds import Build, BuildFailed
from abstat.project.environments.attempts import not_installed_caveats
from abstat.project.environments.dependencies import from_index_caveats, ignored_pin_caveats
from abstat.project.environments.locks import ignored_lock_caveats
from abstat.project.files_used import FilesUsed, find_files_used
from abstat.project.identical import are_identical
from abstat.project.layouts.links import recorded_links
from abstat.project.layouts.relinking import layouts_by_benchmark
from abstat.project.project import Project, ProjectFlags, layouts_asked_for
from abstat.project.proof import Prover
from abstat.project.rows import select_rows
from abstat.project.same_harness import check_own_rows
from abstat.project.selection import SelectedBenchmark, no_match
from abstat.session import Session


def compare_builds(
    project: Project,
    builds: Sequence[Build],
    benchmarks: Sequence[SelectedBenchmark],
    flags: ProjectFlags,
    session: Session,
    notes: Sequence[Caveat] = (),
) -> Report:
    """Measure each benchmark with the builds as its variants. The baseline's comes first."""
    baseline, candidate = builds
    notes = list(notes)
    specs = []
    for benchmark in benchmarks:
        if benchmark.is_new:
            specs.append(candidate.alone(benchmark.spec))
            notes.append(caveats.NEW.caveat(benchmark.spec.name, base=baseline.name))
            continue
        variants = (baseline.variant(benchmark.in_baseline), candidate.variant(benchmark.spec))
        spec = benchmark.spec.model_copy(update={"variants": variants})
        if not benchmark.external:
            same_code.check_own_code(spec, builds, project.repository.top)
        specs.append(spec)
    notes += ignored_lock_caveats(baseline.ignored_locks, candidate.ignored_locks)
    notes += ignored_pin_caveats(baseline, candidate)
    notes += from_index_caveats(baseline, candidate)
    notes += not_installed_caveats(builds)
    for build in builds:
        if build.is_reused:
            date = time.strftime("%Y-%m-%d", time.localtime(build.ended))
            notes.append(caveats.REUSED.caveat(name=build.name, date=date))

    selected = select_rows(specs, builds, session, flags.shard)
    specs = selected.specs
    notes += selected.notes
    if shard := session.settings.shard:
        shard = replace(shard, elsewhere=shard.elsewhere + selected.comparisons_elsewhere)
        session = session.with_settings(shard=shard)
    for spec in specs:
        _check_that_kernels_compile(spec)

    external_names = {benchmark.spec.name for benchmark in benchmarks if benchmark.external}
    identical: set[str] = set()
    prover = Prover(builds, session)
    if _may_pass_by_proof(flags, session, notes):
        own_specs = [spec for spec in specs if spec.name not in external_names]
        identical = prover.identical_rows(own_specs)
    identical |= {spec.name for spec in specs if _is_all_in(identical, spec)}
    if not identical and are_identical(specs, builds):
        notes.append(caveats.IDENTICAL_BUILDS.caveat())
    specs = [_in_whole_runs(spec) if spec.name in identical else spec for spec in specs]

    files_used: FilesUsed = {}
    compared = [spec for spec in specs if len(spec.variants) > 1 and spec.name not in identical]
    if not project.suite.settings.build and not project.has_environment:
        # Nothing else has been built.
        compared = [spec for spec in compared if isinstance(spec, HarnessSuiteSpec)]
    if compared:
        files_used = find_files_used(compared, builds, session)
    for spec in compared:
        if spec.name in external_names:
            continue
        same_code.check_own_products(spec.name, files_used[spec.name], builds)
        if isinstance(spec, HarnessSuiteSpec):
            check_own_rows(spec, builds, project.repository.top)

    asked_for = layouts_asked_for(project, flags)
    if baseline.is_kept and session.settings.seed is None and recorded_links(baseline.links):
        # The seed chooses the layouts, so it must stay for as long as they are kept.
        session = session.with_settings(seed=int(baseline.ended))
    session.activity.begin("relinking")
    with layouts_by_benchmark(specs, files_used, builds, session, asked_for) as layouts:
        try:
            report = session.measure(specs, notes, layouts, identical)
        except NothingJudged:
            if flags.filter:  # it matched none of the rows that the programs reported
                raise no_match(flags.filter) from None
            raise
    return replace(report, record=replace(report.record, not_identical=prover.doubts))


def _may_pass_by_proof(flags: ProjectFlags, session: Session, notes: Sequence[Caveat]) -> bool:
    """False if the user wants figures, or if the commit changes what the builds do not show."""
    settings = session.settings
    if flags.measure_identical or settings.blocks or settings.precision:
        return False
    return not any(
        note.code == caveats.SUITE_CHANGED.code or (note.undermines and note.benchmark is None)
        for note in notes
    )


def _is_all_in(rows: set[str], spec: BenchmarkSpec) -> bool:
    if isinstance(spec, SuiteSpec):
        return all(f"{spec.name}/{row.name}" in rows for row in spec.found)
    return spec.name in rows


def _in_whole_runs(spec: BenchmarkSpec) -> BenchmarkSpec:
    """Finding whether it can take turns would cost more runs than it is to get."""
    if isinstance(spec, CommandSpec | HarnessSuiteSpec):
        return spec.model_copy(update={"slice": False})
    return spec


def _check_that_kernels_compile(spec: BenchmarkSpec) -> None:
    """A C kernel is part of its revision's build, unless a set-up is to make it."""
    for variant in spec.variants[:-1]:
        _compile_kernel(variant, BuildFailed)
    _compile_kernel(spec.variants[-1], CandidateBuildError)


def _compile_kernel(variant: VariantSpec, failure: type[AbstatError]) -> None:
    if not isinstance(variant, KernelVariant) or variant.setup:
        return
    if not sources.is_c_source(variant.text):
        return
    try:
        with tempfile.TemporaryDirectory(prefix="abstat-") as folder:
            sources.prepare(variant, Path(folder))
    except AbstatError as error:
        raise failure(f"{variant.label} does not build: {error}") from None
