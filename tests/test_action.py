"""The GitHub Action's own steps, on a checkout like a pull request's, against a mock of the API."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from github import BOT, PERSON, Api, Job
from repositories import change
from support import ABSTAT, ROOT, commit, git, write
from test_docs import PAGES, fenced

PULL = {"pull_request": {"number": 7, "head": {"sha": "abc123"}, "title": "$(touch owned)"}}
FORK = {"owner": {"login": "fork"}}
RUN = {
    "workflow_run": {"id": 9, "head_sha": "abc123", "head_branch": "a&b", "head_repository": FORK}
}
MARKER = "<!-- abstat: abstat -->"
QUICK = "--blocks 2 --no-explain --no-slice"


@pytest.fixture
def api():
    with Api() as server:
        yield server
        server.shutdown()


@pytest.fixture
def job(scratch, api):
    """Runs an action on a fresh runner, where abstat is installed unless a `source` is given."""
    temp, store = scratch / "runner", scratch / "store"
    store.mkdir()

    def run(folder=ROOT, event_name="pull_request", event=PULL, **inputs):
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()
        if "source" not in inputs:
            shim = f'#!/bin/sh\nexec {shlex.join(ABSTAT)} "$@"\n'
            write(temp / "abstat-tools/bin/abstat", shim, executable=True)
        return Job(folder, api, event_name, event, temp=temp, store=store, **inputs)

    return run


@pytest.fixture
def pull_request(project, scratch, job, monkeypatch):
    """Checks the topic branch as actions/checkout leaves it: merged, detached, one commit deep."""
    origin = Path.cwd()

    def check(arguments=QUICK, **inputs):
        git("switch", "--detach", "main", cwd=origin)
        git("merge", "--no-ff", "topic", "-m", "merge", cwd=origin)
        git("update-ref", "refs/pull/7/merge", "HEAD", cwd=origin)
        git("switch", "topic", cwd=origin)
        checkout = scratch / "checkout"
        shutil.rmtree(checkout, ignore_errors=True)
        git("init", checkout)
        with monkeypatch.context() as patch:
            patch.chdir(checkout)
            git("remote", "add", "origin", origin.as_uri())
            git("fetch", "--depth=1", "origin", "refs/pull/7/merge")
            git("checkout", "FETCH_HEAD")
            return job(arguments=arguments, **inputs)

    return check


@pytest.fixture
def comment(scratch, api, job):
    """The second workflow, after a check that has uploaded its report."""
    api.pulls = [
        {"number": 6, "head": {"label": "other:a&b", "sha": "abc123"}},
        {"number": 7, "head": {"label": "fork:a&b", "sha": "abc123"}},
    ]

    def run(report="PASS", **inputs):
        write(scratch / "store" / inputs.get("name", "abstat") / "report.md", report)
        return job(ROOT / "action/comment", "workflow_run", RUN, **inputs)

    return run


def test_a_first_comment_and_its_update(pull_request, api, scratch, monkeypatch):
    if too_old := shutil.which("python3.10", path=ROOT / ".venv/old-python/bin"):
        write(scratch / "old/python3", f'#!/bin/sh\nexec {too_old} "$@"\n', executable=True)
        monkeypatch.setenv("PATH", str(scratch / "old"), prepend=os.pathsep)
    change(200)
    wheel = os.environ.get("ABSTAT_TEST_WHEEL")
    failed = pull_request(source=wheel) if wheel else pull_request()
    assert failed.code == 1 and "::error::" in failed.log, failed.log
    assert "FAIL" in failed.summary.read_text()
    assert sorted(os.listdir(scratch / "store/abstat")) == [
        "record.json",
        "report.html",
        "report.md",
    ]
    (first,) = api.comments
    assert first["on"] == 7 and first["body"].startswith(MARKER) and "FAIL" in first["body"]

    change(99)
    passed = pull_request()
    assert passed.code == 0 and passed.values["steps.check.outputs.gate"] == "pass", passed.log
    (updated,) = api.comments
    assert "PASS" in updated["body"] and "FAIL" not in updated["body"]


def test_a_read_only_token_still_gives_the_verdict_and_the_builds_are_cached(pull_request, api):
    for cost, code in ((200, 1), (99, 0)):
        change(cost)
        done = pull_request(token="read")
        assert done.code == code and "::notice::" in done.log and not api.comments, done.log
    assert "is one that --builds had kept" in done.summary.read_text()


def test_noise_is_a_warning_unless_asked_and_a_caveat_is_not(pull_request):
    write("bench.sh", "n=$(cat n || echo 0); echo $((n + 1)) >n; echo $((100 + n % 2 * 90))")
    commit()
    noisy = pull_request(comment="false")
    assert noisy.code == 0 and "::warning::abstat's gate is undecided" in noisy.log, noisy.log
    assert pull_request(undecided="fail").code == 1

    git("reset", "--hard", "main")
    write("abstat.toml", Path("abstat.toml").read_text().replace("benchmarks.cost", "benchmarks.x"))
    commit()
    withheld = pull_request()
    assert withheld.code == 3 and "::error::" in withheld.log, withheld.log


def test_an_error_replaces_a_stale_pass_and_no_text_reaches_a_shell(pull_request, api, scratch):
    api.add(7, f"{MARKER}\nPASS", BOT)
    change(100)
    done = pull_request("--filter '$(touch owned)' `touch owned` ; touch owned")
    assert done.code == 2 and not list(scratch.rglob("owned"))
    assert "could not finish" in api.comments[0]["body"] and "could not" in done.summary.read_text()
    assert done.log.index("::stop-commands::") < done.log.index("abstat: ")


@pytest.mark.parametrize("reply", [b'{"log', b"<html></html>", b'"maintenance"'])
def test_a_reply_that_cannot_be_read_is_a_warning(scratch, api, reply):
    api.garbled = reply
    write("report.md", "PASS")
    env = {
        "GITHUB_EVENT_PATH": write("event.json", json.dumps(PULL)),
        **dict.fromkeys(["GITHUB_API_URL", "GITHUB_SERVER_URL"], api.url),
        **dict.fromkeys(["GITHUB_REPOSITORY", "GITHUB_RUN_ID", "INPUT_NAME", "INPUT_FOLDER"], "."),
        "INPUT_TOKEN": "personal",
    }
    command = [sys.executable, ROOT / "action/comment.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("::warning::")


def test_the_sample_workflow_keeps_the_token_from_benchmarks_and_serves_a_merge_queue():
    workflow = yaml.safe_load(next(iter(fenced(ROOT / "docs/ci.md", "yaml"))))
    assert "merge_group" in workflow[True]  # YAML reads `on` so
    assert workflow["jobs"]["speed"]["steps"][0]["with"]["persist-credentials"] is False


def test_pull_request_target_is_refused(job):
    done = job(event_name="pull_request_target")
    assert done.code == 2 and "Use pull_request" in done.log


def test_a_forks_comment_is_found_on_a_second_page(comment, api):
    for _ in range(130):
        api.add(7, f"{MARKER}\nquoted", PERSON)
    ours = api.add(7, f"{MARKER}\nFAIL", BOT)
    assert comment().code == 0
    assert "PASS" in ours["body"] and len(api.comments) == 131
    assert all("quoted" in each["body"] for each in api.comments[:130])


def test_each_name_and_each_author_keeps_one_comment(comment, api):
    for _ in range(2):
        for inputs in ({}, {"name": "abstat-arm"}, {"token": "personal"}):
            assert comment("x" * 100_000, **inputs).code == 0
    assert [each["on"] for each in api.comments] == [7, 7, 7]


def test_a_report_on_an_earlier_commit_is_not_posted(comment, api):
    api.pulls[1]["head"]["sha"] = "later"
    assert comment().code == 0 and not api.comments


def test_the_second_workflow_fails_if_it_cannot_comment(comment):
    assert comment(token="read").code == 1


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflows():
    git("init")
    shutil.copytree(ROOT / ".github", ".github")
    shutil.copytree(ROOT / "action", "tools/abstat/action")
    shutil.copy(ROOT / "action.yml", "tools/abstat")
    examples = [text for page in PAGES for text in fenced(page, "yaml") if "runs-on" in text]
    assert len(examples) >= 3
    for number, text in enumerate(examples):
        # As a local action, its inputs are checked too.
        local = text.replace("OWNER/abstat", "./tools/abstat").replace("@main", "")
        write(f".github/workflows/{number}.yml", local)
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
