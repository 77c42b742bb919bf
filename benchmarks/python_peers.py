"""Real Python suites: the rows that abstat finds and their times, beside the suite's own tool.

uv must be on PATH. The tool runs before and after abstat, so that drift favours neither. A shared
host can be twice as slow for seconds on end, so the quickest readings are compared, and the means.
"""

import functools
import itertools
import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

import harness
from projects import commit, git, pypi_source

CLOSE = 1.25  # the ratio within which two times agree


class Project(NamedTuple):
    version: str
    tool: str
    benchmarks: str
    packages: list[str]  # beside the project and the tool
    only: tuple[str, ...] = ()  # the modules to keep, where all of them would take hours


class Time(NamedTuple):
    mean: float
    least: float


PROJECTS = {
    "graphql-core": Project("3.2.6", "pytest-benchmark", "tests/benchmarks", ["pytest-asyncio"]),
    "attrs": Project("25.3.0", "pytest-codspeed", "bench", ["hypothesis"]),
    "yarl": Project("1.20.1", "pytest-codspeed", "tests/test_url_benchmarks.py", []),
    "xarray": Project(
        "2025.1.2",
        "asv",
        "asv_bench/benchmarks",
        ["cftime", "pandas<3"],
        only=("__init__", "accessors", "datatree", "import", "merge", "renaming"),
    ),
}


def run(folder: Path, *command: str) -> None:
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # as abstat has it
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)


def pytest(folder: Path, project: Project, *flags: str) -> None:
    run(folder, f"{folder}-venv/bin/pytest", "-o", "addopts=", project.benchmarks, *flags)


def by_pytest_benchmark(folder: Path, project: Project) -> dict[str, Time]:
    pytest(folder, project, "--benchmark-only", "--benchmark-json=../out.json")
    results = json.loads(Path("out.json").read_text())["benchmarks"]
    return {
        row["fullname"].partition("::")[2]: Time(row["stats"]["mean"], row["stats"]["min"])
        for row in results
    }


def by_codspeed(folder: Path, project: Project) -> dict[str, Time]:
    lengths = "--codspeed-warmup-time=0.05", "--codspeed-max-time=0.3"
    pytest(folder, project, "--codspeed", "--codspeed-mode=walltime", *lengths)
    latest = max(folder.glob(".codspeed/*.json"))
    results = json.loads(latest.read_text())["benchmarks"]
    return {
        row["uri"].partition("::")[2]: Time(
            row["stats"]["mean_ns"] / 1e9, row["stats"]["min_ns"] / 1e9
        )
        for row in results
    }


def by_asv(folder: Path, project: Project) -> dict[str, Time]:
    settings = {"version": 1, "project": "p", "repo": ".", "benchmark_dir": project.benchmarks}
    (folder / "peer.json").write_text(
        json.dumps({**settings, "branches": ["main"], "environment_type": "existing"})
    )
    asv = f"{folder}-venv/bin/asv", "--config", "peer.json"
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    run(folder, *asv, "machine", "--yes")
    run(folder, *asv, "run", "--python=same", "--record-samples", "--set-commit-hash", head)
    (file,) = folder.glob(f"results/*/{head[:8]}*.json")
    saved = json.loads(file.read_text())
    times = {}
    for name, cells in saved["results"].items():
        row = dict(zip(saved["result_columns"], cells, strict=False))
        for index, own in enumerate(itertools.product(*row["params"])):
            value = row["result"] and row["result"][index]
            if value is not None and value == value:  # NaN is a skip
                samples = row["samples"][index] if row.get("samples") else [value]
                times[f"{name}({', '.join(own)})" if own else name] = Time(value, min(samples))
    return times


PEERS = {"pytest-benchmark": by_pytest_benchmark, "pytest-codspeed": by_codspeed, "asv": by_asv}


def by_abstat(folder: Path) -> dict:
    command = [*harness.ABSTAT, "check", "HEAD", "HEAD", "--blocks", "8", "--layouts", "1"]
    done = subprocess.run([*command, "--format", "json"], cwd=folder, capture_output=True)
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    record = json.loads(done.stdout)
    times = {}
    for row in record["benchmarks"]:
        metric = row["metric_order"][0]
        blocks = [block for side in row["variants"] for block in side["blocks"]]
        readings = [block["readings"][metric][0] for block in blocks if "aside" not in block]
        times[row["name"].removeprefix("s/")] = Time(statistics.fmean(readings), min(readings))
    lengthened = [row for row in record["benchmarks"] if "long blocks" in row.get("method", "")]
    blocking = {}
    for caveat in record["caveats"]:
        if {"wall", "*"}.intersection(caveat["undermines"]):
            blocking[caveat["benchmark"] or ""] = caveat["code"]
    return {"times": times, "long_blocks": len(lengthened), "caveats": blocking}


def trial(name: str, number: int) -> dict:
    project = PROJECTS[name]
    folder = Path(name).resolve()
    pypi_source(name, project.version, folder)
    for module in (folder / project.benchmarks).glob("*.py"):
        if project.only and module.stem not in project.only:
            module.unlink()
    key = "asv" if project.tool == "asv" else "pytest"
    install = json.dumps([".", *project.packages])
    (folder / "abstat.toml").write_text(
        f'install = {install}\n[benchmarks.s]\n{key} = "{project.benchmarks}"\n'
    )
    git(folder, "init", "-b", "main")
    commit(folder)
    git(folder, "tag", project.version)
    run(folder, "uv", "venv", "--no-project", "--python", harness.ABSTAT[0], f"{folder}-venv")
    packages = ".", project.tool, *project.packages
    run(folder, "uv", "pip", "install", "--python", f"{folder}-venv", *packages)

    before = PEERS[project.tool](folder, project)
    ours = by_abstat(folder)
    after = PEERS[project.tool](folder, project)
    times = ours.pop("times")
    both = [row for row in times if row in before]
    return {
        "least": {row: times[row].least / min(before[row].least, after[row].least) for row in both},
        "means": {row: 2 * times[row].mean / (before[row].mean + after[row].mean) for row in both},
        "peer_again": {row: after[row].mean / before[row].mean for row in both},
        "peer_seconds": {row: before[row].mean for row in both},
        "only_abstat": sorted(times.keys() - before.keys()),
        "only_peer": sorted(before.keys() - times.keys()),
        **ours,
    }


def far(ratios: dict[str, float]) -> list[str]:
    return [row for row, ratio in ratios.items() if not 2 - CLOSE <= ratio <= CLOSE]


def main() -> None:
    harness.require("uv")
    settings = harness.options(__doc__, trials=1)
    cases = {name: functools.partial(trial, name) for name in PROJECTS}
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "python_peers", cases, ["quiet"])
    rows = []
    for each in trials:
        least = each["least"]
        row = [each["case"], len(least), len(each["only_abstat"]), len(each["only_peer"])]
        for ratios in (least, each["means"]):
            row.append(f"{statistics.median(ratios.values()):.2f}; {len(far(ratios))}")
        rows.append([*row, len(far(each["peer_again"]))])
        for name in far(least):
            print(
                f"{each['case']}: {name}: {least[name]:.2f} of {each['peer_seconds'][name]:.3g} s"
            )
    headers = ["suite", "rows in both", "only abstat", "only the tool"]
    headers += ["quickest: median ratio; rows beyond 25%", "means: the same"]
    harness.show([*headers, "the tool against itself: rows beyond 25%"], rows)


if __name__ == "__main__":
    main()
