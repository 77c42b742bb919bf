"""How long a life lasts: that of workers, of servers, or of one run of a harness.

Short lives are the samples, since each process has luck of its own. But a change may cost more or
less with age, as when a cache fills or a pool runs out. So short lives are a method, and a long
life is the plain counterpart.
"""

from abstat.analysis.cross_check import LONG_LIVES
from abstat.measure.methods import Method
from abstat.model.pacing import Pacing


def life_length(shortest: float, overhead: float, budget: float | None, pacing: Pacing) -> float:
    """Seconds of timed work in a usual life, for all the variants. `overhead` is for starting."""
    seconds = max(shortest, pacing.life_per_overhead * overhead)
    if budget is None:
        return seconds
    return min(seconds, budget / 2 / pacing.fewest_samples)  # the other half is for starting


def long_life_length(variants: int, budget: float | None, pacing: Pacing) -> float:
    """Seconds of timed work in a first long life, for all the variants."""
    seconds = pacing.long_life * variants
    if budget is None:
        return seconds
    # A fifth of the budget, but no less than one variant's share, and never over a quarter.
    return min(seconds, max(pacing.long_life, budget / 5), budget / 4)


class ShortLives(Method):
    """Measuring in many short lives. The fall-back is to measure in long ones."""

    counterpart = LONG_LIVES

    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing

    def is_due(self, samples: int, plain_samples: int) -> bool:
        """The long life comes early enough that no verdict is reached without it."""
        return not plain_samples and samples >= self._pacing.fewest_samples // 2
