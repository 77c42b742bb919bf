"""The chain's check of itself: an add takes one cycle, so a multiply must take a whole number."""

import platform
from collections.abc import Callable
from typing import NamedTuple

from abstat import _chain

_LATENCIES = range(2, 7)
_TOLERANCE = 0.04
_TURNS = 200
_PAIRS = 40
_ATTEMPTS = 12


class Calibration(NamedTuple):
    """What the chain's check found on this core."""

    latency: int  # of a multiply, in cycles; 0 if the chain cannot be used
    problem: str | None = None


def calibrate(time_chain: Callable[[bool, int], int] = _chain.time_chain) -> Calibration:
    """Time multiplies against adds, to learn how many cycles a multiply takes."""
    if not _chain.SUPPORTED:
        return Calibration(0, f"there is no chain for {platform.machine()}")
    ratio = 0.0
    for _ in range(_ATTEMPTS):
        timings = [(time_chain(False, _TURNS), time_chain(True, _TURNS)) for _ in range(_PAIRS)]
        # Interrupts and a busy sibling only ever add time, so the fastest of each is the truth.
        add, multiply = (min(column) for column in zip(*timings, strict=True))
        ratio = multiply / add if add > 0 else 0.0
        if round(ratio) in _LATENCIES and abs(ratio / round(ratio) - 1) <= _TOLERANCE:
            return Calibration(round(ratio))
    return Calibration(
        0, f"the chain failed its check: a multiply took {ratio:.2f} adds, as under emulation"
    )
