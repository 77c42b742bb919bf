"""The default baseline: where the work left the branch that it will be merged into."""

import os
import re
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.git.repository import Repository

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_CI_TARGETS = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH")
_MERGE_QUEUE = re.compile(r"refs/heads/gh-readonly-queue/(?P<branch>.+)/pr-\d+-(?P<parent>\w+)")


class MergeBase(NamedTuple):
    """A target branch, and the commit at which the work left it."""

    branch: str
    commit: str


def find_merge_base(repository: Repository, branch: str | None, head: str) -> MergeBase:
    """Where `head` left the branch. With no branch given, that of the CI job or the remote."""
    if repository.commit(head) is None:
        raise AbstatError("this repository has no commits yet")
    if queued := _MERGE_QUEUE.fullmatch(os.environ.get("GITHUB_REF", "")):
        return _base_in_queue(repository, queued["branch"], queued["parent"], head)
    names = [branch] if branch else _default_branches(repository)
    for name in names:
        copies = _copies_of(repository, name)
        if copies:
            return _nearest_base(repository, name, copies, head)
    if not repository.has_remote():
        raise AbstatError(
            f"there is no branch {names[0]}; name the baseline: abstat check REVISION"
        )
    raise AbstatError(f"the branch {names[0]} is not here: {repository.fetch_advice(names[0])}")


def _base_in_queue(repository: Repository, branch: str, parent: str, head: str) -> MergeBase:
    """The commit that is next ahead in a merge queue. Its gain must not hide this one's loss."""
    commit = repository.try_run("merge-base", "--end-of-options", parent, head)
    if not commit:
        advice = repository.fetch_advice(branch)
        raise AbstatError(f"the commit ahead in the merge queue, {parent}, is not here: {advice}")
    return MergeBase(f"the merge queue of {branch}", commit)


def _target_in_ci() -> str | None:
    """The branch that a CI job says its change is for."""
    for variable in _CI_TARGETS:
        if os.environ.get(variable):
            return os.environ[variable]
    return None


def _default_branches(repository: Repository) -> list[str]:
    """The branches that work may be merged into, the likeliest first."""
    if target := _target_in_ci():
        return [target]
    usual = list(_USUAL_BRANCHES)
    if configured := repository.try_run("config", "init.defaultBranch"):
        usual.append(configured)
    remote = repository.remote()
    remote_head = repository.try_run("symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD")
    if not remote_head:
        return usual
    default = remote_head.removeprefix(f"{remote}/")
    # A clone of one branch takes it for the default, and would compare it with itself.
    if default in usual or repository.commit(remote_head) != repository.commit("HEAD"):
        return [default, *usual]
    refspec = repository.try_run("config", f"remote.{remote}.fetch") or ""
    has_every_branch = "*" in refspec
    if has_every_branch:
        return [*usual, default]
    return usual


def _copies_of(repository: Repository, branch: str) -> list[str]:
    """A branch as the remotes have it, or else the local one."""
    refs = [f"{repository.remote()}/{branch}", f"upstream/{branch}"]
    printed = repository.try_run(
        "rev-parse", "--abbrev-ref", "--end-of-options", f"{branch}@{{upstream}}"
    )
    if printed:
        tracked = printed.splitlines()[-1]
        # A topic branch may track itself, or the branch that it came from.
        if tracked.endswith(f"/{branch}"):
            refs.append(tracked)
    copies = [ref for ref in refs if repository.commit(ref)]
    if not copies and repository.commit(branch):
        return [branch]
    return copies


def _nearest_base(repository: Repository, branch: str, copies: list[str], head: str) -> MergeBase:
    """The latest merge base with any copy, since a stale fork would blame this work for others'."""
    bases = []
    for copy in copies:
        commit = repository.try_run("merge-base", "--end-of-options", copy, head)
        if commit:
            bases.append(MergeBase(copy, commit))
    if not bases:
        raise AbstatError(
            f"HEAD and {copies[0]} have no common history: {repository.fetch_advice(branch)}"
        )
    # A fork's own copy may hold this very work, which would leave nothing to compare.
    if len(bases) > 1 and bases[0].commit == repository.commit(head) and not repository.is_dirty():
        del bases[0]

    def commits_since(base: MergeBase) -> int:
        return int(repository.run("rev-list", "--count", f"{base.commit}..{head}"))

    return min(bases, key=commits_since)
