"""The reference run on six real suites: whether it objects to sound rows, and what it costs.

It needs Go, cargo, cmake, uv, and Debian's libbenchmark-dev and deb-src entries.
"""

import functools
import json
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
import real_suites
from projects import commit, git, pypi_source

QUICK_VERDICTS = ("--measure-identical", "--max-slowdown", "50%", "--layouts", "1", "--no-explain")


class Suite(NamedTuple):
    make: Callable[[Path], None]
    toml: str
    ordinary_run: str  # in the built copy, with the tool's own lengths


def csv(folder: Path) -> None:
    root = subprocess.run(["go", "env", "GOROOT"], check=True, capture_output=True, text=True)
    shutil.copytree(Path(root.stdout.strip(), "src/encoding/csv"), folder)
    (folder / "go.mod").write_text("module example/csv\n\ngo 1.25\n")


def pytest_suite(name: str, version: str, path: str, plugin: str, flags: str) -> Suite:
    install = json.dumps([".", "pytest-asyncio", "hypothesis", plugin])
    return Suite(
        functools.partial(pypi_source, name, version),
        f'install = {install}\n[benchmarks.s]\npytest = "{path}"',
        f"../venv/bin/pytest -o addopts= {path} {flags}",
    )


SUITES = {
    "Go's regexp": Suite(
        real_suites.regexp,
        f"[benchmarks.s]\n{real_suites.GO.key}",
        f'go test -run NONE -bench "{real_suites.GO_ROWS}"',
    ),
    "Go's csv": Suite(csv, '[benchmarks.s]\ngo = "."', "go test -run NONE -bench ."),
    "snappy": Suite(
        real_suites.snappy,
        f"{real_suites.SNAPPY_BUILD}\n[benchmarks.s]\n{real_suites.GBENCH.key}",
        f'build/bench "--benchmark_filter={real_suites.SNAPPY_ROWS}"',
    ),
    "TinyTemplate": Suite(
        real_suites.tinytemplate,
        f"[benchmarks.s]\n{real_suites.CRITERION.key}",
        "cargo bench --bench benchmarks -- --noplot",
    ),
    "graphql-core": pytest_suite(
        "graphql-core", "3.2.6", "tests/benchmarks", "pytest-benchmark", "--benchmark-only"
    ),
    "attrs": pytest_suite("attrs", "25.3.0", "bench", "pytest-codspeed", "--codspeed"),
}


@functools.cache
def repository(name: str) -> Path:
    folder = Path(f"suite{list(SUITES).index(name)}").resolve()
    SUITES[name].make(folder)
    (folder / "abstat.toml").write_text(SUITES[name].toml)
    git(folder, "init", "-b", "main")
    commit(folder)
    git(folder, "tag", "v25.3.0")  # for a build that takes its version from git
    return folder


@functools.cache
def ordinary_seconds(name: str) -> float:
    tree = Path(f"{repository(name)}-builds/new/tree")
    began = time.monotonic()
    subprocess.run(SUITES[name].ordinary_run, shell=True, cwd=tree, check=True, capture_output=True)
    return time.monotonic() - began


def trial(name: str, number: int) -> dict:
    folder = repository(name)
    command = [*harness.ABSTAT, "check", "HEAD", "--builds", f"{folder}-builds", *QUICK_VERDICTS]
    done = subprocess.run([*command, "--format", "json"], cwd=folder, capture_output=True)
    record = json.loads(done.stdout)
    if record.get("error"):
        raise SystemExit(record["error"])
    rows = record["benchmarks"]
    unmeasured = [each for each in record["caveats"] if each["code"] == "unmeasured"]
    moved = [row for row in rows if "benchmarks around it" in row.get("method", "")]
    return {
        "rows": len(rows) + len(unmeasured),
        "with_reference": sum("reference" in row["variants"][0] for row in rows),
        "objections": len(unmeasured) + len(moved),
        "reference": record["phases"]["collecting"],
        "confirming": record["phases"].get("confirming", 0.0),
        "ordinary": ordinary_seconds(name),
    }


def main() -> None:
    settings = harness.options(__doc__, trials=1)
    with harness.workloads(settings.work):
        cases = {name: functools.partial(trial, name) for name in SUITES}
        trials = harness.run_trials(settings, "reference", cases)
    rows = []
    for each in sorted(trials, key=lambda each: list(SUITES).index(each["case"])):
        row = [each["case"], each["condition"], each["rows"], each["objections"]]
        row += [f"{each[key]:.1f} s" for key in ("reference", "confirming", "ordinary")]
        rows.append([*row, f"{each['reference'] / each['ordinary']:.2f}"])
    headers = ["suite", "machine", "rows", "objections", "reference run", "confirming"]
    harness.show([*headers, "ordinary run", "ratio"], rows)


if __name__ == "__main__":
    main()
