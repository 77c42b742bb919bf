"""Whether a gain is earned, by a row's cold runs: the same job, and no work moved out of sight."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from abstat.analysis.remembering import lines_of, remembers
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.cold import ColdRun
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Benchmark, Caveat
from abstat.model.report import Comparison
from abstat.stats.estimates import one_sided_bounds
from abstat.units import plural, quantity

MOST_BATCHES = 3
"""Of timed cold runs. Each batch is as large as the fewest samples of a row."""
_HALF = 0.5
_COLD_CODE = 0.2  # share of a first call that is saved, at least, if less code is run
_TRIVIAL_WORK = 50  # lines, within which a call can only look its answer up

Figure = Callable[[ColdRun], float | None]


class _Rise(NamedTuple):
    """One figure of the cold runs, against the most that the figure may rise."""

    baseline: float  # the medians
    candidate: float
    excess: float  # the median logarithm of the candidate's figure over that limit
    is_proven: bool  # beyond the limit

    def in_words(self, unit: str) -> str:
        return f"{quantity(self.candidate, unit)}, up from {quantity(self.baseline, unit)}"


@dataclass
class Gain:
    """A comparison that is proven better, and the cold runs of its two sides."""

    benchmark: Benchmark
    comparison: Comparison
    plan: Plan
    counted: tuple[ColdRun, ColdRun]  # the first pair, whose times hold the cost of counting
    timed: list[tuple[ColdRun, ColdRun]] = field(default_factory=list)

    def is_in_doubt(self) -> bool:
        """Whether more cold runs could show something against the gain."""
        if not self.timed:
            rises = self._rises_in_start_up(THRESHOLDS.suspected_share)
            return bool(self._other_job() or any(rise.excess > 0 for rise in rises.values()))
        rises = self._rises_in_start_up(1.0)
        first_call = self._dearer_first_call() if self._other_job() else None
        return any(
            rise and rise.excess > 0 and not rise.is_proven
            for rise in (*rises.values(), first_call)
        )

    def caveats(self) -> Iterator[Caveat]:
        """What the cold runs have against the gain."""
        if not self.timed:
            return
        row = self.comparison.benchmark
        variant = self.comparison.candidate
        if (job := self._other_job()) and (first_call := self._dearer_first_call()):
            yield caveats.OTHER_JOB.caveat(
                row,
                variant,
                undermines=(EVERY_METRIC,) if first_call.is_proven else (),
                job=job,
                baseline=self.comparison.baseline,
                ours=quantity(first_call.candidate, "s"),
                theirs=quantity(first_call.baseline, "s"),
                advice=" If that is meant, use --accept." if first_call.is_proven else "",
            )
            return
        rises = self._rises_in_start_up(1.0)
        proven = {unit: rise for unit, rise in rises.items() if rise.is_proven}
        if proven:
            costs = "; ".join(self._cost_in_words(rise, unit) for unit, rise in proven.items())
            yield caveats.MOVED_WORK.caveat(row, variant, costs=costs)

    def _cost_in_words(self, rise: _Rise, unit: str) -> str:
        if unit != "s":
            return f"its peak memory is {rise.in_words(unit)}"
        text = f"importing, setting up and the first call take {rise.in_words(unit)}"
        if self.comparison.unit != "s":
            return text
        calls = math.ceil((rise.candidate - rise.baseline) / -self.comparison.difference)
        return f"{text}, which pays after {plural(calls, 'call')}"

    def _rises_in_start_up(self, share: float) -> dict[str, _Rise]:
        """By unit, against this share of what is material. They matter only to --min-speedup."""
        if self.plan.min_speedup is None:
            return {}
        rise = share * THRESHOLDS.large_change
        rises = {
            "s": self._rise(lambda run: run.start_up, rise, share * THRESHOLDS.material_start_up),
            "B": self._rise(lambda run: run.peak, rise, share * THRESHOLDS.material_memory),
        }
        return {unit: each for unit, each in rises.items() if each}

    def _dearer_first_call(self) -> _Rise | None:
        return self._rise(lambda run: run.whole_call, THRESHOLDS.dearer_first_call, 0.0)

    def _rise(self, figure: Figure, share: float, least: float) -> _Rise | None:
        pairs = [(figure(old), figure(new)) for old, new in self.timed or [self.counted]]
        if not all(old and new for old, new in pairs):
            return None
        baselines, candidates = np.array(pairs).T
        limits = baselines + np.maximum(share * baselines, least)
        excesses = np.log(candidates / limits)
        # There is a look after each batch.
        least_excess, _ = one_sided_bounds(excesses, (1 - self.plan.confidence) / MOST_BATCHES)
        return _Rise(median(baselines), median(candidates), median(excesses), least_excess > 0)

    def _other_job(self) -> str | None:
        """What the candidate does in place of the baseline's job, if anything."""
        baseline, candidate = self.counted
        if candidate.unfinished and not baseline.unfinished:
            return f"leaves work undone in what it returns ({candidate.unfinished})"
        if self._does_the_work_once() or self._is_quick_only_later():
            return "answers repeated calls from memory"
        return None

    @property
    def _is_vast(self) -> bool:
        """Whether the gain is as large as a cache's."""
        comparison = self.comparison
        if comparison.unit != "s":
            return False
        misses = self._share_of_first_calls
        hits = (1 - misses) / THRESHOLDS.remembered_gain
        return comparison.candidate_mean <= (misses + hits) * comparison.baseline_mean

    @property
    def _share_of_first_calls(self) -> float:
        """Each run of a harness is a new process, and so may time one miss among its calls."""
        if not self.benchmark.is_self_timed:
            return 0.0
        blocks = self.benchmark.variants[0].measured
        shares = [block.runs / block.calls for block in blocks if block.calls]
        return min(fmean(shares or [0.0]), _HALF)

    def _does_the_work_once(self) -> bool:
        baseline, candidate = self.counted
        usual = baseline.later_work
        first = candidate.first_work
        later = candidate.later_work
        if usual is None or first is None or later is None:
            return False
        if self._is_vast:  # the set-up may have filled the cache
            first = [*candidate.earlier_work, *first]
        return remembers(usual, first, later)

    def _is_quick_only_later(self) -> bool:
        """The sign of a cache where little can be counted, as in compiled code."""
        if not self._is_vast:
            return False
        _, candidate = self.counted
        if candidate.first_work is not None and candidate.later_work is not None:
            later = lines_of(candidate.later_work)
            repeats_its_first_call = bool(later) and later == lines_of(candidate.first_work)
            if later.total() > _TRIVIAL_WORK or repeats_its_first_call:
                return False
        pairs = self.timed or [self.counted]
        # The quickest, since other work can make one short call seem many times as long.
        baseline_first = min(old.first or 0.0 for old, _ in pairs)
        candidate_first = min(new.first or 0.0 for _, new in pairs)
        if not baseline_first or not candidate_first:
            return False
        least_saving = max(_HALF * -self.comparison.difference, _COLD_CODE * baseline_first)
        return not self.timed or baseline_first - candidate_first < least_saving
