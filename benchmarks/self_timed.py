"""Real Go, Google Benchmark, Criterion and vitest suites, under `abstat check`.

It needs Go, cargo, npm, cmake, and Debian's libbenchmark-dev and deb-src entries.
"""

import collections
import functools
import itertools
import json
import random
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
from projects import commit, git
from real_suites import SUITES, Edit, move_go, move_snappy, spin_in_go, spin_in_snappy

import abstat

# No row passes a margin of nothing, and under --precision no row's failure stops the others.
USE_ALL_THE_TIME = ("--max-slowdown=0%", "--precision=0.01%", "--layouts=1", "--no-explain")
MOVES = {"Go": move_go, "Google Benchmark": move_snappy}
TOOLS = ("abstat", "A, then B")
DATED = """import sys, time
began = time.time()
sum(range(int(sys.argv[1])))
print("took", 1000 * (time.time() - began))
"""


class Plant(NamedTuple):
    """A loop that is put in one function, and slows one row."""

    spin: Callable[[int], Edit]
    many_passes: int  # enough to add tens of percent
    function: str
    row: str
    five_rows: str


PLANTS = {
    "Go": Plant(
        spin_in_go,
        300,
        "replaceAll",
        "ReplaceAll",
        "/(ReplaceAll|Find|Literal|MatchClass|QuoteMetaAll)$",
    ),
    "Google Benchmark": Plant(
        spin_in_snappy,
        10_000,
        "IsValidCompressedBuffer",
        "BM_UValidate/0",
        "/BM_(UValidate/0|UFlat/[01]|ZFlat/[01])$",
    ),
}


@functools.cache
def repository(name: str) -> Path:
    suite = SUITES[name]
    folder = Path(name.replace(" ", "-")).resolve()
    suite.make(folder)
    (folder / "abstat.toml").write_text(f"{suite.build}\n[benchmarks.s]\n{suite.key}\n")
    git(folder, "init", "-b", "main")
    commit(folder)
    return folder


def branch(name: str) -> Path:
    folder = repository(name)
    git(folder, "switch", "--force-create", "topic", "main")
    return folder


def check(folder: Path, *flags: str, program=harness.ABSTAT, measure_identical=True) -> dict:
    """The record of a check of the current branch, with the seconds that the command took."""
    began = time.monotonic()
    command = [*program, "check", "main", "HEAD", "--builds", f"{folder}-builds", *flags]
    command += ["--format", "json", *["--measure-identical"] * measure_identical]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    return {**json.loads(done.stdout), "seconds": time.monotonic() - began}


def build(folder: Path, *flags: str, program=harness.ABSTAT) -> None:
    """Make the builds, so that the next check's time is without them. The filter ends it there."""
    flags += ("--builds", f"{folder}-builds", "--filter", "^s/no such row$")
    subprocess.run([*program, "check", "main", "HEAD", *flags], cwd=folder, capture_output=True)


def times(record: dict) -> list[dict]:
    return [each for each in record["comparisons"] if each["metric"] == "wall"]


def estimates(record: dict) -> dict:
    return {
        "changes": [each["change"] for each in times(record)],
        "alarms": sum(each["verdict"] != "inconclusive" for each in times(record)),
        "seconds": record["seconds"],
    }


def one_after_the_other(name: str) -> dict:
    """What users do today: all of A's runs, then all of B's, and a t-test on each row."""
    suite = SUITES[name]
    sides = []
    for side in ("old", "new"):
        tree = Path(f"{repository(name)}-builds", side, "tree")
        subprocess.run(suite.plain_build, shell=True, cwd=tree, capture_output=True, check=True)
        by_row = collections.defaultdict(list)
        began = time.monotonic()
        while time.monotonic() - began < suite.seconds / 2:
            with open("output", "w") as output:
                subprocess.run(
                    suite.plain_run, shell=True, cwd=tree, stdout=output, stderr=subprocess.DEVNULL
                )
            for sample in abstat.load("output").samples:
                if sample["metric"] == "wall":
                    by_row[sample["benchmark"]].append(sample["value"])
        sides.append(by_row)
    tests = [harness.t_test(sides[0][row], sides[1][row]) for row in sides[0]]
    return {
        "changes": [test["change"] for test in tests],
        "alarms": sum(test["claim"] != 0 for test in tests),
        "seconds": suite.seconds,
    }


def identical(name: str, number: int) -> dict:
    folder = branch(name)
    flags = (*USE_ALL_THE_TIME, "--max-time", f"{SUITES[name].seconds}s")
    build(folder, *flags)
    return {"abstat": estimates(check(folder, *flags)), "A, then B": one_after_the_other(name)}


def moved(name: str, number: int) -> dict:
    folder = branch(name)
    MOVES[name](folder, random.Random(f"{name}{number}"))
    commit(folder)
    build(folder)
    record = check(folder)
    return {"gate": record["gate"], **estimates(record)}


def a_tenth_more(name: str, number: int) -> dict:
    suite = SUITES[name]
    folder = branch(name)
    for edit in suite.tenth_twice:
        edit.apply(folder)
    commit(folder)
    flags = ("--filter", suite.slowed_rows, "--max-slowdown", "10%", "--no-explain")
    return estimates(check(folder, *flags, "--max-time", "20s"))


