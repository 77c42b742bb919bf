"""Whether a harness's row shows the same change in long runs as in abstat's short ones.

A candidate may be slow only until a cache has filled, or only once a pool has run out. The
harness's own long runs would show that. Runs that take turns show it too, whatever the drift.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from abstat.analysis.samples import mean_of, wall_time
from abstat.measure.executor import Observation
from abstat.model.pacing import Pacing
from abstat.stats.estimates import robust_deviation

# The logarithm of a candidate's time over the baseline's in one round, by benchmark and candidate.
Changes = Mapping[tuple[str, int], float]


def changes_in(observations: Sequence[Observation]) -> Changes:
    """The change in each benchmark that both sides timed in this round."""
    times = {}
    for variant, block, benchmark in observations:
        seconds = mean_of(wall_time, block) or 0.0
        if seconds > 0:
            times[benchmark, variant] = seconds
    changes = {}
    for (benchmark, variant), seconds in times.items():
        if variant and (benchmark, 0) in times:
            changes[benchmark, variant] = math.log(seconds / times[benchmark, 0])
    return changes


def long_runs_differ(
    short_rounds: Sequence[Changes], run_long_round: Callable[[], Changes], pacing: Pacing
) -> bool:
    """Whether several long rounds in a row all lie well to one side of the short ones."""
    lasting = _departures(short_rounds, run_long_round(), pacing)
    for _ in range(pacing.long_rounds - 1):
        if not lasting:
            break
        lasting &= _departures(short_rounds, run_long_round(), pacing)
    return bool(lasting)


def _departures(
    short_rounds: Sequence[Changes], long_round: Changes, pacing: Pacing
) -> set[tuple[tuple[str, int], bool]]:
    """Each change that is far from the short rounds', and whether it is above them."""
    departures = set()
    for key, change in long_round.items():
        short = [changes[key] for changes in short_rounds if key in changes]
        if not short:
            continue
        usual = float(np.median(short))
        deviation = robust_deviation(np.array(short) - usual)
        allowed = max(pacing.least_long_departure, pacing.long_departure * deviation)
        if abs(change - usual) > allowed:
            departures.add((key, change > usual))
    return departures
