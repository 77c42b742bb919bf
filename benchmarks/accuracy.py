"""Programs whose cost is known in advance, and what abstat's own work adds to a measurement."""

import statistics
import time
from pathlib import Path

import harness

MULTIPLIES = (
    'long f(long x) { __asm__ volatile(".rept 1000; imul %0, %0; .endr" : "+r"(x)); return x; }'
)


def measured(*arguments: str) -> tuple[dict, dict]:
    record = harness.abstat(*arguments)["record"]
    return {c["metric"]: c for c in record["comparisons"]}, record


def change(c: dict) -> str:
    return f"{c['change']:+.1%} ({c['low']:+.1%} to {c['high']:+.1%})"


def timed_blocks(record: dict) -> list[dict]:
    variants = record["benchmarks"][0]["variants"]
    return [b for variant in variants for b in variant["blocks"] if b.get("aside") != "warmup"]


def known_costs():
    found, _ = measured("compare", "./work alu 1000", "./work alu 1100", "--blocks", "30")
    yield "`alu 1000` to `alu 1100`, time", "+10%", change(found["wall"])
    yield "the same, cycles", "+10%", change(found["cycles"])
    found, _ = measured("compare", "./work alu 2000", "./work alu 2000", "--blocks", "8")
    yield (
        "`alu 2000`, cycles",
        "600M and start-up",
        f"{found['cycles']['baseline_mean'] / 1e6:.0f}M",
    )
    found, _ = measured("compare", "./work sleep 200", "./work sleep 400", "--blocks", "30")
    yield "`sleep 200` to `sleep 400`, time", "nearly +100%", change(found["wall"])
    yield "the same, cycles", "about 0", change(found["cycles"])
    yield "its peak memory", "under 5 MB", f"{found['rss']['baseline_mean'] / 1e6:.1f} MB"
    Path("k.c").write_text(MULTIPLIES)
    runs = [measured("kernel", "k.c:f", "k.c:f", "--max-time", "2s")[0] for _ in range(10)]
    cycles = [found["cycles"]["baseline_mean"] for found in runs]
    summary = f"{statistics.median(cycles):,.0f} ({min(cycles):,.0f} to {max(cycles):,.0f})"
    yield "1,000 dependent multiplies, in 10 runs", "3,000 cycles", summary


def overheads():
    ratios = []
    for _ in range(7):
        found, _ = measured("compare", "true", "true", "--blocks", "8")
        theirs = statistics.fmean(harness.hyperfine(["true"], 500)[0])
        ratios.append(found["wall"]["baseline_mean"] / theirs)
    yield "`true`, as a ratio to `hyperfine -N`", "1", f"{statistics.median(ratios):.2f}"
    start = time.monotonic()
    _, record = measured("compare", "./work alu 500", "./work alu 500")
    elapsed, blocks = time.monotonic() - start, timed_blocks(record)
    timed = sum(block["signals"]["span"] for block in blocks)
    probing = sum(block["signals"].get("probing", 0) for block in blocks)
    yield "share of a default run spent timing 50 ms commands", "all", f"{timed / elapsed:.0%}"
    yield "probes, as a share of timed work", "none", f"{probing / timed:.2%}"


def slicing_hazards(trials: int):
    for baseline, candidate in (
        ("alu 500", "sleep 500"),
        ("alu 500", "cache 200"),
        ("cache 300", "cache 270"),
    ):
        arguments = "compare", f"./work {baseline}", f"./work {candidate}", "--max-time", "2s"
        whole, _ = measured(*arguments, "--no-slice")
        outcomes = [measured(*arguments) for _ in range(trials)]
        safe = sum(
            record["benchmarks"][0]["mode"] == "commands"
            or any(caveat["code"] == "slice-cache" for caveat in record["caveats"])
            for _, record in outcomes
        )
        yield (
            f"`{baseline}` to `{candidate}`, with no flags",
            change(whole["wall"]),
            f"whole runs or a caveat in {safe} of {trials}",
        )


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=5)
    harness.require("hyperfine")
    with harness.workloads(settings.work):
        rows = [*known_costs(), *overheads(), *slicing_hazards(settings.trials)]
    harness.keep_table("accuracy", ["what", "ideal, or unsliced", "measured"], rows)
