"""The scheduler's account of a row: its samples so far, and its share of the time."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from abstat.analysis.margins import chosen_metrics
from abstat.analysis.samples import Measure, mean_of, metrics_of
from abstat.measure.executor import Budget, Description, Executor, Observation, ReadyRow
from abstat.measure.layouts import LayoutCycle
from abstat.measure.progress import Estimate
from abstat.model.metrics import title
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.record import Role
from abstat.stats.student import FIRST_LOOK, LOOK_GROWTH

_OF_A_METHOD: tuple[Role, ...] = ("measured", "old", "plain")  # blocks that go when it is given up


class Row:
    """One benchmark, and the only thing that is given time. No sample is dropped for its value."""

    def __init__(
        self,
        ready: ReadyRow,
        executor: Executor,
        layouts: LayoutCycle | None,
        share: float,
        plan: Plan,
        pacing: Pacing,
        *,
        is_identical: bool = False,
    ) -> None:
        self.name = ready.name
        self.executor = executor
        self.share = share  # seconds of the budget, which no other row can take from it
        self.used = 0.0  # seconds: its samples, its warm-up and its part of the analysis
        self.sampling_time = 0.0  # the part of `used` that went to the present method's samples
        self.rounds = 0  # that count
        self.samples = 0  # that count
        self.has_result = False
        self.is_empty = False  # a filter has left nothing of it
        self.fewest_samples = pacing.fewest_samples
        if ready.is_one_sided:
            self.fewest_samples = pacing.one_sided_samples
        elif is_identical:
            self.fewest_samples = pacing.identical_samples
        self.is_identical = is_identical
        self.has_failed = ready.failure is not None
        self.size = ready.size
        self._needs_no_verdict = ready.is_one_sided or is_identical
        self._layouts = layouts
        self._plan = plan
        self._observations = list(ready.warmups)
        self._description: Description | None = None
        self._stretches = 0  # of long lives, which may come to count
        self._pause_at_time = share
        self._pause_at_samples = math.inf
        self._reexamined: Collection[str] | None = None
        self._layouts_given_up: Mapping[str, str] = {}  # why, by benchmark
        self._judged: tuple[str, Measure] | None = None  # the metric that progress shows
        self._totals: dict[int, float] = defaultdict(float)  # of that metric, by variant

    @property
    def has_own_time(self) -> bool:
        """Whether any of its own share is left."""
        return self.used < self.share

    @property
    def is_complete(self) -> bool:
        """Whether it has all that it can use, whatever time is left."""
        if self.is_empty or self.has_failed:
            return True
        if self._needs_no_verdict and self.samples >= self.fewest_samples:
            return True
        return self._plan.blocks is not None and self.rounds >= self._plan.blocks

    @property
    def is_due(self) -> bool:
        """Whether it needs another sample before the next look at the results."""
        if self.is_complete:
            return False
        if self.samples < self.fewest_samples:
            return True
        has_time = self.used < self._pause_at_time
        return has_time and self.samples + self._stretches < self._pause_at_samples

    @property
    def budget_left(self) -> Budget:
        """What it may use before the next look."""
        seconds = None
        if math.isfinite(self._pause_at_time):
            seconds = self._pause_at_time - self.used
        rounds = None
        if self._plan.blocks is not None:
            rounds = self._plan.blocks - self.rounds
        return Budget(seconds, rounds)

    @property
    def estimate(self) -> Estimate | None:
        """The first candidate's change so far, roughly, to show as progress."""
        baseline = self._totals[0]
        candidate = self._totals[1]
        if self._judged and baseline > 0 and candidate:
            return Estimate(self._judged[0], candidate / baseline - 1)
        return None

    def allow(self, seconds: float) -> None:
        """Let it take samples for this long, or until the next look is due."""
        self._pause_at_time = self.used + seconds
        self._plan_next_look()

    def _plan_next_look(self) -> None:
        if self._plan.sequential:
            taken = self.samples + self._stretches
            self._pause_at_samples = max(FIRST_LOOK, taken * LOOK_GROWTH)

    def add(self, observations: Sequence[Observation]) -> None:
        """Take in one sample."""
        observations = list(filter(self._is_open, observations))
        self._observations += observations
        self._description = None
        measured = [seen for seen in observations if seen.block.role == "measured"]
        self._stretches += len({seen.block.stretch for seen in observations} - {None})
        if not measured:
            return
        self.has_result = True
        self.samples += 1
        self.rounds += len({seen.block.round for seen in measured})
        self._judged = self._judged or self._judged_metric()
        for variant, block, benchmark in measured:
            if self._judged and benchmark == measured[0].benchmark:
                self._totals[variant] += mean_of(self._judged[1], block) or 0.0

    def _judged_metric(self) -> tuple[str, Measure] | None:
        """The title of the first metric that is to be judged, and how to read it from a block."""
        for benchmark in self.describe().benchmarks:
            metrics = metrics_of(benchmark)
            for name in (*chosen_metrics(benchmark, self._plan), *metrics):
                if name in metrics:
                    metric, measure = metrics[name]
                    return title(name, metric.unit), measure
        return None

    def _is_open(self, observation: Observation) -> bool:
        return self._reexamined is None or (observation.benchmark or self.name) in self._reexamined

    def _discount(self, role: Role, of: tuple[Role, ...] = ("measured",)) -> None:
        """Give the samples so far another role, and count from nothing."""
        for index, observation in enumerate(self._observations):
            if observation.block.role in of and self._is_open(observation):
                block = replace(observation.block, role=role)
                self._observations[index] = observation._replace(block=block)
        self._description = None
        self._totals.clear()
        self._stretches = 0
        self.rounds = 0
        self.samples = 0
        self.sampling_time = 0.0
        self._plan_next_look()

    def start_over(self, least_seconds: float) -> None:
        """Abandon the samples so far, and make sure of this much time for new ones."""
        self._discount("abandoned", of=_OF_A_METHOD)
        self.has_result = self._reexamined is not None
        self.share = max(self.share, self.used + least_seconds)
        self._pause_at_time = max(self._pause_at_time, self.used + least_seconds)

    def reexamine(self, benchmarks: Collection[str], seconds: float) -> None:
        """Measure these again over layouts. Samples so far that ran as built are kept as such."""
        self._reexamined = benchmarks
        was_aligned = self._layouts is not None and self._layouts.is_aligned
        self._discount("abandoned" if was_aligned else "built")
        self.share = self.used + seconds

    def measure_as_built(self, reasons: Mapping[str, str], seconds: float) -> None:
        """Give up the relinked samples of these benchmarks, for these reasons."""
        self._reexamined = reasons.keys()
        self._layouts_given_up = reasons
        self._discount("abandoned", of=(*_OF_A_METHOD, "built"))
        self.share = self.used + seconds

    def describe(self) -> Description:
        """Its benchmarks and notes, as they stand."""
        if self._description is None:
            self._description = self._described_by_executor()
        if self._layouts is None:
            return self._description
        benchmarks, notes = self._description
        described = []
        for benchmark in benchmarks:
            if reason := self._layouts_given_up.get(benchmark.name):
                described.append(replace(benchmark, layouts_given_up=reason))
            else:
                described.append(self._layouts.describe(benchmark))
        return Description(described, notes)

    def _described_by_executor(self) -> Description:
        if self.has_failed and not self.has_result:
            return Description([])
        benchmarks, notes = self.executor.describe(self.name, self._observations)
        if self.is_identical:
            benchmarks = [replace(benchmark, identical=True) for benchmark in benchmarks]
        return Description(benchmarks, notes)

    def benchmark_names(self) -> set[str]:
        """The names of all its benchmarks."""
        return {benchmark.name for benchmark in self.describe().benchmarks}

    def open_benchmarks(self) -> set[str]:
        """The names of its benchmarks that new samples would add to."""
        if self._reexamined is not None:
            return set(self._reexamined)
        return self.benchmark_names()
