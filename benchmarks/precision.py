"""How precise abstat is on identical sides, in turns with another release of abstat.

It needs Go, for its `regexp` package.
"""

import functools
import json
import math
import statistics
import subprocess
import sys

import harness
import kernels
import self_timed

RELEASES = ("this", "other")
COMMANDS = {"gzip": "gzip -c text", "Python": f"{sys.executable} -S script.py"}
KERNELS = {"Python": "Python, identical", "C": "C, identical"}  # the cases of kernels.py
SUITE = "Go"
TRIALS_FOR_EACH_OF_A_SUITE = 7  # since a suite has twenty rows
CLAIMS = {"worse": 1, "better": -1, "inconclusive": 0}


def record_of(program: list[str], *arguments: str) -> dict:
    """Each release is a subprocess, so that both start alike."""
    command = [*program, *arguments, "--max-time", "2s", "--format", "json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def of_a_command(command: str, program: list[str]) -> dict:
    return record_of(program, "compare", command, command)


def of_a_kernel(case: str, program: list[str]) -> dict:
    language, baseline_steps, candidate_steps, _ = kernels.CASES[case]
    names = kernels.write_kernels(language, baseline_steps, candidate_steps)
    return record_of(program, "kernel", *(f"{name}.{language}:f" for name in names))


def of_a_suite(program: list[str]) -> dict:
    flags = (*self_timed.USE_ALL_THE_TIME, "--max-time", "60s")
    return self_timed.check(self_timed.branch(SUITE), *flags, program=program)


def estimates(record: dict) -> list[dict]:
    """Each row's estimate of the change in time."""
    return [
        {
            "change": wall["change"],
            "half_width": (wall["high"] - wall["low"]) / 2,
            "n": wall["n"],
            "claim": CLAIMS[wall["verdict"]],
        }
        for wall in self_timed.times(record)
    ]


def trial(programs: dict[str, list[str]], measure, number: int) -> dict:
    """Each release's estimates. The releases alternate in going first."""
    order = RELEASES[::-1] if number % 2 else RELEASES
    return {release: estimates(measure(programs[release])) for release in order}


def summary(trials: list[dict], release: str) -> list[str]:
    """A release's figures. The truth is no change, so the rms of its estimates is its error."""
    rows = [row for found in trials for row in found[release]]
    return [
        f"{math.sqrt(statistics.fmean(row['change'] ** 2 for row in rows)):.2%}",
        f"{statistics.median(row['half_width'] for row in rows):.2%}",
        f"{statistics.median(row['n'] for row in rows):g}",
        f"{sum(row['claim'] != 0 for row in rows)} of {len(rows)}",
    ]


def main() -> None:
    """Run the trials that the log lacks, and print the table."""
    settings = harness.options(__doc__, trials=28, against=True)
    programs = {"this": harness.ABSTAT, "other": [str(settings.against.absolute())]}
    cases = {}
    for name, command in COMMANDS.items():
        cases[f"{name} command"] = functools.partial(of_a_command, command)
    for name, case in KERNELS.items():
        cases[f"{name} kernel"] = functools.partial(of_a_kernel, case)
    quick = {case: functools.partial(trial, programs, measure) for case, measure in cases.items()}
    slow = {f"{SUITE} suite": functools.partial(trial, programs, of_a_suite)}
    with harness.workloads(settings.work):
        harness.run_trials(settings, "precision", quick, conditions=["quiet"])
        settings.trials //= TRIALS_FOR_EACH_OF_A_SUITE
        trials = harness.run_trials(settings, "precision", slow, conditions=["quiet"])
    rows = []
    for case in quick | slow:
        if own := harness.select(trials, case):
            rows += [[case, release, *summary(own, release)] for release in RELEASES]
    figures = ["rms", "median half-width", "median samples", "false alarms"]
    harness.show(["identical sides", "release", *figures], rows)


if __name__ == "__main__":
    main()
