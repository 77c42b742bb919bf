"""How soon the gate says yes: harmless commits, short budgets and many rows.

It needs Go, uv and apt's deb-src entries.
"""

import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import harness
import kernels
import layouts
import real_suites
from projects import commit, git, pypi_source

YARL = 'install = [".", "hypothesis"]\n[benchmarks.s]\npytest = "tests/test_url_benchmarks.py"\n'
GRAPHQL = 'install = [".", "pytest-asyncio"]\n[benchmarks.s]\npytest = "tests/benchmarks"\n'
LONG_CALL = "def f(): return sum(i * i % 7 for i in range(400_000))\n"
LONG_CALL_WAYS = {
    "a kernel in turns": ("kernel", "long.py:f", "long.py:f"),
    "a kernel in whole calls": ("kernel", "long.py:f", "long.py:f", "--runs-per-block", "1"),
    "a command": ("compare", *[f"{harness.ABSTAT[0]} -S -c 'import long; long.f()'"] * 2),
}
TOUCHED = 10  # rows
MANY_TESTS = """
import pytest
@pytest.mark.parametrize("size", range(100, 100 + {rows}))
def test_sum(benchmark, size):
    benchmark(sum, range(size))
"""
MANY_RESULTS = """BEGIN {{
    srand(ENVIRON["ABSTAT_RUN"] * 2 + side)
    for (i = 0; i < {rows}; i++) printf "BenchmarkRow%d 100 %.2f ns/op\\n", i, 100 + rand()
}}"""


def make_lua(folder: Path) -> None:
    layouts.lua(folder)
    (folder / "amount").write_text(str(layouts.AMOUNT))
    suite = 'build = "make -j2 posix"\n[benchmarks.s]\nrun = "src/lua fib.lua"\n'
    (folder / "abstat.toml").write_text(suite)


def make_go(folder: Path) -> None:
    real_suites.regexp(folder)
    (folder / "abstat.toml").write_text(f"[benchmarks.s]\n{real_suites.GO.key}\n")


def make_from_pypi(package: str, version: str, suite: str, folder: Path) -> None:
    pypi_source(package, version, folder)
    (folder / "abstat.toml").write_text(suite)


PROJECTS = {
    "Lua": make_lua,
    "Go": make_go,
    "graphql-core": functools.partial(make_from_pypi, "graphql-core", "3.2.6", GRAPHQL),
    "yarl": functools.partial(make_from_pypi, "yarl", "1.20.1", YARL),
}
# How each project's own developers would run the suite once, in the candidate's build.
PLAIN_RUNS = {
    "Lua": "src/lua fib.lua",
    "Go": f"go test -run NONE -bench '{real_suites.GO_ROWS}'",
    "graphql-core": "uv pip install -q --python ../venv pytest-benchmark && "
    "../venv/bin/pytest -o addopts= --benchmark-only tests/benchmarks",
}


@functools.cache
def repository(name: str) -> Path:
    folder = Path(name).resolve()
    PROJECTS[name](folder)
    (folder / "README.md").touch()
    git(folder, "init", "-b", "main")
    commit(folder)
    return folder


