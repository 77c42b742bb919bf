"""How fast abstat starts and reads, beside C ministat."""

import datetime
import json
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import harness
import numpy as np

ABSTAT = shlex.join(harness.ABSTAT)
ENTRY = harness.HERE.parent / "fixtures/history-v1.jsonl"


def write_columns(lines: int) -> str:
    rng = np.random.default_rng(1)
    for name, mean in (("a", 100), ("b", 101)):
        values = rng.normal(mean, 5, lines).tolist()
        Path(f"{name}{lines}").write_text("".join([f"{value:.6f}\n" for value in values]))
    return f"a{lines} b{lines}"


def write_history(entries: int) -> str:
    entry, rng = json.loads(ENTRY.read_text().splitlines()[0]), np.random.default_rng(1)
    first = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    with open("history.jsonl", "w") as file:
        for hour, ratio in enumerate(rng.normal(1, 0.01, entries).tolist()):
            entry["date"] = (first + datetime.timedelta(hours=hour)).isoformat()
            entry["points"][0]["figures"]["ratio"]["mean"] = round(ratio, 7)
            print(json.dumps(entry, separators=(",", ":")), file=file)
    return "history.jsonl"


def row(what: str, ours: str, peer: str, runs: int) -> list[str]:
    flags = "--runs", str(runs), "--warmup", "0", "--cpu", "none"
    found = harness.abstat("compare", *flags, peer, f"{ABSTAT} {ours}")["record"]["comparisons"]
    wall, rss = (next(c for c in found if c["metric"] == metric) for metric in ("wall", "rss"))
    return [
        what,
        f"{wall['candidate_mean']:.2f} s",
        f"{rss['candidate_mean'] / 1e6:.0f} MB",
        f"{wall['baseline_mean']:.3f} s" if "ministat" in peer else "",
        f"{1 + wall['change']:.2f}" if "ministat" in peer else "",
    ]


if __name__ == "__main__":
    harness.require("ministat")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [row("`--help`", "--help", "true", 8)]
        for lines, runs in ((30, 8), (500_000, 3), (5_000_000, 2)):
            files = write_columns(lines)
            rows.append(
                row(f"two files of {lines:,} lines", f"ministat {files}", f"ministat {files}", runs)
            )
        rows.append(
            row("a history of 100,000 entries", f"history {write_history(100_000)}", "true", 8)
        )
    harness.keep_table("files", ["task", "abstat", "its peak memory", "ministat", "ratio"], rows)
