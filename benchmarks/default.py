"""abstat compare with no flags, beside hyperfine with equal time."""

import functools
import statistics
import subprocess
import sys
from pathlib import Path

import harness

ONE_PERCENT = "work sort 500 against 505"
PEER_EVERY = 3
SCRIPTS = {
    "script.lua": "local t = {} for i = 1, 900000 do t[i % 1000] = (t[i % 1000] or 0) + i end",
    "script.js": "let t = 0; for (let i = 0; i < 3e4; i++) t += String(i).length;",
    "main.go": """package main
import "sort"
func main() {
    xs := make([]int, 200000)
    for i := range xs { xs[i] = i * 7919 % 200003 }
    sort.Ints(xs)
}""",
}
IDENTICAL = {
    "gzip": "gzip -c text",
    "Python": f"{sys.executable} -S script.py",
    "Lua": "lua5.4 script.lua",
    "Go": "./main",
    "node": "node script.js",
}


def trial(commands: list[str], seconds: float, number: int) -> dict:
    ours = harness.abstat("compare", "--max-time", f"{seconds}s", *commands)
    (benchmark,) = ours["record"]["benchmarks"]
    found = {"abstat": {**ours["estimate"], "mode": benchmark["mode"]}}
    if benchmark["mode"] != "sliced":
        found["abstat"]["why"] = benchmark["method"].partition("since ")[2][-70:]
    if number % PEER_EVERY == 0:
        blocks = [block for variant in benchmark["variants"] for block in variant["blocks"]]
        # abstat may overrun its budget, and hyperfine then gets that time too.
        spent = max(seconds, *(block["start"] for block in blocks))
        each = statistics.fmean(
            (block["signals"]["span"] + block["signals"].get("excluded", 0)) / block["runs"]
            for block in blocks
        )
        times = harness.hyperfine(commands, max(2, round(spent / each / 2)))
        found["hyperfine"] = harness.t_test(*times)
    return found


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=60)
    for program in ("hyperfine", "lua5.4", "go", "node"):
        harness.require(program)
    identical = {
        name: functools.partial(trial, [command] * 2, 1.5) for name, command in IDENTICAL.items()
    }
    planted = {ONE_PERCENT: functools.partial(trial, ["./work sort 500", "./work sort 505"], 3)}
    with harness.workloads(settings.work):
        for name, text in SCRIPTS.items():
            Path(name).write_text(text)
        subprocess.run(["go", "build", "main.go"], check=True)
        harness.run_trials(settings, "default", identical)
        settings.trials = settings.trials * 2 // 3
        trials = harness.run_trials(settings, "default", planted)
    harness.show_identical(trials, identical)
    harness.show(
        ["a true +1%, in 3 s", "machine", "found", "wrong sign", "mean estimate"],
        [
            [
                tool,
                state,
                harness.claims(own, tool, [1]),
                harness.claims(own, tool, [-1]),
                f"{statistics.fmean(t[tool]['change'] for t in own if tool in t):+.2%}",
            ]
            for state in harness.CONDITIONS
            for tool in ("abstat", "hyperfine")
            if (own := harness.select(trials, ONE_PERCENT, state))
        ],
    )
