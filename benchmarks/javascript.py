"""abstat kernel on JavaScript with no flags, beside timing all of A and then all of B in node."""

import functools
import json
import statistics
import subprocess
from pathlib import Path

import harness

# Each record has a name of one length, and each multiply waits for the last, so the time is in
# proportion to the count. Both sides build the same array, so that their heaps are alike.
KERNEL = """
const records = Array.from({ length: 2100 }, (_, id) => ({ id, name: `user${1000 + id}` }));

exports.f = function () {
  let hash = 0x811c9dc5 | 0; // FNV-1a
  for (let index = 0; index < COUNT; index++) {
    const { id, name } = records[index];
    hash = Math.imul(hash ^ id, 0x01000193);
    for (let at = 0; at < name.length; at++) {
      hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
    }
  }
  return hash;
};
"""
# It prints, for each function, the milliseconds that each batch took.
PEER = """
const WARM_UP_MS = 500;
const TIMED_MS = 2000;
const CALLS_IN_A_BATCH = 500;

function batches(f, milliseconds) {
  const times = [];
  const end = performance.now() + milliseconds;
  while (performance.now() < end) {
    const start = performance.now();
    for (let call = 0; call < CALLS_IN_A_BATCH; call++) globalThis.result = f();
    times.push(performance.now() - start);
  }
  return times;
}

function measure(file) {
  const { f } = require(file);
  batches(f, WARM_UP_MS);
  return batches(f, TIMED_MS);
}

console.log(JSON.stringify([measure("./a.js"), measure("./b.js")]));
"""
BASELINE_RECORDS = 2000
SLOWER_RECORDS = 2100
PEER_NAME = "A, then B"
PEER_EVERY = 2


def all_of_a_then_all_of_b() -> dict:
    """What a plain timing script and a t-test say of a.js and b.js."""
    Path("peer.js").write_text(PEER)
    done = subprocess.run(["node", "peer.js"], check=True, stdout=subprocess.PIPE)
    return harness.t_test(*json.loads(done.stdout))


def trial(candidate_records: int, number: int) -> dict:
    """Each tool's estimate, for a candidate that hashes this many records."""
    Path("a.js").write_text(KERNEL.replace("COUNT", str(BASELINE_RECORDS)))
    Path("b.js").write_text(KERNEL.replace("COUNT", str(candidate_records)))
    found = {"abstat": harness.abstat("kernel", "a.js:f", "b.js:f")["estimate"]}
    if number % PEER_EVERY == 0:
        found[PEER_NAME] = all_of_a_then_all_of_b()
    return found


def summary(trials: list[dict], tool: str) -> list[str]:
    """A tool's mean, its spread, and how often it said slower and faster."""
    changes = [found[tool]["change"] for found in trials if tool in found]
    spread = ""
    if len(changes) > 1:
        spread = f"{harness.spread(trials, tool):.2%}"
    return [
        f"{statistics.fmean(changes):+.2%}",
        spread,
        harness.claims(trials, tool, [1]),
        harness.claims(trials, tool, [-1]),
    ]


def main() -> None:
    """Run the trials that the log lacks, and print the table. The true 5% gets half as many."""
    settings = harness.options(__doc__, trials=20)
    harness.require("node")
    identical = {"identical": functools.partial(trial, BASELINE_RECORDS)}
    slower = {"+5%": functools.partial(trial, SLOWER_RECORDS)}
    with harness.workloads(settings.work):
        harness.run_trials(settings, "javascript", identical, conditions=["quiet"])
        settings.trials = max(1, settings.trials // 2)
        trials = harness.run_trials(settings, "javascript", slower, conditions=["quiet"])
    rows = []
    for case in (*slower, *identical):
        own = harness.select(trials, case)
        if not own:
            continue
        for tool in ("abstat", PEER_NAME):
            rows.append([case, tool, *summary(own, tool)])
    harness.show(["kernels", "tool", "mean", "spread", "said slower", "said faster"], rows)


if __name__ == "__main__":
    main()
