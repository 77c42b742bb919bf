"""What each release saved still opens with the same estimates, and whole reports are pinned.

The records in fixtures/ are never edited. After an intended change to a report, run `make golden`
and read the diff.
"""

import json
import os
import re

import pytest
import typer
from support import FIXTURES, ROOT

from abstat.cli.app import app

GOLDEN = ROOT / "tests/golden"
LATEST = "06ba372"
RECORDS = {
    f"{release}/{path.stem}": path
    for release in ("8d1801f", "91a210e", LATEST)
    for path in sorted(FIXTURES.glob(f"{release}/*.json"))
}
HISTORIES = {
    "history": FIXTURES / "history-v1.jsonl",
    "91a210e/history": FIXTURES / "91a210e/history.jsonl",
}
READINGS = ("benchmarks", "plan", "machine", "notes", "date", "ended", "revisions", "phases")
ESTIMATE = ("benchmark", "candidate", "metric", "baseline_mean", "candidate_mean", "change", "n")
INTERVAL = ("low", "high", "verdict")
VERDICT = ("gate", "slowdown_at_least", "slowdown_at_most", "identical")
FORMS = {
    "txt": (),
    "verbose.txt": ("--verbose",),
    "md": ("--format", "markdown"),
    "csv": ("--format", "csv"),
}


def assert_golden(name, text):
    # The last digits depend on the library's version and on the processor.
    text = re.sub(
        r"(?=[\d.]{12})\d+\.\d+(e[-+]\d+)?", lambda number: f"{float(number[0]):.7g}", text
    )
    if os.environ.get("ABSTAT_UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()


def without_added_keys(data, saved):
    """A later release may add keys anywhere, and may change nothing else."""
    if isinstance(data, dict) and isinstance(saved, dict):
        return {key: without_added_keys(data[key], saved[key]) for key in saved if key in data}
    if isinstance(data, list) and isinstance(saved, list) and len(data) == len(saved):
        return list(map(without_added_keys, data, saved))
    return data


def approximately(data):
    """Equal to the data, but for the last digits of its numbers."""
    if isinstance(data, dict):
        return {key: approximately(value) for key, value in data.items()}
    if isinstance(data, list):
        return [approximately(item) for item in data]
    if isinstance(data, float):
        return pytest.approx(data, rel=1e-7, abs=1e-15)
    return data


def columns(document, keys):
    return [{key: each.get(key) for key in keys} for each in document["comparisons"]]


REPORTS = [(name, "txt") for name in RECORDS]
REPORTS += [(name, "md") for name in RECORDS if not name.startswith(LATEST)]
REPORTS += [(name, form) for name in RECORDS for form in ("verbose.txt", "csv") if "8d18" in name]


@pytest.mark.parametrize(("name", "form"), REPORTS)
def test_reports(abstat, name, form):
    outcome = abstat("report", RECORDS[name], *FORMS[form])
    assert_golden(f"{name}.{form}", outcome.out)


@pytest.mark.parametrize("name", RECORDS)
def test_a_saved_record_gives_every_reading_and_the_same_estimates(as_json, name):
    document = as_json("report", RECORDS[name]).json
    saved = json.loads(RECORDS[name].read_text())
    for rule in ("witness", "failures_wait", "odd_lives_count"):  # today's rules judge them all
        saved["plan"].pop(rule, None)
    for key in saved.keys() & READINGS:
        assert without_added_keys(document[key], saved[key]) == saved[key]
    assert columns(document, ESTIMATE) == approximately(columns(saved, ESTIMATE))
    # Later rules widened these intervals, so the golden reports pin them instead.
    if not name.startswith("8d1801f") and name != "91a210e/lives-ageing":
        assert columns(document, INTERVAL) == approximately(columns(saved, INTERVAL))


@pytest.mark.parametrize("name", [name for name in RECORDS if name.startswith(LATEST)])
def test_the_latest_release_gives_the_same_verdicts_and_keys(as_json, name):
    document = as_json("report", RECORDS[name]).json
    saved = json.loads(RECORDS[name].read_text())
    assert document.keys() >= saved.keys()
    assert document["comparisons"][0].keys() >= saved["comparisons"][0].keys()
    assert document["gate"] == saved["gate"] is not None
    # Identical rows no longer share the error rate, so the golden report pins those bounds.
    keys = ("gate", "identical") if name.endswith("identical") else VERDICT
    assert columns(document, keys) == approximately(columns(saved, keys))
    assert [c["code"] for c in document["caveats"]] == [c["code"] for c in saved["caveats"]]


@pytest.mark.parametrize("name", [name for name in RECORDS if name.startswith("91a210e")])
def test_the_results_beside_the_comparisons_keep_their_keys_and_values(as_json, name):
    document = as_json("report", RECORDS[name]).json
    saved = json.loads(RECORDS[name].read_text())
    for key in saved.keys() - {*READINGS, "comparisons"}:
        assert without_added_keys(document[key], saved[key]) == approximately(saved[key])


@pytest.mark.parametrize("form", ["txt", "md", "csv"])
@pytest.mark.parametrize("name", HISTORIES)
def test_history(abstat, name, form):
    outcome = abstat("history", HISTORIES[name], *FORMS[form])
    assert_golden(f"{name}.{form}", outcome.out)


def test_a_history_by_commit_as_json(as_json):
    outcome = as_json("history", HISTORIES["91a210e/history"])
    assert_golden("91a210e/history.json", json.dumps(outcome.json, indent=1) + "\n")


def test_flags():
    lines = []
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            words = [name, *flags, parameter.metavar, "..." if parameter.multiple else None]
            lines.append(f"{' '.join(filter(None, words))}: {parameter.help}\n")
    assert_golden("flags.txt", "".join(sorted(lines)))
