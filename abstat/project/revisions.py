"""The two revisions of a check, and the settings that the suite and the commits add."""

from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.git.merge_base import find_merge_base
from abstat.git.trailers import trailers
from abstat.model.plan import ACCEPT_TRAILER, DEFAULT_MARGIN
from abstat.model.record import Revisions, distinct
from abstat.project.building.builds import WORKING_TREE, Revision
from abstat.project.project import Project
from abstat.session import Session

MERGE_BASE = "..."  # as a baseline, this stands for the merge base


def resolve_revisions(project: Project, names: Sequence[str]) -> tuple[Revision, Revision]:
    """The baseline and the candidate. Left out, they are the merge base and the working tree."""
    if len(names) > 2:
        raise AbstatError("give at most two revisions: the baseline, then the candidate")
    repository = project.repository
    baseline = None
    if names and names[0] != MERGE_BASE:
        baseline = Revision(names[0], repository.resolve(names[0]))
    candidate = WORKING_TREE
    if len(names) == 2:
        candidate = Revision(names[1], repository.resolve(names[1]))
    if baseline is None:
        base = find_merge_base(repository, project.suite.settings.base, candidate.commit or "HEAD")
        baseline = Revision(f"{base.branch} ({base.commit[:7]})", base.commit)
    _, candidate_name = distinct([baseline.name, candidate.name])
    return baseline, replace(candidate, name=candidate_name)


def with_projects_settings(session: Session, project: Project, revisions: Revisions) -> Session:
    """Fill in what no flag gave from the suite, and accept what the commits' trailers name."""
    from_flags = session.settings
    from_suite = project.suite.settings
    margin = from_flags.max_slowdown
    if margin is None:
        margin = from_suite.max_slowdown
    if margin is None:
        margin = DEFAULT_MARGIN
    accepted = trailers(project.repository, ACCEPT_TRAILER, revisions.baseline, revisions.candidate)
    return session.with_settings(
        max_slowdown=margin,
        max_time=from_flags.max_time or from_suite.max_time,
        metric=from_flags.metric or from_suite.metric,
        metric_margin={**from_suite.metric_margin, **from_flags.metric_margin},
        accept=(*from_flags.accept, *accepted),
        accepted_by=accepted,
        caller="suite",
    )
