"""What a check for caveats looks at."""

from dataclasses import dataclass

from abstat.model.caveats import CaveatKind
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Caveat, Variant


@dataclass(frozen=True)
class Subject:
    """One variant of a benchmark that abstat measured."""

    benchmark: Benchmark
    variant: Variant
    plan: Plan

    @property
    def baseline(self) -> Variant:
        return self.benchmark.variants[0]

    @property
    def is_baseline(self) -> bool:
        return self.variant is self.baseline

    def has(self, concern: CaveatKind, size: float | None = None, **facts: object) -> Caveat:
        """`size` is the largest slowdown that the concern could hide, if there is a limit."""
        return concern.caveat(
            self.benchmark.name,
            self.variant.name,
            caller=self.plan.caller,
            undermines=None,
            size=None if size is None else round(max(0.0, size), 4),
            baseline=self.baseline.name,
            **facts,
        )
