"""Which way is better for a figure, where its unit or its name leaves no doubt."""

import re

from abstat.units import BYTES, SECONDS, is_cost, is_rate


def vocabulary(text: str) -> frozenset[str]:
    """The set of a text's words."""
    return frozenset(text.split())


TIME_WORDS = vocabulary("time times timing duration elapsed latency wall real runtime walltime")
COSTS = TIME_WORDS | vocabulary(
    "user sys system cpu cputime mem memory rss maxrss heap alloc allocs allocations allocated "
    "cycles instructions branches misses faults switches migrations syscalls errors cost size used"
)
RATES = vocabulary(
    "throughput bandwidth speed qps rps tps fps iops flops mflops gflops tflops mips mbps gbps hz"
)
DOUBTS = vocabulary(
    "score accuracy speedup ratio rate hit hits ipc percent pct % ops operations requests "
    "efficiency utilization utilisation quality precision recall saved free gain"
)


def words_of(name: str) -> list[str]:
    """A name's words in lower case, so that opsPerSec and ops/sec read alike."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).replace("/", " per ")
    return re.findall(r"[^\W_]+|[%#±]", spaced.lower())


def higher_is_better(name: str, unit: str) -> bool | None:
    """None where it is not known."""
    if is_rate(unit):
        return True
    amount = re.split("[/-]", unit)
    if (
        is_cost(unit)
        or unit.endswith("/op")
        or {amount[0], amount[-1]} & {*SECONDS, *BYTES} - {"m"}
    ):
        # In items/ns the time is below the line, and is_rate has seen that.
        return None if amount[-1] in BYTES and "/" in unit and amount[0] not in SECONDS else False
    words = words_of(f"{name} {unit}")
    if RATES.intersection(words):
        return True
    if DOUBTS.intersection(words) or ("per" in words and words[-1] in ("cycle", "watt")):
        return None
    if "per" in words:
        if words[-1] in SECONDS:
            return True
        words = words[: words.index("per")]
    return False if COSTS.intersection(words) or words in ([], ["value"]) else None
