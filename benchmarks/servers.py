"""A 2% gate on a Go, a node and a Python server, beside two plain runs of wrk.

It needs Go, node, ab and wrk. All traffic is on loopback.
"""

import contextlib
import functools
import json
import re
import shlex
import statistics
import subprocess
import sys
import time

import harness

from abstat.machine.ports import accepts, free_ports

WORKLOADS = harness.HERE / "workloads"
# The command, and the steps of work that make its handler about a third of a request's cost.
SERVERS = {
    "Go": ("./server", 20_000),
    "node": (f"node {WORKLOADS}/server.js", 20_000),
    "Python": (f"{sys.executable} {WORKLOADS}/server.py", 2000),
}
LOAD = "ab -k -n 500 http://127.0.0.1:{port}/"
MORE_CPU = 0.05
CALIBRATING_STEPS = 2  # times the usual
PLAIN_RUN = "5s"


def serve(name: str, steps: int, sleep: int = 0) -> str:
    return f"{SERVERS[name][0]} {{port}} {steps} {sleep}"


def compare(baseline: str, candidate: str, *flags: str) -> dict:
    began = time.monotonic()
    servers = ("--serve", baseline, "--serve", candidate)
    command = [*harness.ABSTAT, "compare", *servers, LOAD, *flags, "--format", "json"]
    record = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    by_metric = {comparison["metric"]: comparison for comparison in record["comparisons"]}
    return {**record, **by_metric, "seconds": time.monotonic() - began}


@functools.cache
def steps_for_more_cpu(name: str) -> int:
    """A large difference is measured well, and the handler's cost is in proportion to its steps."""
    steps = SERVERS[name][1]
    record = compare(serve(name, steps), serve(name, CALIBRATING_STEPS * steps))
    change_per_step = record["server_cpu"]["change"] / ((CALIBRATING_STEPS - 1) * steps)
    return steps + round(MORE_CPU / change_per_step)


def plain_wrk(command: str) -> float:
    """The requests a second that wrk gets from a fresh server, after a second of warming."""
    (port,) = free_ports(1)
    with contextlib.ExitStack() as stack:
        words = shlex.split(command.format(port=port))
        server = stack.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        while not accepts(port) and server.poll() is None:
            time.sleep(0.01)
        for length in ("1s", PLAIN_RUN):
            load = ["wrk", "-d", length, f"http://127.0.0.1:{port}/"]
            printed = subprocess.run(load, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"Requests/sec: +([\d.]+)", printed)[1])


def trial(name: str, kind: str, number: int) -> dict:
    steps = SERVERS[name][1]
    baseline = serve(name, steps)
    candidate = baseline
    if kind == "+5%":
        candidate = serve(name, steps_for_more_cpu(name))
    elif kind == "sleeps":
        candidate = serve(name, steps, sleep=2)
    record = compare(baseline, candidate, "--max-slowdown", "2%")
    found = {
        "gate": record["gate"],
        "seconds": record["seconds"],
        "candidate": candidate.split()[-2],
        "caveats": [caveat["code"] for caveat in record["caveats"]],
    }
    for metric in ("server_cpu", "latency", "server_rss"):
        found[metric] = {key: record[metric][key] for key in ("change", "low", "high", "gate")}
    if kind == "identical":
        # Memory is judged from the same lives.
        with open("record.json", "w") as saved:
            json.dump(record, saved)
        judge = [*harness.ABSTAT, "report", "record.json", "--metric", "rss"]
        found["memory_fails"] = subprocess.run(judge, capture_output=True).returncode == 1
    if kind != "sleeps" and number < WRK_TRIALS:
        found["wrk"] = plain_wrk(baseline) / plain_wrk(candidate) - 1
    return found


def show(trials: list[dict]) -> None:
    rows = []
    for case, state in dict.fromkeys((each["case"], each["condition"]) for each in trials):
        own = harness.select(trials, case, state)
        gates = [each["gate"] for each in own]
        outcome = ", ".join(f"{gates.count(word)} {word}" for word in sorted(set(gates)))
        if any(each.get("memory_fails") for each in own):
            outcome += "; memory fails"
        changes = [each["server_cpu"]["change"] for each in own]
        seconds = [each["seconds"] for each in own]
        rows.append([case, state, outcome, f"{min(changes):+.1%} to {max(changes):+.1%}"])
        rows[-1].append(f"{statistics.median(seconds):.0f} s (at most {max(seconds):.0f})")
        rows[-1].append(", ".join(f"{each['wrk']:+.0%}" for each in own if "wrk" in each))
    harness.show(["case", "machine", "outcome", "server CPU", "time", "wrk"], rows)


WRK_TRIALS = 2
# the candidate, its machine, its trials
PLAN = [
    ("+5%", "quiet", 5),
    ("identical", "quiet", 5),
    ("+5%", "loaded", 5),
    ("sleeps", "quiet", 1),
]

if __name__ == "__main__":
    settings = harness.options(__doc__, trials=5)
    most = settings.trials
    with harness.workloads(settings.work):
        subprocess.run(["go", "build", "-o", "server", WORKLOADS / "server.go"], check=True)
        for kind, state, count in PLAN:
            settings.trials = min(count, most)
            cases = {f"{name}, {kind}": functools.partial(trial, name, kind) for name in SERVERS}
            trials = harness.run_trials(settings, "servers", cases, [state])
    show(trials)
