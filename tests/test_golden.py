"""Whole outputs, pinned. After an intended change, run `make golden` and read the diff.

The records in golden/records were saved by release 8d1801f, and those in fixtures/91a210e by that
release. They are never edited. The JSON in golden/91a210e is what 91a210e printed, but for the keys
that have been added since, and the interval of a change as built.
"""

import json
import os
import re

import pytest
import typer
from support import FIXTURES, ROOT

from abstat.cli.app import app

GOLDEN = ROOT / "tests/golden"
RECORDS = {path.stem: path for path in sorted((GOLDEN / "records").glob("*.json"))}
RECORDS |= {f"91a210e/{path.stem}": path for path in sorted(FIXTURES.glob("91a210e/*.json"))}
HISTORIES = {
    "history": FIXTURES / "history-v1.jsonl",
    "91a210e/history": FIXTURES / "91a210e/history.jsonl",
}
RESULTS = (
    "abstat",
    "kind",
    "gate",
    "comparisons",
    "explanations",
    "caveats",
    "blind_spot",
    "lacking",
    "unmeasured",
    "imprecise",
    "as_built",
    "ranking",
    "sweeps",
    "geomeans",
    "lone_means",
    "hints",
)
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


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", RECORDS)
def test_reports(abstat, name, form):
    outcome = abstat("report", RECORDS[name], *FORMS[form])
    assert_golden(f"{name}.{form}", outcome.out)


@pytest.mark.parametrize("name", RECORDS)
def test_json_gives_the_same_results_and_every_reading(as_json, name):
    outcome = as_json("report", RECORDS[name])
    document = outcome.json
    results = {"exit": outcome.code} | {key: document[key] for key in RESULTS}
    assert_golden(f"{name}.json", json.dumps(results, indent=1) + "\n")
    saved = json.loads(RECORDS[name].read_text())
    for key in saved.keys() - RESULTS:
        assert without_added_keys(document[key], saved[key]) == saved[key]
    if name.startswith("91a210e/"):  # its results were saved too, where `make golden` cannot reach
        assert without_added_keys(document, saved) == approximately(saved)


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
