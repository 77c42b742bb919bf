"""How precise abstat kernel is on identical kernels, in turns with another release of abstat."""

import argparse
import contextlib
import functools
import json
import math
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import harness
import kernels

CASES = ("Python, identical", "C, identical")  # of kernels.py
MAX_TIME = "2s"
RELEASES = ("this", "other")
CLAIMS = {"worse": 1, "better": -1, "inconclusive": 0}


def executable(name: str) -> str:
    """A program's full path, which holds in the scratch folder too."""
    path = shutil.which(name)
    if path is None:
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(path)


def options() -> argparse.Namespace:
    """The other release, and the settings that `harness.run_trials` reads."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=executable, required=True, help="the other abstat")
    parser.add_argument("--trials", type=int, default=20, help="for each language")
    parser.add_argument(
        "--results",
        type=lambda name: Path(name).resolve(),
        default=harness.HERE / "results",
        help="the trials' logs; delete precision.jsonl there when either release changes",
    )
    parser.add_argument("--only", default="", help="run only the cases whose names contain this")
    return parser.parse_args()


def estimate(program: list[str], variants: list[str]) -> dict:
    """One release's estimate of the change in time. Each is a subprocess, so both start alike."""
    command = [*program, "kernel", "--max-time", MAX_TIME, "--format", "json", *variants]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    comparisons = json.loads(done.stdout)["comparisons"]
    wall = next(comparison for comparison in comparisons if comparison["metric"] == "wall")
    return {
        "change": wall["change"],
        "half_width": (wall["high"] - wall["low"]) / 2,
        "n": wall["n"],
        "claim": CLAIMS[wall["verdict"]],
    }


def trial(programs: dict[str, list[str]], case: str, number: int) -> dict:
    """Each release's estimate. They alternate in going first."""
    language, baseline_steps, candidate_steps, _ = kernels.CASES[case]
    names = kernels.write_kernels(language, baseline_steps, candidate_steps)
    variants = [f"{name}.{language}:f" for name in names]
    order = list(RELEASES)
    if number % 2 == 1:
        order.reverse()
    return {release: estimate(programs[release], variants) for release in order}


def median_of(trials: list[dict], release: str, figure: str) -> float:
    """The median, over the trials, of one figure in a release's estimates."""
    return statistics.median(found[release][figure] for found in trials)


def summary(trials: list[dict], release: str) -> list[str]:
    """A release's figures. The truth is no change, so the rms of its estimates is its error."""
    squares = [found[release]["change"] ** 2 for found in trials]
    half_width = median_of(trials, release, "half_width")
    return [
        f"{math.sqrt(statistics.fmean(squares)):.3%}",
        f"{half_width:.3%}",
        f"{median_of(trials, release, 'n'):g}",
        harness.claims(trials, release),
        f"{half_width / median_of(trials, 'other', 'half_width'):.2f}",
    ]


def main() -> None:
    """Run the trials that the log lacks, and print the table."""
    settings = options()
    programs = {"this": harness.ABSTAT, "other": [settings.against]}
    cases = {case: functools.partial(trial, programs, case) for case in CASES}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        trials = harness.run_trials(settings, "precision", cases, conditions=["quiet"])
    rows = []
    for case in CASES:
        own = harness.select(trials, case)
        if not own:
            continue
        for release in RELEASES:
            rows.append([case, release, *summary(own, release)])
    figures = ["rms", "median half-width", "median samples", "false alarms", "half-width / other's"]
    harness.show(["kernels", "release", *figures], rows)


if __name__ == "__main__":
    main()