def timed(folder: Path, *arguments: str) -> dict:
    """The record of a command of abstat's, with its seconds and its peak memory."""
    began = time.monotonic()
    command = [*harness.ABSTAT, *arguments, "--format", "json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    return {**json.loads(printed), "seconds": seconds, "megabytes": usage.ru_maxrss / 1000}


def check(folder: Path, *flags: str) -> dict:
    return timed(folder, "check", "HEAD", "--builds", f"{folder}-builds", *flags)


def docs_only(name: str, number: int) -> dict:
    folder = repository(name)
    (folder / "README.md").write_text(f"Words, take {number}.\n")
    record = check(folder)
    began = time.monotonic()
    tree = Path(f"{folder}-builds/new/tree")
    subprocess.run(PLAIN_RUNS[name], shell=True, cwd=tree, check=True, capture_output=True)
    return {
        "gate": record["gate"],
        "identical": all(row.get("identical") for row in record["benchmarks"]),
        "seconds": record["seconds"] - record["phases"]["building"],
        "plain": time.monotonic() - began,
    }


@functools.cache
def twenty_rows_of(name: str) -> list[str]:
    """The flags that choose twenty rows, if the project has more."""
    if name != "yarl":
        return []
    folder = repository(name)
    listed = timed(folder, "check", "--list", "--builds", f"{folder}-builds")["rows"]
    every_fourth = [row["benchmark"] for row in listed[::4]][:20]
    return ["--filter", f"^({'|'.join(every_fourth)})$"]


def short_budget(language: str, baseline: int, candidate: int, seconds: int, number: int) -> dict:
    names = [
        f"{name}.{language}:f" for name in kernels.write_kernels(language, baseline, candidate)
    ]
    record = timed(Path(), "kernel", *names, "--max-time", f"{seconds}s")
    wall = record["comparisons"][0]
    found = {key: wall[key] for key in ("verdict", "change", "low", "high")}
    caveats = [caveat["code"] for caveat in record["caveats"]]
    return {**found, "caveats": caveats, "seconds": record["seconds"]}


def long_calls(way: str, number: int) -> dict:
    """Identical sides whose one call takes about 30 ms."""
    Path("long.py").write_text(LONG_CALL)
    record = timed(Path(), *LONG_CALL_WAYS[way], "--max-time", "10s")
    wall = record["comparisons"][0]
    half_width = (wall["high"] - wall["low"]) / 2
    return {"verdict": wall["verdict"], "seconds": record["seconds"], "half_width": half_width}


def after_an_edit(number: int) -> dict:
    folder = repository("graphql-core")
    for edit in range(2):  # the first makes sure that the baseline is kept
        with (folder / "src/graphql/language/parser.py").open("a") as source:
            source.write(f"# {number}, {edit}\n")
        record = check(folder, "--filter", "parse_kitchen_sink", "--max-time", "2s")
    git(folder, "restore", "src")
    return {"gate": record["gate"], "seconds": record["seconds"], "phases": record["phases"]}


def many_tests(rows: int) -> dict:
    folder = Path(f"tests{rows}").resolve()
    folder.mkdir()
    (folder / "test_it.py").write_text(MANY_TESTS.format(rows=rows))
    (folder / "abstat.toml").write_text('[benchmarks.s]\npytest = "."\n')
    git(folder, "init", "-b", "main")
    commit(folder)
    return check(folder, "--measure-identical", "--max-time", f"{rows / 10}s", "--no-explain")


def many_results(rows: int) -> dict:
    Path("rows.awk").write_text(MANY_RESULTS.format(rows=rows))
    commands = [f"awk -v side={side} -f rows.awk" for side in "01"]
    return timed(Path(), "compare", *commands, "--results", "-", "--max-slowdown", "2%")


def rows_in_go(folder: Path, rows: int) -> Path:
    """Rows of 10 to 100,000 steps. The first ten run `edited`."""
    (folder / "go.mod").write_text("module example/m\ngo 1.24\n")
    body = "(n int) int { x := 1; for i := range n { x = x*x + i }; return x + 1000 }\n"
    functions = [f"//go:noinline\nfunc {name}{body}" for name in ("other", "edited")]
    (folder / "m.go").write_text("package m\nvar Sink int\n" + "".join(functions))
    lines = ["package m", 'import "testing"']
    for row in range(rows):
        call = f"{'edited' if row < TOUCHED else 'other'}({10 ** (1 + row % 5)})"
        lines.append(f"func BenchmarkRow{row}(b *testing.B) {{ for b.Loop() {{ {call} }} }}")
    (folder / "m_test.go").write_text("\n".join(lines))
    return folder / "m.go"


def rows_in_pytest(folder: Path, rows: int) -> Path:
    """Rows of 1 to 10,000 calls. The first ten run `edited`."""
    body = "(n): return sum(map(step, range(n))) + 1000\n"
    (folder / "m.py").write_text(f"def step(i): return i * i\ndef other{body}def edited{body}")
    lines = ["import m"]
    for row in range(rows):
        call = f"m.{'edited' if row < TOUCHED else 'other'}, {10 ** (row % 5)}"
        lines.append(f"def test_row{row}(benchmark): benchmark({call})")
    (folder / "test_it.py").write_text("\n".join(lines))
    (folder / "abstat.toml").write_text('[benchmarks.s]\npytest = "."\n')
    return folder / "m.py"


def few_touched(make, number: int) -> dict:
    """The check of a change to ten rows of 1,000, in which the measured rows get 20 s."""
    folder = Path(tempfile.mkdtemp(dir="."), "project").resolve()
    folder.mkdir()
    source = make(folder, 1000)
    git(folder, "init", "-b", "main")
    commit(folder)
    source.write_text("999".join(source.read_text().rsplit("1000", 1)))
    record = check(folder, "--max-time", "20s", "--no-explain")
    seconds = record["seconds"] - record["phases"]["building"]
    return {
        "gate": record["gate"],
        "measured": sum(not row.get("untouched") for row in record["benchmarks"]),
        "seconds": seconds,
        "each": seconds / (1000 - TOUCHED),
        "phases": record["phases"],
    }


def docs_only_in_many_rows(number: int) -> dict:
    folder = Path(tempfile.mkdtemp(dir="."), "project").resolve()
    folder.mkdir()
    rows_in_go(folder, 100)
    git(folder, "init", "-b", "main")
    commit(folder)
    (folder / "README.md").write_text("Words.\n")
    record = check(folder, "--max-time", "10s")
    return {"gate": record["gate"], "seconds": record["seconds"] - record["phases"]["building"]}


def growth(run, rows: int, number: int) -> dict:
    few, many = run(rows), run(10 * rows)
    return {key: [few[key], many[key]] for key in ("seconds", "megabytes")}


def show(trials: list[dict]) -> None:
    rows = []
    for case, state in dict.fromkeys((each["case"], each["condition"]) for each in trials):
        own = harness.select(trials, case, state)
        if isinstance(own[0]["seconds"], list):
            sizes = [f"{few:.0f} to {many:.0f}" for few, many in map(own[0].get, GROWING)]
            rows.append([case, state, f"{sizes[1]} MB", f"{sizes[0]} s"])
            continue
        outcomes = [each.get("gate") or each["verdict"] for each in own]
        counts = ", ".join(f"{outcomes.count(word)} {word}" for word in sorted(set(outcomes)))
        seconds = [each["seconds"] for each in own]
        time_text = f"{statistics.median(seconds):.1f} s (at most {max(seconds):.1f})"
        if "plain" in own[0]:
            time_text += f"; a plain run takes {own[0]['plain']:.1f} s"
        if "each" in own[0]:
            time_text += f"; at most {own[0]['each']:.2f} s for each untouched row"
        if "half_width" in own[0]:
            counts += f"; ±{statistics.median(each['half_width'] for each in own):.2%}"
        rows.append([case, state, counts, time_text])
    harness.show(["case", "machine", "outcome", "time"], rows)


GROWING = ("seconds", "megabytes")
# case, what it runs, its trials, its machine
PLAN = [
    *[
        (f"docs only: {name}", functools.partial(docs_only, name), 1, state)
        for name in PLAIN_RUNS
        for state in ("quiet", "busy")
        if state == "quiet" or name == "Lua"
    ],
    ("docs only: 100 Go rows", docs_only_in_many_rows, 1, "quiet"),
    ("10 touched of 1,000: Go", functools.partial(few_touched, rows_in_go), 1, "quiet"),
    ("10 touched of 1,000: pytest", functools.partial(few_touched, rows_in_pytest), 1, "quiet"),
    ("1 s: C, +1%", functools.partial(short_budget, "c", 20_000, 20_200, 1), 20, "quiet"),
    ("5 s: Python, +2%", functools.partial(short_budget, "py", 1000, 1020, 5), 20, "quiet"),
    ("1 s: C, identical", functools.partial(short_budget, "c", 20_000, 20_000, 1), 50, "quiet"),
    ("1 s: Python, identical", functools.partial(short_budget, "py", 1000, 1000, 1), 50, "quiet"),
    *[(f"30 ms: {way}", functools.partial(long_calls, way), 3, "quiet") for way in LONG_CALL_WAYS],
    ("after an edit: graphql-core", after_an_edit, 3, "quiet"),
    ("100 to 1,000 tests", functools.partial(growth, many_tests, 100), 1, "quiet"),
    ("200 to 2,000 results", functools.partial(growth, many_results, 200), 1, "quiet"),
]

if __name__ == "__main__":
    settings = harness.options(__doc__, trials=99)
    most = settings.trials
    with harness.workloads(settings.work):
        for case, trial, count, state in PLAN:
            settings.trials = min(count, most)
            trials = harness.run_trials(settings, "quick_gate", {case: trial}, [state])
    show(trials)
