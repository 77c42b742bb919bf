"""abstat check on real commits, with a 2% margin and a load that comes and goes."""

import collections
import functools
import random
import statistics
import subprocess
import time
from pathlib import Path

import harness

SUITE = """
build = "cc -O2 -falign-functions=64 -o prog prog.c"
max-slowdown = "2%"
[benchmarks.sort]
run = "./prog sort $UNITS"
"""
UNITS = 200
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]


def git(*arguments: str) -> None:
    subprocess.run([*GIT, *arguments], cwd="project", check=True, capture_output=True)


def commit(source: str) -> None:
    Path("project/prog.c").write_text(source)
    git("add", "-A")
    git("commit", "--allow-empty", "-m", "change")


def unused_code(source: str, number: int) -> str:
    rng = random.Random(number)
    steps = "".join(
        f"x = x * {rng.randrange(3, 999)} ^ x >> 3;" for _ in range(rng.randint(1, 200))
    )
    return f"long unused(long x) {{ {steps} return x; }}\n{source}"


def five_percent_more(source: str, number: int) -> str:
    return unused_code(source, number).replace("atol(argv[2])", "atol(argv[2]) * 21 / 20")


def trial(change, source: str, number: int) -> dict:
    git("switch", "--force-create", "topic", "main")
    commit(change(source, number))
    start = time.monotonic()
    done = subprocess.run([*harness.ABSTAT, "check"], cwd="project", capture_output=True)
    return {"exit": done.returncode, "seconds": time.monotonic() - start}


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=50)
    source = settings.work.read_text()
    cases = {
        "adds unused code": functools.partial(trial, unused_code, source),
        "does 5% more work": functools.partial(trial, five_percent_more, source),
    }
    with harness.workloads(settings.work):
        Path("project").mkdir()
        Path("project/abstat.toml").write_text(SUITE.replace("$UNITS", str(UNITS)))
        git("init", "-b", "main")
        commit(source)
        trials = harness.run_trials(settings, "gate", cases, ["loaded"])
    rows = []
    for case in cases:
        own = harness.select(trials, case)
        exits = collections.Counter(t["exit"] for t in own)
        seconds = [t["seconds"] for t in own]
        rows.append([case, *(exits[code] for code in (0, 1, 3, 2))])
        rows[-1] += [f"{statistics.median(seconds):.1f} s", f"{max(seconds):.1f} s"]
    harness.show(["the commit", "pass", "fail", "undecided", "error", "median", "longest"], rows)
