"""check --list: the cost of each of the candidate's rows, and whether the change touches it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git import checkout
from abstat.model.report import Report
from abstat.project.building.builds import WORKING_TREE
from abstat.project.check import built
from abstat.project.project import Project, ProjectFlags, open_project
from abstat.project.revisions import resolve_revisions
from abstat.project.sameness.proof import Proof, prove
from abstat.project.survey.survey import take_survey
from abstat.project.working_tree import measure_alone
from abstat.session import Session

_ROUNDS = 2
_SECONDS = 0.001  # a budget that leaves each row only those rounds


def list_costs(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Report:
    """Run each of the candidate's rows just enough to give its cost."""
    project = open_project(flags)
    candidate = WORKING_TREE
    if len(revision_names) > 1:
        _, candidate = resolve_revisions(project, revision_names)
    found = project.discovery_notes(session.warn)
    pacing = replace(
        session.pacing.for_a_screen(),
        fewest_samples=_ROUNDS,
        longest_kernel_trial=session.pacing.longest_kernel_trial,  # a cost is that of warm code
    )
    brief = replace(session, pacing=pacing, warn=lambda overrun: None).with_settings(
        blocks=None, max_time=session.settings.max_time or _SECONDS, precision=None, explain=False
    )
    ungated = brief.with_settings(max_slowdown=None, min_speedup=None, metric_margin={})
    with tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True) as folder:
        flags = replace(flags, builds=flags.builds or folder)  # so the candidate is built once
        report = measure_alone(project, flags, ungated, revision=candidate)
        proof = Proof()
        try:
            is_whole = report.record.ended == "complete"
            if is_whole and _has_a_change(project, revision_names, Path(folder)):
                proof = _proof(revision_names, flags, replace(session, warn=lambda again: None))
        except AbstatError as error:  # the rows are worth listing with no baseline
            session.warn(f"the touched rows are not marked: {error}")
    return replace(report, record=proof.added_to(report.record), caveats=(*found, *report.caveats))


def _has_a_change(project: Project, revision_names: Sequence[str], scratch: Path) -> bool:
    baseline, candidate = resolve_revisions(project, revision_names)
    if candidate.commit:
        return candidate.commit != baseline.commit
    snapshot = checkout.of_working_tree(project.repository, scratch)
    return snapshot.head != baseline.commit or snapshot.is_modified


def _proof(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Proof:
    with built(revision_names, flags, session, tests=False) as (sides, project, session, _):
        return prove(take_survey(sides, project, flags, session), sides)
