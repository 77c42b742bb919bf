"""How long a life is worth, by how the sides' ratio scatters within lives and between them."""

import math
from collections.abc import Sequence

import numpy as np

from abstat.analysis.thresholds import THRESHOLDS
from abstat.measure.observations import Observation

_LEAST_LUCK = 0.1  # share of the lives' variance that is put down to luck, whatever the estimate


class Scatter:
    """A longer life averages noisy rounds, as of a collector, but never its own process's luck."""

    def __init__(self) -> None:
        self._means: list[float] = []  # of each young life's log ratio
        self._noises: list[float] = []  # the variance of that mean, from its rounds alone
        self._seconds: list[float] = []

    def add(self, life: Sequence[Observation], seconds: float) -> None:
        """Take note of a young life's rounds, which took so long."""
        times: dict[int, list[float]] = {}
        for variant, block in life:
            times.setdefault(variant, []).extend(block.readings["wall"])
        baseline = np.array(times[min(times)])
        candidate = np.array(times[max(times)])
        if len(baseline) == len(candidate) > 1 and min(*baseline, *candidate) > 0:
            ratios = np.log(candidate / baseline)
            self._means.append(ratios.mean())
            self._noises.append(ratios.var(ddof=1) / len(ratios))
            self._seconds.append(seconds)

    def best_length(self, overhead: float) -> float:
        """The seconds of timed work that narrow the interval soonest, or 0 if unknown.

        Until a row has the lives that any verdict waits for, short ones are best.
        """
        if len(self._means) < THRESHOLDS.enough_lives:
            return 0.0
        variance = float(np.var(self._means, ddof=1))
        luck = max(variance - float(np.mean(self._noises)), _LEAST_LUCK * variance)
        noise_in_a_second = float(np.mean(np.multiply(self._noises, self._seconds)))
        return math.sqrt(overhead * noise_in_a_second / luck) if luck else 0.0
