"""The scheduler's account of a row: the samples so far, and the row's share of the time."""

import math
from collections import defaultdict
from collections.abc import Sequence

from abstat.analysis.margins import chosen_metrics
from abstat.analysis.samples import Measure, mean_of, metrics_of
from abstat.analysis.screen import Screening, screening_of
from abstat.measure.executor import Budget, Executor, ReadyRow
from abstat.measure.layouts import Relinking
from abstat.measure.methods import CrossChecks, Method
from abstat.measure.observations import Description, Observation
from abstat.measure.progress import Estimate
from abstat.model.metrics import title
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.record import Role
from abstat.stats.student import FIRST_LOOK, LOOK_GROWTH

_OF_NO_METHOD: tuple[Role, ...] = ("warmup", "counted")  # these outlast a new start


class Row:
    """One benchmark, and the only thing that is given time. No sample is dropped for its value."""

    def __init__(
        self,
        ready: ReadyRow,
        executor: Executor,
        relinking: Relinking | None,
        share: float,
        plan: Plan,
        pacing: Pacing,
        *,
        is_screened: bool = False,
    ) -> None:
        self.name = ready.name
        self.size = ready.size
        self.executor = executor
        self.relinking = relinking
        self.share = share  # seconds of the budget, which no other row can take
        self.used = ready.seconds  # for the trial, the samples and a part of the analysis
        self.has_result = False
        self.is_empty = ready.is_empty  # the executor has nothing to measure under this name
        self.is_screened = is_screened  # the row should not have changed, and gets only a screen
        self.has_failed = ready.failure is not None
        self._is_one_sided = ready.is_one_sided
        self.fewest_samples = pacing.fewest_samples
        if ready.is_one_sided or is_screened:
            self.fewest_samples = pacing.unjudged_samples
        self._plan = plan
        self._observations = list(ready.warmups)
        self._pause_at_time = share
        self._pause_at_samples = math.inf
        self._judged: tuple[str, Measure] | None = None  # the metric that progress shows
        self._begin()

    def _begin(self) -> None:
        self.cross_checks = CrossChecks()
        self.sampling_time = 0.0  # the part of `used` that went to the present samples
        self.rounds = 0
        self.samples = 0
        self._stretches = 0  # of long lives, which may come to count
        self._totals: dict[int, float] = defaultdict(float)  # of the judged metric, by variant
        self._description: Description | None = None
        self._screening: Screening = "open"

    @property
    def is_relinked(self) -> bool:
        """Whether the row's samples are taken in relinked programs."""
        return self.relinking is not None and self.relinking.is_in_force

    @property
    def methods(self) -> list[Method]:
        """The methods to cross-check. A screen is too short for plain samples."""
        methods = list(self.executor.methods(self.name))
        if self.is_screened:
            return [method for method in methods if method.counterpart is None]
        if self.relinking and self.is_relinked:
            methods.append(self.relinking)
        return methods

    @property
    def has_own_time(self) -> bool:
        """Whether any of the row's own share is left."""
        return self.used < self.share

    @property
    def is_complete(self) -> bool:
        """Whether the row has all the samples that it can use, whatever time is left."""
        if self.is_empty or self.has_failed:
            return True
        if self._is_one_sided and self.samples >= self.fewest_samples:
            return True
        if self.is_screened:
            return self._screening != "open"
        return self._plan.blocks is not None and self.rounds >= self._plan.blocks

    @property
    def is_owed_samples(self) -> bool:
        """Whether the row gets another sample whatever its budget, unless the row is complete."""
        return self.is_screened or self.samples < self.fewest_samples

    @property
    def is_due(self) -> bool:
        """Whether the row needs another sample before the next look at the results."""
        if self.is_complete:
            return False
        if self.is_owed_samples:
            return True
        has_time = self.used < self._pause_at_time
        return has_time and self.samples + self._stretches < self._pause_at_samples

    @property
    def budget_left(self) -> Budget:
        """What the row may use before the next look."""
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
        """Let the row take samples for this long, or until the next look is due."""
        self._pause_at_time = self.used + seconds
        self._plan_next_look()

    def _plan_next_look(self) -> None:
        if self._plan.sequential:
            # Either the samples or the stretches are judged, and never both.
            growth = (LOOK_GROWTH - 1) * max(self.samples, self._stretches)
            self._pause_at_samples = max(FIRST_LOOK, self.samples + self._stretches + growth)

    def add(self, observations: Sequence[Observation], seconds: float) -> None:
        """Take in one sample, which took these seconds."""
        self.used += seconds
        self.sampling_time += seconds
        self._observations += observations
        self._description = None
        self._stretches += len({seen.block.stretch for seen in observations} - {None})
        measured = [seen for seen in observations if seen.block.role == "measured"]
        if not measured:
            return
        self.has_result = True
        self.samples += 1
        self.rounds += len({seen.block.round for seen in measured})
        self._judged = self._judged or self._judged_metric()
        for variant, block in measured:
            if self._judged:
                self._totals[variant] += mean_of(self._judged[1], block) or 0.0
        if self.is_screened and self.samples >= self.fewest_samples:
            benchmark = self.describe().benchmark
            self._screening = screening_of(benchmark, self._plan) if benchmark else "passed"

    def _judged_metric(self) -> tuple[str, Measure] | None:
        """The title of the first metric that is to be judged, and how to read it from a block."""
        benchmark = self.describe().benchmark
        if benchmark is None:
            return None
        metrics = metrics_of(benchmark)
        for name in (*chosen_metrics(benchmark, self._plan), *metrics):
            if name in metrics:
                metric, measure = metrics[name]
                return title(name, metric.unit), measure
        return None

    def start_over(self, least_seconds: float, measured_role: Role = "abandoned") -> None:
        """Set the samples so far aside, and make sure of this much time for new ones."""
        for index, seen in enumerate(self._observations):
            if seen.block.role == "measured":
                self._observations[index] = seen.with_role(measured_role)
            elif seen.block.role not in _OF_NO_METHOD:
                self._observations[index] = seen.with_role("abandoned")
        self._begin()
        self.has_result = False
        self.share = max(self.share, self.used + least_seconds)
        self._pause_at_time = max(self._pause_at_time, self.used + least_seconds)
        self._plan_next_look()

    def describe(self) -> Description:
        """The row's benchmark and notes, as they stand."""
        if self.has_failed and not self.has_result:
            return Description(None)
        if self._description is None:
            self._description = self.executor.describe(self.name, self._observations)
        benchmark, notes = self._description
        if benchmark and self.relinking:
            benchmark = self.relinking.described(benchmark)
        return Description(benchmark, notes)
