"""The Action's step that keeps one comment on the pull request up to date.

It needs only the standard library, since the workflow that serves forks installs nothing.
"""

import itertools
import json
import os
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError

_PER_PAGE = 100
_PATIENCE = 30  # seconds
_LONGEST_REPORT = 64_000  # characters; a comment holds 65,536
# A reply may be cut short, may not be JSON, or may be JSON of another shape.
_BAD_REPLIES = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError)
_READ_ONLY = (
    "::notice::abstat's token may not write a comment, so the report is only in the job's summary. "
    "Give the job `pull-requests: write`. A fork needs the second workflow in abstat's docs/ci.md."
)


class _Target(NamedTuple):
    """The pull request, and the run that checked it."""

    number: int
    commit: str
    run_id: str


def _call(method: str, path: str, body: object = None) -> Any:
    request = urllib.request.Request(
        os.environ["GITHUB_API_URL"] + path,
        data=None if body is None else json.dumps(body).encode(),
        method=method,
        headers={
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {os.environ['INPUT_TOKEN']}",
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request, timeout=_PATIENCE) as response:
        return json.load(response)


def _in_repository(path: str) -> str:
    return f"/repos/{os.environ['GITHUB_REPOSITORY']}/{path}"


def _listed(path: str, **query: str) -> Iterator[Any]:
    for page in itertools.count(1):
        paged = urllib.parse.urlencode({**query, "per_page": _PER_PAGE, "page": page})
        items = _call("GET", f"{_in_repository(path)}?{paged}")
        yield from items
        if len(items) < _PER_PAGE:
            return


def _target(event: Any) -> _Target | None:
    if pull := event.get("pull_request"):
        return _Target(pull["number"], pull["head"]["sha"], os.environ["GITHUB_RUN_ID"])
    run = event.get("workflow_run")
    if not run or not run["head_repository"]:
        return None
    # The event lacks a fork's number, and one from the artifact would be the fork's to choose.
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    for pull in _listed("pulls", state="open", head=head):
        if pull["head"]["sha"] == run["head_sha"]:
            return _Target(pull["number"], run["head_sha"], str(run["id"]))
    return None


def _own_login() -> str | None:
    """Whose token this is. None for a workflow's or an app's, which may not ask."""
    try:
        return str(_call("GET", "/user")["login"])
    except HTTPError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            return None
        raise


def _earlier_comment(number: int, marker: str) -> int | None:
    """Anyone can paste the marker, so the author counts too."""
    login = _own_login()
    for comment in _listed(f"issues/{number}/comments"):
        author = comment["user"] or {}
        is_ours = author.get("login") == login if login else author.get("type") == "Bot"
        if is_ours and comment["body"].startswith(marker):
            return int(comment["id"])
    return None


def _body(marker: str, target: _Target) -> str:
    path = Path(os.environ["INPUT_FOLDER"], "report.md")
    with path.open(encoding="utf-8", errors="replace") as file:
        report = file.read(_LONGEST_REPORT)
    repository = f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
    run = f"{repository}/actions/runs/{target.run_id}"
    return f"{marker}\n\n{report}\n\nFor {target.commit}. [The run]({run}) has the full report.\n"


def _comment(event: Any) -> None:
    target = _target(event)
    if target is None:
        print("There is no open pull request at this commit, so there is no comment.")
        return
    marker = f"<!-- abstat: {urllib.parse.quote(os.environ['INPUT_NAME'])} -->"
    comment = {"body": _body(marker, target)}
    if earlier := _earlier_comment(target.number, marker):
        _call("PATCH", _in_repository(f"issues/comments/{earlier}"), comment)
    else:
        _call("POST", _in_repository(f"issues/{target.number}/comments"), comment)


def main() -> None:
    """Comment. A failure to do so fails only the workflow that has no other job."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    try:
        _comment(event)
    except _BAD_REPLIES as error:
        if isinstance(error, HTTPError) and error.code == HTTPStatus.FORBIDDEN:
            print(_READ_ONLY)
        else:
            print(f"::warning::abstat could not write its comment: {error!r}")
        sys.exit(1 if "workflow_run" in event else 0)


if __name__ == "__main__":
    main()
