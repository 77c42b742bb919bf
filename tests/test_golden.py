"""Whole outputs, pinned. After an intended change, run `make golden` and read the diff.

The records in golden/records were saved by release 8d1801f, and are never edited.
"""

import json
import os
import re

import pytest
import typer
from support import FIXTURES, ROOT

from abstat.cli.app import app

GOLDEN = ROOT / "tests/golden"
RECORDS = sorted((GOLDEN / "records").glob("*.json"))
RESULTS = ("abstat", "kind", "gate", "comparisons", "caveats")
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


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.stem)
def test_reports(abstat, record, form):
    outcome = abstat("report", record, *FORMS[form])
    assert_golden(f"{record.stem}.{form}", outcome.out)


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.stem)
def test_json_gives_the_same_results_and_every_reading(as_json, record):
    outcome, saved = as_json("report", record), json.loads(record.read_text())
    results = {"exit": outcome.code} | {key: outcome.json[key] for key in RESULTS}
    assert_golden(f"{record.stem}.json", json.dumps(results, indent=1) + "\n")
    for key in saved.keys() - RESULTS:
        assert without_added_keys(outcome.json[key], saved[key]) == saved[key]


@pytest.mark.parametrize("form", ["txt", "md", "csv"])
def test_history(abstat, form):
    outcome = abstat("history", FIXTURES / "history-v1.jsonl", *FORMS[form])
    assert_golden(f"history.{form}", outcome.out)


def test_flags():
    lines = []
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            words = [name, *flags, parameter.metavar, "..." if parameter.multiple else None]
            lines.append(f"{' '.join(filter(None, words))}: {parameter.help}\n")
    assert_golden("flags.txt", "".join(sorted(lines)))
