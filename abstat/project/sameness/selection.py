"""Which rows must be measured, and which get only a screen, since the change cannot reach them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abstat.machine.elf import is_binary
from abstat.model import caveats
from abstat.model.record import Caveat, Record
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.builds import TREE
from abstat.project.building.sides import Sides
from abstat.project.project import Project, ProjectFlags
from abstat.project.sameness.own_code import check_own_code
from abstat.project.sameness.own_programs import check_own_programs
from abstat.project.sameness.proof import Proof, prove
from abstat.project.sameness.screening import screen
from abstat.project.sameness.twins import Twins
from abstat.project.survey.rows import specs_with
from abstat.project.survey.survey import Survey
from abstat.project.survey.traces import FilesUsed, programs_of
from abstat.session import Session


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The surveyed rows, and how much measuring each needs."""

    screened: Record | None  # the rows that have passed by proof and screen, if any have
    specs: Sequence[BenchmarkSpec]  # with the rows that are left to measure
    proof: Proof  # less what the screen overturned
    files_used: FilesUsed  # of those specs, where anything was built for them
    notes: Sequence[Caveat]  # the survey's too


def select(
    survey: Survey, sides: Sides, project: Project, flags: ProjectFlags, session: Session
) -> Selection:
    """Screen the rows that the change cannot reach. Refuse one that is so only by mistake."""
    own = [spec for spec in specs_with(survey.rows) if spec.name not in sides.external]
    top = project.repository.top
    for spec in own:
        if len(spec.variants) > 1:
            check_own_code(spec, sides.builds, top)

    settings = session.settings
    wants_figures = flags.measure_identical or settings.blocks or settings.precision
    proof = Proof() if wants_figures else prove(survey, sides)
    screened = screen(survey.rows, proof, session)
    specs = specs_with(screened.rest)

    has_built = bool(project.suite.settings.build) or project.has_environment
    files_used = _files_used(specs, survey, has_built=has_built)
    for spec in specs:
        if spec.name in files_used and spec.name not in sides.external:
            check_own_programs(spec, files_used[spec.name], sides.builds, top)

    notes = list(survey.notes)
    if specs and not proof.identical and _are_built_alike(specs, files_used, sides):
        notes.append(caveats.IDENTICAL_BUILDS.caveat())
    return Selection(
        screened=screened.record,
        specs=specs,
        proof=screened.proof,
        files_used=files_used,
        notes=notes,
    )


def select_all(survey: Survey) -> Selection:
    """Measure every row, since the variants differ in more than their code."""
    specs = specs_with(survey.rows)
    files_used = _files_used(specs, survey, has_built=True)
    return Selection(
        screened=None, specs=specs, proof=Proof(), files_used=files_used, notes=survey.notes
    )


def noting_identical_builds(selection: Selection, sides: Sides) -> Selection:
    """The selection, with a note if two builds of one tree have given the same programs."""
    if len(sides.builds) != 2 or not _have_same_programs(
        selection.specs, selection.files_used, sides
    ):
        return selection
    return replace(selection, notes=[*selection.notes, caveats.IDENTICAL_BUILDS.caveat()])


def _files_used(specs: Sequence[BenchmarkSpec], survey: Survey, *, has_built: bool) -> FilesUsed:
    return {
        spec.name: survey.traces.files_used(spec)
        for spec in specs
        if len(spec.variants) > 1 and (has_built or programs_of(spec, side=-1))
    }


def _are_built_alike(specs: Sequence[BenchmarkSpec], files_used: FilesUsed, sides: Sides) -> bool:
    """Whether the sources are the same, or the benchmarks use only built programs that are."""
    twins = Twins(sides.builds)
    baseline, candidate = sides.builds
    if all(twins.are_alike(Path(TREE, path)) for path in baseline.sources | candidate.sources):
        return True
    return _have_same_programs(specs, files_used, sides)


def _have_same_programs(
    specs: Sequence[BenchmarkSpec], files_used: FilesUsed, sides: Sides
) -> bool:
    twins = Twins(sides.builds)
    for spec in specs:
        for old, new in (row.sides for row in spec.found if len(row.keys) > 1):
            if old and new and twins.as_in_new(repr(old.variables)) != repr(new.variables):
                return False
        used = set[Path]().union(*files_used.get(spec.name, ()))
        from_roots = {file: twins.own(str(file)) for file in used}
        own = {file: path for file, path in from_roots.items() if path}
        is_compiled = any(map(is_binary, own.keys() & programs_of(spec, side=-1)))
        if not spec.tool and spec.mode != "kernels":
            is_compiled = any(map(is_binary, own))
        if not is_compiled or not all(map(twins.are_alike, own.values())):
            return False
    return True
