"""Whether a slowdown makes its rows touched, with no screen to help. plants/ has the slowdowns.

A file there gives `prepared`, the edits that both sides get, and its `plants`. A plant has its
`edits`, and a pattern for the `rows` that it slows. An edit is a file, some old text and the new;
with no old text, the edit makes the file.

It needs x86-64, Go, cargo, cmake, uv, and Debian's libbenchmark-dev and deb-src entries.
"""

import functools
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import harness
import real_suites
import reference
from projects import commit, git, pypi_source


def yarl(folder: Path) -> None:
    pypi_source("yarl", "1.20.1", folder)


def yarl_suite(*tests: str) -> reference.Suite:
    toml = f'install = [".", "hypothesis"]\n[benchmarks.s]\npytest = "{" ".join(tests)}"\n'
    return reference.Suite(yarl, toml, ordinary_run="")


SUITES = {
    "regexp": reference.SUITES["Go's regexp"],
    "csv": reference.SUITES["Go's csv"],
    "snappy": reference.SUITES["snappy"],
    "tinytemplate": reference.SUITES["TinyTemplate"],
    "graphql-core": reference.SUITES["graphql-core"],
    "yarl": yarl_suite("tests/test_url_benchmarks.py"),
    "yarl-compiled": yarl_suite("tests/test_quoting_benchmarks.py"),
}
VARIABLES = {"yarl": {"YARL_NO_EXTENSIONS": "1"}}


@functools.cache
def described(suite: str) -> dict:
    return tomllib.loads((harness.HERE / "plants" / f"{suite}.toml").read_text())


def apply(edits: list[list[str]], folder: Path) -> None:
    for file, old, new in edits:
        if old:
            real_suites.replace(folder / file, old, new)
        else:
            (folder / file).write_text(new)


@functools.cache
def repository(suite: str) -> Path:
    folder = Path(f"with-{suite}").resolve()
    SUITES[suite].make(folder)
    (folder / "abstat.toml").write_text(SUITES[suite].toml)
    apply(described(suite).get("prepared", []), folder)
    git(folder, "init", "-b", "main")
    commit(folder)
    return folder


def trial(suite: str, plant: dict, number: int) -> dict:
    folder = repository(suite)
    git(folder, "restore", ".")
    apply(plant["edits"], folder)
    command = [*harness.ABSTAT, "check", "HEAD", "--list", "--builds", f"{folder}-builds"]
    variables = {**os.environ, **VARIABLES.get(suite, {})}
    printed = subprocess.run(
        [*command, "--format", "json"], cwd=folder, env=variables, capture_output=True, text=True
    )
    rows = [] if printed.returncode else json.loads(printed.stdout)["rows"]
    if not rows or not all("reach" in row for row in rows):
        raise SystemExit(printed.stderr + printed.stdout)
    slowed = [row for row in rows if re.search(plant["rows"], row["benchmark"])]
    assert slowed, f"no row matches {plant['rows']}"
    return {
        "slowed": len(slowed),
        "missed": [row["benchmark"] for row in slowed if row["reach"] != "touched"],
        "touched": sum(row["reach"] == "touched" for row in rows),
        "rows": len(rows),
        "why": slowed[0]["why"],
    }


def main() -> None:
    settings = harness.options(__doc__, trials=1)
    cases = {}
    for suite in SUITES:
        for name, plant in described(suite)["plants"].items():
            cases[f"{suite}: {name}"] = functools.partial(trial, suite, plant)
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "reach", cases, ["quiet"])
    rows = []
    for suite in SUITES:
        own = [each for each in trials if each["case"].startswith(f"{suite}: ")]
        found = sum(not each["missed"] for each in own)
        touched = sum(each["touched"] for each in own)
        listed = sum(each["rows"] for each in own)
        rows.append([suite, f"{found} of {len(own)}", f"{touched} of {listed}"])
    harness.show(["suite", "plants whose rows were all touched", "rows touched"], rows)


if __name__ == "__main__":
    main()
