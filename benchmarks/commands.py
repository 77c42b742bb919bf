"""Identical commands through abstat compare and through hyperfine with a t-test."""

import functools

import harness


def trial(make_commands, number: int) -> dict:
    commands = make_commands()
    ours = harness.abstat("compare", "--blocks", "10", "--warmup", "1", *commands)
    # hyperfine gets as many runs as abstat made.
    blocks = ours["record"]["benchmarks"][0]["variants"][0]["blocks"]
    runs = sum(block["runs"] for block in blocks if block.get("aside") != "warmup")
    return {
        "abstat": ours["estimate"],
        "hyperfine": harness.t_test(*harness.hyperfine(commands, runs)),
    }


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=67)
    harness.require("hyperfine")
    cases = {
        name: functools.partial(trial, make) for name, make in harness.identical_commands().items()
    }
    with harness.workloads(settings.work):
        harness.show_identical(harness.run_trials(settings, "commands", cases), cases)
