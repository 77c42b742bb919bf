"""The survey: the rows that a check is to measure, and a way to ask what each row touches."""

from dataclasses import dataclass

from abstat.model import caveats
from abstat.model.plan import Shard
from abstat.model.record import Caveat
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
    is_whole: bool  # no filter or shard has left rows out


def take_survey(sides: Sides, project: Project, flags: ProjectFlags, session: Session) -> Survey:
    """List the rows, and keep those that --filter and --shard choose."""
    baseline = sides.builds[0]
    rows, left_out = list_rows(sides.specs, session, project.discovery, sides.listings, baseline)
    notes = [*sides.notes, *left_out]
    shard = None
    if flags.shard:
        commits = session.revisions and (session.revisions.baseline, session.revisions.candidate)
        check = (project.suite.settings, [spec.name for spec in sides.specs], commits)
        rows, shard = take_shard(rows, flags.shard, check, session.settings)
    specs = specs_with(rows)
    for spec in specs:
        if len(spec.variants) < len(sides.builds):
            notes.append(caveats.NEW.caveat(spec.name, base=baseline.name))
    return Survey(
        rows=rows,
        notes=notes,
        shard=shard,
        traces=Traces(sides.builds, session),
        is_whole=not (flags.filter or flags.shard),
    )
