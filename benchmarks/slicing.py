"""abstat compare --slice beside hyperfine, with equal time for each."""

import functools
import statistics

import harness

ONE_PERCENT = "work sort 500 against 505"


def trial(make_commands, seconds: float, number: int) -> dict:
    commands = make_commands()
    ours = harness.abstat("compare", "--slice", "--max-time", f"{seconds}s", *commands)
    variants = ours["record"]["benchmarks"][0]["variants"]
    blocks = [block for variant in variants for block in variant["blocks"]]
    # abstat overruns its budget when it has to start over, and hyperfine then gets that time too.
    spent = max(seconds, *(block["start"] for block in blocks))
    each = statistics.fmean(time for block in blocks for time in block["readings"]["wall"])
    times = harness.hyperfine(commands, max(2, round(spent / each / 2)))
    return {"abstat": ours["estimate"], "hyperfine": harness.t_test(*times)}


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=40)
    harness.require("hyperfine")
    identical = {
        name: functools.partial(trial, make, 1.5)
        for name, make in harness.identical_commands().items()
    }
    planted = functools.partial(trial, lambda: ["./work sort 500", "./work sort 505"], 3)
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "slicing", {**identical, ONE_PERCENT: planted})
    harness.show_identical(trials, identical)
    harness.show(
        ["a true +1%, in 3 s", "machine", "found", "wrong sign", "mean estimate"],
        [
            [
                tool,
                state,
                harness.claims(own, tool, [1]),
                harness.claims(own, tool, [-1]),
                f"{statistics.fmean(t[tool]['change'] for t in own):+.2%}",
            ]
            for state in harness.CONDITIONS
            for tool in ("abstat", "hyperfine")
            if (own := harness.select(trials, ONE_PERCENT, state))
        ],
    )
