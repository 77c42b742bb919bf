"""What the same addresses gain, and that they move no estimate. Each trial is made both ways."""

import contextlib
import functools
import math
import statistics
import subprocess
from pathlib import Path
from unittest import mock

import default
import harness
import kernels

from abstat.machine.linux import Linux

WAYS = ("same", "own")
SORT = "./work sort 500"


@contextlib.contextmanager
def addresses(way: str):
    """With addresses of their own, abstat runs as on a system that refuses, and forks nothing."""
    with contextlib.ExitStack() as patches:
        if way == "own":
            patches.enter_context(
                mock.patch.object(Linux, "why_no_shared_addresses", lambda _: "no")
            )
            patches.enter_context(
                mock.patch("abstat.measure.kernels.workers.parent_of", lambda _: None)
            )
        yield


def spread_of_a_sample(record: dict) -> float:
    """The standard deviation of the ratio of the sides, over rounds or lives."""
    totals = [{}, {}]
    for own, variant in zip(totals, record["benchmarks"][0]["variants"], strict=True):
        for block in variant["blocks"]:
            if "aside" not in block:
                sample = block.get("life", block["round"])
                own[sample] = own.get(sample, 0.0) + sum(block["readings"]["wall"])
    baseline, candidate = totals
    return statistics.stdev(math.log(candidate[sample] / baseline[sample]) for sample in baseline)


def trial(arguments: list[str], number: int) -> dict:
    found = {}
    for way in WAYS[::-1] if number % 2 else WAYS:
        with addresses(way):
            result = harness.abstat(*arguments)
        found[way] = {**result["estimate"], "spread": spread_of_a_sample(result["record"])}
    return found


def summary(trials: list[dict], way: str) -> list[str]:
    changes = [each[way]["change"] for each in trials]
    error = statistics.stdev(changes) / math.sqrt(len(changes))
    spread = statistics.median(each[way]["spread"] for each in trials)
    return [f"{spread:.1%}", f"{statistics.fmean(changes):+.2%} ± {2 * error:.2%}"]


def main() -> None:
    """Run the trials that the log lacks, and print the table."""
    settings = harness.options(__doc__, trials=6)
    with harness.workloads(settings.work):
        for name, text in default.SCRIPTS.items():
            Path(name).write_text(text)
        subprocess.run(["go", "build", "main.go"], check=True)
        commands = {name: [command] * 2 for name, command in default.IDENTICAL.items()}
        commands["work sort"] = [SORT, SORT]
        commands["work sort, +3%"] = [SORT, "./work sort 515"]
        runs = {name: ["compare", *pair, "--max-time", "1.5s"] for name, pair in commands.items()}
        functions = [f"{name}.py:f" for name in kernels.write_kernels("py", 1000, 1030)]
        runs["Python kernel, +3%"] = ["kernel", *functions, "--max-time", "3s"]
        cases = {name: functools.partial(trial, arguments) for name, arguments in runs.items()}
        trials = harness.run_trials(settings, "addresses", cases, ["quiet"])
    rows = []
    for case in cases:
        if own := harness.select(trials, case):
            rows.append([case, *summary(own, "same"), *summary(own, "own")])
    figures = ["a sample's spread", "estimate"]
    headers = [f"{way} addresses: {figure}" for way in WAYS for figure in figures]
    harness.show(["workload", *headers], rows)


if __name__ == "__main__":
    main()
