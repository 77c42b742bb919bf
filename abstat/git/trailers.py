"""Trailers in the messages of a branch's commits."""

import re

from abstat.git.repository import Repository

# As `git revert` words it. The second commit is given for a merge.
_REVERTS = re.compile(
    r"This reverts commit ([0-9a-f]{7,})(?:, reversing\s+changes made to ([0-9a-f]{7,}))?"
)


def trailers(repository: Repository, key: str, base: str, head: str) -> dict[str, str]:
    """Each value of a trailer after `base` up to `head`, with its commit, if not reverted."""
    format_flag = f"--format=%H%x01%(trailers:key={key},valueonly,unfold)%x01%B"
    # git takes a line just below the subject for part of it.
    below_subject = re.compile(rf"^{re.escape(key)}: *(.*\S)", re.M | re.I)
    log = repository.try_run("log", "-z", "--topo-order", format_flag, f"{base}..{head}") or ""
    reverted: list[str] = []
    found = {}
    for entry in filter(None, log.split("\0")):  # the latest first, since a revert can be reverted
        commit, values, message = entry.split("\x01", 2)
        if commit.startswith(tuple(reverted)):
            continue
        if "\n\n" not in message.strip():
            values = "\n".join(below_subject.findall(message.partition("\n")[2]))
        for value in filter(None, values.splitlines()):
            found[value] = commit
        for undone, mainline in _REVERTS.findall(message):
            reverted.append(undone)
            if mainline:
                reverted += (repository.try_run("rev-list", f"{mainline}..{undone}") or "").split()
    return found
