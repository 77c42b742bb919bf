"""The survey: the rows that a check is to measure, and a way to ask what each row touches."""

from dataclasses import dataclass
from pathlib import Path

from abstat.model import caveats
from abstat.model.plan import Shard
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.sides import Sides
from abstat.project.project import Project, ProjectFlags
from abstat.project.survey.rows import SurveyedRow, list_rows, specs_with, take_shard
from abstat.project.survey.traces import Traces
from abstat.session import Session


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What the two builds have to measure."""

    rows: list[SurveyedRow]
    notes: list[Caveat]  # the builds' notes too
    shard: Shard | None
    traces: Traces


def take_survey(sides: Sides, project: Project, flags: ProjectFlags, session: Session) -> Survey:
    """List the rows, and keep those that --filter and --shard choose."""
    baseline = sides.builds[0]
    rows, left_out = list_rows(sides.specs, session, project.discovery)
    notes = [*sides.notes, *left_out]
    shard = None
    if flags.shard:
        commits = session.revisions and (session.revisions.baseline, session.revisions.candidate)
        check = (project.suite.settings, [spec.name for spec in sides.specs], commits)
        rows, shard = take_shard(rows, flags.shard, check, session.settings)
    specs = specs_with(rows)
    for spec in specs:
        if len(spec.variants) == 1:
            notes.append(caveats.NEW.caveat(spec.name, base=baseline.name))
        if edits := _edits(spec, sides):
            notes.append(caveats.SUITE_CHANGED.caveat(changes="; ".join(edits)))
    return Survey(rows=rows, notes=notes, shard=shard, traces=Traces(sides.builds, session))


def _edits(spec: BenchmarkSpec, sides: Sides) -> list[str]:
    """A phrase for each file that defines one of a suite's rows, and differs between the sides."""
    baseline, candidate = sides.builds
    compared = [row.latest for row in spec.found if len(row.keys) > 1]
    edits = []
    for file in sorted({Path(row.directory, row.file) for row in compared if row.file}):
        if not file.is_relative_to(candidate.tree):
            continue
        path = file.relative_to(candidate.tree)
        old_file = baseline.tree / path
        if old_file.is_file() and old_file.read_bytes() != file.read_bytes():
            edits.append(
                f"{path} is edited, and each side runs its own (carry gives both this one)"
            )
    return edits
