"""Existing Python suites under abstat check: beside pytest-benchmark, and on real projects.

uv must be on PATH, and for xarray a Python of 3.12 or later.
"""

import collections
import datetime
import functools
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import harness
from projects import commit, git, pypi_source

import abstat

SECONDS, TESTS = 60, 20
TWENTY = """
import json, pytest, re
DATA = [i * 7919 % 1009 for i in range(4000)]
KINDS = {
    "sort": sorted,
    "json": lambda xs: json.loads(json.dumps(xs)),
    "loop": lambda xs: sum(x * x % 7 for x in xs),
    "dict": lambda xs: {str(x): x for x in xs},
    "regex": lambda xs: re.findall("1[0-9]+", repr(xs)),
}
@pytest.mark.parametrize("size", [50, 200, 1000, 4000])
@pytest.mark.parametrize("kind", KINDS)
def test_it(benchmark, kind, size):
    benchmark(KINDS[kind], DATA[:size])
"""
SEVEN_PERCENT = """

def _slowed(function, clock=__import__("time").perf_counter):
    def slowed(*args, **kwargs):
        start = clock()
        result = function(*args, **kwargs)
        until = start + 1.07 * (clock() - start)
        while clock() < until:
            pass
        return result
    return slowed

{0} = _slowed({0})
"""


class Project(NamedTuple):
    version: str
    suite: str
    filter: str
    file: str
    function: str
    benchmark: str  # which spends all its time in that function


PROJECTS = {
    "graphql-core": Project(
        "3.2.6",
        'install = [".", "pytest-asyncio"]\n[benchmarks.unit]\npytest = "tests/benchmarks"\n',
        "kitchen_sink|execute_basic_sync|validate_introspection",
        "src/graphql/language/parser.py",
        "parse",
        "test_parse_kitchen_sink",
    ),
    "xarray": Project(
        "2026.12.0",
        'install = [".", "cftime", "flox"]\n[benchmarks.old]\nasv = "asv_bench/benchmarks"\n',
        "time_dataset_(mean|assign|from_dataarrays|isel_int)$",
        "xarray/core/dataset.py",
        "Dataset.assign",
        "time_dataset_assign",
    ),
}


def check(folder: Path, *flags: str) -> dict:
    flags += "--builds", f"{folder}-builds", "--max-time", f"{SECONDS}s", "--no-explain"
    flags += ("--measure-identical",)
    began = time.time()
    done = subprocess.run(
        [*harness.ABSTAT, "check", "main", *flags, "--format", "json"],
        cwd=folder,
        stdout=subprocess.PIPE,
    )
    record = json.loads(done.stdout)
    measuring = datetime.datetime.fromisoformat(record["date"]).timestamp()  # in whole seconds
    return {**record, "before": measuring + 0.5 - began, "seconds": time.time() - began}


@functools.cache
def repository(name: str) -> Path:
    folder = Path(name).resolve()
    if name in PROJECTS:
        pypi_source(name, PROJECTS[name].version, folder)
        (folder / "abstat.toml").write_text(PROJECTS[name].suite)
    else:
        folder.mkdir()
        (folder / "test_it.py").write_text(TWENTY)
        (folder / "abstat.toml").write_text('[benchmarks.unit]\npytest = "."\n')
    git(folder, "init", "-b", "main")
    commit(folder)
    git(folder, "tag", f"v{PROJECTS[name].version if name in PROJECTS else 1}")
    return folder


def pytest_benchmark(folder: Path) -> list[dict]:
    """Its own compare sets one whole run beside another."""
    flags = f"--benchmark-max-time={SECONDS / 2 / TESTS}", "--benchmark-json=../out.json"
    runs = []
    for _ in range(2):
        subprocess.run(
            [sys.executable, "-m", "pytest", *flags], cwd=folder, check=True, capture_output=True
        )
        runs.append(
            [b["stats"]["data"] for b in json.loads(Path("out.json").read_text())["benchmarks"]]
        )
    return list(map(harness.t_test, *runs))


def twenty_tests(number: int) -> dict:
    folder = repository("twenty")
    # With a margin of nothing the whole budget is used. It is then judged as a fixed sample,
    # since the bounds for early stopping would flatter the false alarms.
    record = check(folder, "--max-slowdown", "0%")
    record["plan"]["sequential"] = False
    Path("record.json").write_text(json.dumps(record))
    ours = [c for c in abstat.load("record.json").comparisons if c.metric == "wall"]
    theirs = pytest_benchmark(folder)
    return {
        "abstat": [[c.change, c.verdict != "inconclusive"] for c in ours],
        "pytest-benchmark": [[found["change"], bool(found["claim"])] for found in theirs],
    }


def gated(name: str, planted: bool, number: int) -> dict:
    project, folder = PROJECTS[name], repository(name)
    git(folder, "switch", "--force-create", "topic", "main")
    with (folder / project.file).open("a") as file:
        file.write(SEVEN_PERCENT.format(project.function) if planted else f"# {number}\n")
    commit(folder)
    record = check(folder, "--filter", project.filter, "--max-slowdown", "3%")
    failed = [c["benchmark"] for c in record["comparisons"] if c["gate"] == "fail"]
    named = any(benchmark.endswith(project.benchmark) for benchmark in failed)
    return {key: record[key] for key in ("gate", "before", "seconds")} | {"named": named}


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=6)
    harness.require("uv")
    cases = {
        f"{name}: {'7% slower' if planted else 'unchanged'}": functools.partial(
            gated, name, planted
        )
        for name in PROJECTS
        for planted in (False, True)
    }
    with harness.workloads(settings.work):
        harness.run_trials(settings, "suites", cases, ["quiet"])
        settings.trials = max(1, settings.trials // 3)
        trials = harness.run_trials(settings, "suites", {"twenty tests": twenty_tests})
    rows = []
    for case in cases:
        if own := harness.select(trials, case):
            gates = collections.Counter(trial["gate"] for trial in own)
            rows.append([case, *(gates[gate] for gate in ("pass", "fail", "undecided"))])
            rows[-1].append(sum(trial["named"] for trial in own))
            rows[-1] += [
                f"{statistics.median(t[key] for t in own):.0f} s" for key in ("before", "seconds")
            ]
    harness.show(
        ["the commit", "pass", "fail", "undecided", "named", "before measuring", "in all"], rows
    )
    rows = []
    for state in harness.CONDITIONS:
        spreads, row = [], [state]
        for tool in ("abstat", "pytest-benchmark"):
            found = [
                each
                for trial in harness.select(trials, "twenty tests", state)
                for each in trial[tool]
            ]
            if found:
                spreads.append(statistics.fmean(change**2 for change, _ in found) ** 0.5)
                row += [f"{spreads[-1]:.2%}", f"{sum(claim for _, claim in found)} of {len(found)}"]
        rows += [[*row, f"1/{spreads[1] / spreads[0]:.0f}"]] if spreads else []
    headers = ["abstat rms", "false alarms", "pytest-benchmark rms", "false alarms", "ratio"]
    harness.show(["machine", *headers], rows)
