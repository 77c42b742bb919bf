"""A 2% gate on programs that are not steady, and whose true direction is known."""

import collections
import functools
import statistics
import subprocess

import harness

WORKLOADS = harness.HERE / "workloads"
AGEING, PAUSES = WORKLOADS / "ageing.py", WORKLOADS / "pauses.c"
SLOWER = {
    "a kernel that flushes": ("kernel", f"{AGEING}:direct", f"{AGEING}:queued"),
    "a kernel that feeds the collector": ("kernel", f"{AGEING}:untracked", f"{AGEING}:tracked"),
    "a kernel that pauses": ("kernel", f"{PAUSES}:steady", f"{PAUSES}:pausing"),
    "threads in a fifth of runs": (
        *("compare", "./moody 100", "./moody 100 0.2 100 30 threaded", "--cpu", "1"),
    ),
    "5× slower in 2% of runs": ("compare", "./moody 200", "./moody 200 0.02 800"),
    "sleeps in half its runs, sliced": (
        "compare",
        "./moody 200",
        "./moody 170 0.5 0 100",
        "--slice",
    ),
    "a stage that dies": ("compare", "./moody 200 | sort", "./moody | sort"),
    "exits with 1": ("compare", "./moody 200", "false", "--ok-exit", "0,1"),
}
FASTER = {
    "25% less work": ("compare", "./moody 200", "./moody 150"),
    "25% less work, in a pipeline": ("compare", "./moody 200 | cat", "./moody 150 | cat"),
    "less work in 8 MiB, sliced": ("compare", "./work cache 300", "./work cache 100", "--slice"),
    "near the floor": ("compare", "./moody 4", "./moody 0"),
    "a kernel with half the work": ("kernel", "sum(range(200))", "sum(range(100))"),
}


def trial(arguments: tuple[str, ...], number: int) -> dict:
    found = harness.abstat(*arguments, "--max-slowdown", "2%")
    return {"gate": found["record"]["gate"], **found["estimate"]}


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=3)
    cases = {name: functools.partial(trial, given) for name, given in (SLOWER | FASTER).items()}
    with harness.workloads(settings.work):
        subprocess.run(["cc", "-O2", "-pthread", "-o", "moody", WORKLOADS / "moody.c"], check=True)
        trials = harness.run_trials(settings, "unsteady", cases)
    rows = []
    for case in cases:
        rows.append([case, "no pass" if case in SLOWER else "pass"])
        for state in harness.CONDITIONS:
            own = harness.select(trials, case, state)
            gates = collections.Counter(t["gate"] for t in own)
            change = statistics.median([t["change"] for t in own] or [float("nan")])
            rows[-1].append(f"{change:+.0%}; " + ", ".join(f"{n} {g}" for g, n in gates.items()))
    harness.show(["the candidate", "right", *harness.CONDITIONS], rows)