def planted(name: str, passes: int, *flags: str) -> tuple[dict, dict]:
    """The record of a check of a loop with so many passes, and its comparison of the slowed row."""
    plant = PLANTS[name]
    folder = branch(name)
    plant.spin(passes).apply(folder)
    commit(folder)
    record = check(folder, *flags)
    (comparison,) = [each for each in times(record) if each["benchmark"] == f"s/{plant.row}"]
    return record, comparison


@functools.cache
def passes_for_a_twentieth(name: str) -> int:
    """From a large plant and a small one, since the processor hides the first few passes.

    They are measured as a check would, since the luck of one layout is as large as the plant.
    """
    plant = PLANTS[name]
    flags = ("--filter", f"/{plant.row}$", "--blocks", "96", "--no-explain")

    def change_with(passes: int) -> float:
        return planted(name, passes, *flags, "--max-slowdown", "100%")[1]["change"]

    large = change_with(plant.many_passes)
    few_passes = round(plant.many_passes * 0.05 / large)
    small = change_with(few_passes)
    return round(few_passes + (0.05 - small) * (plant.many_passes - few_passes) / (large - small))


def a_twentieth_more(name: str, number: int) -> dict:
    plant = PLANTS[name]
    record, comparison = planted(name, passes_for_a_twentieth(name), "--filter", plant.five_rows)
    functions = [
        each["function"]
        for each in record["explanations"]
        if each["benchmark"] == comparison["benchmark"]
    ]
    return {
        "change": comparison["change"],
        "failed": comparison["gate"] == "fail",
        "named": bool(functions) and plant.function in functions[0],
        "others_failed": sum(e["gate"] == "fail" for e in times(record) if e is not comparison),
    }


def by_the_date(number: int) -> dict:
    """A true 50%, in a program whose clock abstat cannot stop."""
    Path("dated.py").write_text(DATED)
    commands = [f"{sys.executable} -S dated.py {work}" for work in (1_000_000, 1_500_000)]
    extract = ("--extract", r"milliseconds=took (\S+)")
    record = harness.abstat("compare", *commands, *extract, "-n", "A", "-n", "B")["record"]
    return {
        "change": record["comparisons"][0]["change"],
        "verdict": record["comparisons"][0]["verdict"],
        "method": record["benchmarks"][0]["method"],
    }


def changes_of(results: list[dict]) -> list[float]:
    return [change for result in results for change in result["changes"]]


def rms(results: list[dict]) -> float:
    return statistics.fmean(change**2 for change in changes_of(results)) ** 0.5


def show_identical(trials: list[dict]) -> None:
    rows = []
    for name, state in itertools.product(SUITES, harness.CONDITIONS):
        own = harness.select(trials, f"identical: {name}", state)
        if not own:
            continue
        row = [name, state]
        for tool in TOOLS:
            results = [trial[tool] for trial in own]
            alarms = sum(result["alarms"] for result in results)
            seconds = statistics.fmean(result["seconds"] for result in results)
            count = len(changes_of(results))
            row.append(f"{rms(results):.2%}; {alarms} of {count}; {seconds:.0f} s")
        ratio = rms([trial["A, then B"] for trial in own]) / rms([trial["abstat"] for trial in own])
        rows.append([*row, f"1/{ratio:.1f}"])
    headers = [f"{tool}: rms; false alarms; time" for tool in TOOLS]
    harness.show(["suite", "machine", *headers, "ratio"], rows)


def show_edits(trials: list[dict]) -> None:
    for name in SUITES:
        if own := harness.select(trials, f"moved: {name}"):
            gates = dict(collections.Counter(trial["gate"] for trial in own))
            longest = max(trial["seconds"] / len(trial["changes"]) for trial in own)
            print(f"{name}, moved: {gates}, rms {rms(own):.2%}, at most {longest:.1f} s a row")
        if own := harness.select(trials, f"10%: {name}"):
            print(f"{name}, 10%:", *(f"{change:+.1%}" for change in changes_of(own)))
        if own := harness.select(trials, f"5%: {name}"):
            keys = ("failed", "named", "others_failed")
            counts = {key: sum(trial[key] for trial in own) for key in keys}
            print(f"{name}, 5%: {counts} of {len(own)};", *(f"{t['change']:+.1%}" for t in own))
    for trial in harness.select(trials, "by the date"):
        print(f"By the date, 50%: {trial['change']:+.1%}, {trial['verdict']}; {trial['method']}")


def main() -> None:
    warnings.filterwarnings("ignore", "to compare the rows of one file")
    settings = harness.options(__doc__, trials=5)
    most = settings.trials

    def run(case: str, trial, count: int, conditions=("quiet",)) -> list[dict]:
        settings.trials = min(count, most)
        return harness.run_trials(settings, "self_timed", {case: trial}, conditions)

    with harness.workloads(settings.work):
        for name, suite in SUITES.items():
            trial = functools.partial(identical, name)
            run(f"identical: {name}", trial, suite.trials, harness.CONDITIONS)
            run(f"10%: {name}", functools.partial(a_tenth_more, name), 1)
        for name in PLANTS:
            run(f"5%: {name}", functools.partial(a_twentieth_more, name), 5)
            run(f"moved: {name}", functools.partial(moved, name), 5)
        trials = run("by the date", by_the_date, 1)
    show_identical(trials)
    show_edits(trials)


if __name__ == "__main__":
    main()
