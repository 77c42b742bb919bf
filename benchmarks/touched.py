"""How soon abstat starts, and passes rows that it must measure, in turns with another release.

It needs Go and uv.
"""

import functools
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import files
import harness
import quick_gate

RELEASES = ("this", "other")
SUITES = {"Go's regexp": "Go", "yarl, 20 rows": "yarl"}  # the projects of quick_gate.py
STARTS_FOR_EACH_CHECK = 30


def seconds_of(command: list[str], folder: Path = Path()) -> tuple[float, bytes]:
    began = time.monotonic()
    printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout
    return time.monotonic() - began, printed


def start(arguments: str, program: list[str]) -> dict:
    seconds, printed = seconds_of([*program, *arguments.split()])
    assert printed
    return {"seconds": seconds}


def check(name: str, program: list[str]) -> dict:
    """Identical revisions, with every row measured to 2%. The time leaves out the builds."""
    flags = ["--measure-identical", *quick_gate.twenty_rows_of(name), "--format", "json"]
    with tempfile.TemporaryDirectory() as builds:
        command = [*program, "check", "HEAD", "--builds", builds, *flags]
        seconds, printed = seconds_of(command, quick_gate.repository(name))
    record = json.loads(printed)
    return {"gate": record["gate"], "seconds": seconds - record["phases"]["building"]}


def trial(programs: dict[str, list[str]], measure, number: int) -> dict:
    order = RELEASES[::-1] if number % 2 else RELEASES
    return {release: measure(programs[release]) for release in order}


def row(trials: list[dict]) -> list[str]:
    cells = [trials[0]["case"], trials[0]["condition"]]
    medians = []
    for release in RELEASES:
        medians.append(statistics.median(each[release]["seconds"] for each in trials))
        gates = [each[release]["gate"] for each in trials if "gate" in each[release]]
        cells.append(", ".join([f"{medians[-1]:.3g} s", *gates]))
    return [*cells, f"{medians[0] / medians[1]:.2f}"]


def main() -> None:
    """Run the trials that the log lacks, and print the table."""
    settings = harness.options(__doc__, trials=1, against=True)
    programs = {"this": harness.ABSTAT, "other": [str(settings.against.absolute())]}

    def case(measure, subject: str):
        return functools.partial(trial, programs, functools.partial(measure, subject))

    with harness.workloads(settings.work):
        checks = {title: case(check, name) for title, name in SUITES.items()}
        harness.run_trials(settings, "touched", checks)
        starts = {
            "ministat, on 30 lines": case(start, f"ministat {files.write_columns(30)}"),
            "compare true true --blocks 2": case(start, "compare true true --blocks 2"),
        }
        settings.trials *= STARTS_FOR_EACH_CHECK
        trials = harness.run_trials(settings, "touched", starts, ["quiet"])
    groups = dict.fromkeys((each["case"], each["condition"]) for each in trials)
    rows = [row(harness.select(trials, *group)) for group in groups]
    harness.show(["case", "machine", *RELEASES, "ratio"], rows)


if __name__ == "__main__":
    main()
