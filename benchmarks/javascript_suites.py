"""JavaScript suites under `abstat check`: beside another release, and with a planted 10%.

The library is ox, in TypeScript, with its own vitest suite. It needs npm.
"""

import functools
import statistics
import subprocess
from pathlib import Path

import harness
import real_suites
import self_timed
from projects import commit, git

SECONDS = 200  # for each release. An older one needs so long for its fewest rounds.
SETS_UP = """
import * as Base64 from "../src/core/Base64.js";
const bytes = Uint8Array.from({ length: 4096 }, (_, index) => 31 * index);
const encode = () => Base64.fromBytes(bytes);
"""
SCRIPTS = {
    "vitest": 'import { bench } from "vitest"; bench("encode", () => { encode() });',
    "tinybench": 'import { Bench } from "tinybench"; new Bench().add("encode", encode).run();',
    "mitata": 'import { bench, run } from "mitata"; bench("encode", encode); await run();',
    "benchmarkjs": 'import B from "benchmark"; new B.Suite().add("encode", encode).run();',
}
PACKAGES = ["tinybench@6", "mitata@1", "benchmark@2", "tsx@4"]


def summary(record: dict) -> dict:
    rows = self_timed.times(record)
    return {
        **self_timed.estimates(record),
        "half_widths": [(row["high"] - row["low"]) / 2 for row in rows],
        "passed": sum(row["gate"] == "pass" for row in rows),
    }


def equal_time(other: list[str], number: int) -> dict:
    folder = self_timed.branch("vitest")
    flags = (*self_timed.USE_ALL_THE_TIME, "--max-time", f"{SECONDS}s")
    programs = {"this": harness.ABSTAT, "other": other}
    found = {}
    for release in sorted(programs, reverse=bool(number % 2)):
        self_timed.build(folder, *flags, program=programs[release])
        found[release] = summary(self_timed.check(folder, *flags, program=programs[release]))
    return found


def default_budget(number: int) -> dict:
    folder = self_timed.branch("vitest")
    self_timed.build(folder)
    return {"this": summary(self_timed.check(folder))}


@functools.cache
def with_a_script_for_each_tool() -> Path:
    """A repository whose last commit makes every tenth call do its work twice."""
    folder = Path("four-tools").resolve()
    real_suites.ox(folder)
    install = ["npm", "install", "--package-lock-only", *PACKAGES]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    (folder / "bench").mkdir()
    tables = []
    for key, script in SCRIPTS.items():
        (folder / f"bench/{key}.bench.ts").write_text(SETS_UP + script)
        tables.append(f"[benchmarks.{key}]\n{key} = 'bench/{key}.bench.ts'\n")
    (folder / "abstat.toml").write_text("".join(tables))
    git(folder, "init", "-b", "main")
    commit(folder)
    git(folder, "switch", "--create", "topic")
    for edit in real_suites.VITEST.tenth_twice:
        edit.apply(folder)
    commit(folder)
    return folder


def planted(number: int) -> dict:
    record = self_timed.check(with_a_script_for_each_tool(), measure_identical=False)
    found = {}
    for row in self_timed.times(record):
        explanations = [*record["explanations"], *record["with_callees"]]
        own = [each for each in explanations if each["benchmark"] == row["benchmark"]]
        is_named = any("fromBytes" in each["function"] for each in own)
        (benchmark,) = [each for each in record["benchmarks"] if each["name"] == row["benchmark"]]
        is_blamed = benchmark["touched_by"] == ["src/core/Base64.ts:fromBytes"]
        key = row["benchmark"].partition("/")[0]
        found[key] = {
            "change": row["change"],
            "gate": row["gate"],
            "is_named": is_named,
            "is_blamed": is_blamed,
        }
    return found


def identical_row(trials: list[dict], release: str) -> list[str]:
    results = [trial[release] for trial in trials]
    widths = [width for each in results for width in each["half_widths"]]
    alarms, passed = (sum(each[key] for each in results) for key in ("alarms", "passed"))
    seconds = statistics.median(each["seconds"] for each in results)
    counts = [f"{count} of {len(widths)}" for count in (alarms, passed)]
    return [
        trials[0]["case"],
        release,
        f"{statistics.median(widths):.2%}",
        *counts,
        f"{seconds:.0f} s",
    ]


def planted_row(trials: list[dict], key: str) -> list[str]:
    results = [trial[key] for trial in trials]
    failed = sum(each["gate"] == "fail" for each in results)
    named = sum(each["is_named"] for each in results)
    changes = ", ".join(f"{each['change']:+.1%}" for each in results)
    blamed = sum(each["is_blamed"] for each in results)
    return [key, changes, *(f"{count} of {len(results)}" for count in (failed, blamed, named))]


def main() -> None:
    """Run the trials that the log lacks, and print the tables."""
    settings = harness.options(__doc__, trials=1, against=True)
    cases = {
        "equal time": functools.partial(equal_time, [str(settings.against.absolute())]),
        "default budget": default_budget,
        "planted": planted,
    }
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "javascript_suites", cases, ["quiet"])
    rows = []
    for case, release in (
        ("equal time", "this"),
        ("equal time", "other"),
        ("default budget", "this"),
    ):
        if own := harness.select(trials, case):
            rows.append(identical_row(own, release))
    headers = ["identical sides", "release", "median half-width", "false alarms", "passed", "time"]
    harness.show(headers, rows)
    if own := harness.select(trials, "planted"):
        rows = [planted_row(own, key) for key in SCRIPTS]
        harness.show(
            ["a true +10%", "reads", "failed", "named as changed", "named by the profile"], rows
        )


if __name__ == "__main__":
    main()
