"""How much work a run of a harness's row needs, from untimed runs of several lengths.

Short runs give many samples. But a row may begin with a cost that its author's long runs make
negligible, such as filling a cache, and a short run would measure only that.
"""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from abstat.analysis.cross_check import Review
from abstat.analysis.samples import median_reading
from abstat.measure.lives import ShortLives, life_length
from abstat.model.pacing import Pacing
from abstat.model.plan import DEFAULT_MARGIN
from abstat.model.record import Benchmark
from abstat.tools.harness import Work

LEAST_ITERATIONS = 2  # Go sets up once more for any count above 1
LEAST_WORK = Work(seconds=0.001, iterations=LEAST_ITERATIONS)
_LEAST_GROWTH = 2
_MOST_GROWTH = 100  # as Go's own, since a few iterations predict little
_MOST_ITERATIONS = 10**9  # Go's and Google Benchmark's, which a loop that does nothing reaches
_QUICKEST_SHARE = 0.75  # of the shortest life, which the quickest variant's run must last
_FAR_SHORTER = 10  # times. Between trials that are more alike, drift can cancel all the difference.
# Times a run's start-up, within which a longer run may be chance: mostly, and at worst.
_USUAL_JITTER = 1.25
_WORST_JITTER = 2.5


class TrialRun(NamedTuple):
    """One untimed run, in seconds, without the time for which other work had its core."""

    iteration: float  # as the harness reported it; 0 if it reported nothing
    elapsed: float


TryRun = Callable[[Work], TrialRun]


class Costs(NamedTuple):
    """What the runs of a row cost, in seconds."""

    start_up: float = 0.0  # of a process, before and after its iterations
    iteration: float = 0.0  # of all the process's rows; 0 if the harness takes no count
    least_work: float = 0.0  # for what the first iterations cost to be negligible

    def work_for(self, seconds: float, rows: int = 1) -> Work:
        """So many seconds of timed work for each row of a process, in iterations if that can be."""
        if self.iteration <= 0:
            return Work(seconds)
        iterations = round(rows * seconds / self.iteration)
        return Work(seconds, min(max(1, iterations), _MOST_ITERATIONS))

    def usual_seconds(self, variants: int, budget: float | None, pacing: Pacing) -> float:
        """The timed work of a usual run, which is a life of one process for each variant."""
        several_iterations = variants * pacing.several_iterations * self.iteration
        life = life_length(several_iterations, variants * self.start_up, budget, pacing)
        return max(life / variants, self.least_work)


class ShortRuns(ShortLives):
    """Short runs of a harness. The long run also shows a cold start that outlasts the trial."""

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        for variant in benchmark.variants:
            long = [
                each for old in variant.with_role("old") for each in old.readings.get("wall", ())
            ]
            if long and median_reading(variant, "wall") > self._pacing.cold_ratio * median(long):
                return Review(f"{variant.name} is far slower at the start of a run")
        return super().review(benchmark, tail)


def for_all_variants(costs: Sequence[Costs], pacing: Pacing) -> Costs:
    """Costs that allow for every variant, though all make the same number of iterations.

    A far quicker variant would have a run of a millisecond or two, and that is mostly cold.
    """
    greatest = Costs(*map(max, zip(*costs, strict=True)))
    quickest = min(each.iteration for each in costs)
    if quickest <= 0:
        return greatest
    for_the_quickest = _QUICKEST_SHARE * pacing.shortest_life * greatest.iteration / quickest
    bearable = pacing.long_life / pacing.long_life_worth
    return greatest._replace(least_work=max(greatest.least_work, min(for_the_quickest, bearable)))


def costs_by_iterations(run: TryRun, longest: float, pacing: Pacing) -> Costs:
    """Raise a row's iterations until a run takes about `longest` seconds."""
    first_count = LEAST_ITERATIONS
    first = run(LEAST_WORK)
    if not 0 < first.iteration < pacing.long_life:
        return Costs(iteration=first.iteration)
    trials = {first_count: first}
    count = first_count
    spent = first.elapsed
    while count < _MOST_ITERATIONS:
        growth = min(max(longest / spent, _LEAST_GROWTH), _MOST_GROWTH)
        count = min(round(count * growth), _MOST_ITERATIONS)
        trial = run(Work(longest, count))
        if trial.iteration <= 0:
            return Costs()
        trials[count] = trial
        # A row that stops its timer takes longer than it reports.
        timed = count * trial.iteration - first_count * first.iteration
        if max(timed, _beyond_start_up(trial, first, _WORST_JITTER)) >= longest / _LEAST_GROWTH:
            break
        spent = max(timed, _beyond_start_up(trial, first, _USUAL_JITTER), longest / _MOST_GROWTH)
    steady = _steady_iteration(trials)
    with_untimed_parts = _beyond_start_up(trials[count], first, _WORST_JITTER) / count
    least_work = _cold_cost(run, trials, steady, pacing) / DEFAULT_MARGIN
    return Costs(
        start_up=max(0.0, first.elapsed - first_count * first.iteration),
        iteration=max(steady, with_untimed_parts / pacing.most_untimed_per_timed),
        least_work=min(least_work, pacing.long_life),
    )


def _beyond_start_up(trial: TrialRun, least: TrialRun, jitter: float) -> float:
    return max(0.0, trial.elapsed - jitter * least.elapsed)


def _steady_iteration(trials: dict[int, TrialRun]) -> float:
    """The cost of each iteration that the longest trial added to a far shorter one."""
    most = max(trials)
    mean = trials[most].iteration
    far_fewer = [count for count in trials if _FAR_SHORTER * count <= most]
    if not far_fewer:
        return mean
    fewer = max(far_fewer)
    added = (most * mean - fewer * trials[fewer].iteration) / (most - fewer)
    return added if 0 < added < mean else mean


def _cold_cost(run: TryRun, trials: dict[int, TrialRun], steady: float, pacing: Pacing) -> float:
    """Seconds that the first iterations cost beyond the steady rate, if that is not noise."""
    too_small = DEFAULT_MARGIN * pacing.shortest_life
    for count, trial in reversed(trials.items()):
        iteration = trial.iteration
        if iteration > pacing.cold_ratio * steady and count * iteration > too_small:
            iteration = min(iteration, run(Work(LEAST_WORK.seconds, count)).iteration)
            if iteration > pacing.cold_ratio * steady:
                return count * (iteration - steady)
    return 0.0


def costs_by_time(run: TryRun, longest: float, pacing: Pacing) -> Costs:
    """Compare a row's short runs with one that takes about `longest` seconds."""
    least = run(Work(LEAST_WORK.seconds))
    short_work = Work(pacing.shortest_life)
    costs = Costs(start_up=least.elapsed)
    if longest < _LEAST_GROWTH * short_work.seconds:
        return costs
    short = run(short_work)
    growth = longest / max(short_work.seconds, _beyond_start_up(short, least, _USUAL_JITTER))
    if growth < _LEAST_GROWTH:
        return costs
    steady = run(Work(growth * short_work.seconds)).iteration
    cold = pacing.cold_ratio * steady
    if short.iteration > cold > 0 and run(short_work).iteration > cold:
        return costs._replace(least_work=pacing.long_life)
    return costs
