"""What a check for caveats is given: one variant, with its benchmark and the plan."""

from dataclasses import dataclass

from abstat.model.caveats import CaveatKind
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Caveat, Variant

SIZE_DECIMALS = 4  # of a caveat's size, which is a share


@dataclass(frozen=True)
class CheckedVariant:
    """One variant of a benchmark that abstat measured."""

    benchmark: Benchmark
    variant: Variant
    plan: Plan

    @property
    def baseline(self) -> Variant:
        """The variant that it is compared with, which may be itself."""
        return self.benchmark.variants[0]

    @property
    def is_baseline(self) -> bool:
        """Whether it is the one that the others are compared with."""
        return self.variant is self.baseline

    def caveat(self, kind: CaveatKind, size: float | None = None, **facts: object) -> Caveat:
        """A caveat about this variant.

        `size` is the largest slowdown that it could hide, if there is a limit.
        """
        if size is not None:
            size = round(max(0.0, size), SIZE_DECIMALS)
        return kind.caveat(
            self.benchmark.name,
            self.variant.name,
            caller=self.plan.caller,
            undermines=None,
            size=size,
            baseline=self.baseline.name,
            **facts,
        )
