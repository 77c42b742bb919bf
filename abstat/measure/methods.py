"""Methods, and the scheduler's cross-check of each against the plain program.

A method is a way of measuring that gains precision, and that could change what is measured. Each
names its plain counterpart, and has a fall-back. analysis/cross_check.py has the statistics.
"""

from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from abstat.analysis import cross_check
from abstat.analysis.cross_check import Counterpart, Review
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Benchmark


class Method:
    """One method of one row, or of the rows that share a process."""

    counterpart: Counterpart | None = None  # None if only a failed run can discredit the method
    can_fall_back = True
    objection: str | None = None  # why the method was given up

    def is_due(self, samples: int, plain_samples: int) -> bool:
        """Whether a row that has these samples is owed another plain one."""
        return False

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        """What the row's samples say of the method. `tail` is the chance of a false objection."""
        if self.counterpart is None:
            return Review()
        return cross_check.review(benchmark, self.counterpart, tail)

    def fall_back(self, objection: str) -> None:
        """Measure in the plain way from now on."""
        self.objection = objection


class Objection(NamedTuple):
    """A reason to give a method up."""

    method: Method
    reason: str


class CrossChecks:
    """The plain samples that one row has had for each method, since the row last started."""

    def __init__(self) -> None:
        self._plain_samples: Counter[Method] = Counter()
        self._leaning: set[Method] = set()
        self._unreviewed: set[Method] = set()
        self._last_plain: deque[Method | None] = deque([None], maxlen=2)
        self._next_review = THRESHOLDS.fewest_for_a_median  # in samples, which then double

    @property
    def lean(self) -> bool:
        """Whether more plain samples are wanted, to settle a doubt."""
        return bool(self._leaning)

    def due(self, methods: Sequence[Method], samples: int) -> Method | None:
        """The method whose plain counterpart should be sampled next, if any."""
        for method in methods:
            if method.is_due(samples, self._plain_samples[method]):
                return method
        # Extra plain samples come in pairs between the method's own, since either kind could be the
        # odd one. One at a time, they would lock on to a program that alternates.
        for method in methods:
            if method in self._leaning and set(self._last_plain) != {method}:
                return method
        return None

    def count(self, methods: Sequence[Method], plain: Method | None, samples: int) -> None:
        """Note a sample, which was a plain one for the method `plain`."""
        self._last_plain.append(plain)
        if plain:
            self._plain_samples[plain] += 1
            self._unreviewed.add(plain)
        if samples >= self._next_review:
            self._next_review *= 2
            self._unreviewed.update(methods)

    def unreviewed(self, methods: Sequence[Method]) -> list[Method]:
        """Those of the methods that are due a review."""
        return [method for method in methods if method in self._unreviewed]

    def review(
        self, method: Method, benchmark: Benchmark, tail: float, *, is_last: bool
    ) -> Objection | None:
        """Review a method. Unless this is the last review, a doubt first gets more samples."""
        reason, leans = method.review(benchmark, tail)
        self._unreviewed.discard(method)
        self._leaning.discard(method)
        if leans and not is_last and self._plain_samples[method] < THRESHOLDS.most_plain_samples:
            self._leaning.add(method)
            return None
        return Objection(method, reason) if reason and method.can_fall_back else None
