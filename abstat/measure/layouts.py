"""Changing the code layout between samples, which makes the layout the sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from abstat.analysis.cross_check import AS_BUILT
from abstat.analysis.thresholds import THRESHOLDS
from abstat.measure.context import RunContext
from abstat.measure.methods import Method
from abstat.measure.observations import Observation
from abstat.model.pacing import Pacing
from abstat.model.record import Benchmark

ALIGNED = -1
"""The layout that keeps the build's order, and starts each function on a cache line."""
_CYCLE_IN_LINKING_TIMES = 2  # so that linking takes at most about half of a long run


class Layouts(Protocol):
    """The layouts that one benchmark's programs can be put in. `check` supplies them."""

    @property
    def paired(self) -> bool:
        """Whether unchanged code has the same luck on both sides."""

    @property
    def only_for_failures(self) -> bool:
        """Whether to measure in one layout, and use many only to examine a failure again."""

    @property
    def why_fixed(self) -> str | None:
        """Why some or all of the code is measured only as built."""

    def align(self) -> bool:
        """Make the layout ALIGNED. False if that is not to be done."""

    def prepare(self, seed: int) -> int:
        """Plan the layouts from a seed, and say how many there are: 0 if none can be made."""

    def arrange(self, layout: int | None) -> None:
        """Put every variant's programs in this layout, or as they were built if it is None."""

    def exchange(self, used: Sequence[int]) -> bool:
        """Delete these layouts, to make room for as many more. False if the user set the count."""


class LayoutCycle:
    """Gives each sample of a spec the next layout."""

    def __init__(self, layouts: Layouts, context: RunContext) -> None:
        self.layouts = layouts
        self.is_aligned = False
        self._context = context
        self._cycle: Sequence[int] = ()  # empty while the programs run only as built
        self._samples = 0  # taken in the layouts of the cycle
        self._began = 0.0  # when the cycle got those layouts

    @property
    def is_relinked(self) -> bool:
        """Whether there is any layout but the build's own."""
        return bool(self._cycle)

    def start(self, seed: int) -> None:
        """Make the layouts that measuring begins with. The programs are left as built."""
        self._context.pin_self(())  # a linker would inherit abstat's one core
        self.is_aligned = self.layouts.align()
        if self.is_aligned:
            self._cycle = [ALIGNED]
        if not self.layouts.only_for_failures:
            self.vary(seed)
        self.layouts.arrange(None)

    def vary(self, seed: int) -> bool:
        """Use many layouts from now on. False if none can be made."""
        self._context.pin_self(())
        count = self.layouts.prepare(seed)
        if count:
            self._begin(range(count))
        return count > 0

    def _begin(self, cycle: Sequence[int]) -> None:
        self._cycle = cycle
        self._samples = 0
        self._began = self._context.machine.now()

    def arrange(self, *, as_built: bool) -> int | None:
        """Put the programs as built, or in the next layout. Gives that layout, if it varies."""
        if as_built:
            self.layouts.arrange(None)
            return None
        self._renew_if_spent()
        layout = self._cycle[self._samples % len(self._cycle)]
        self._relink(layout)
        return None if layout == ALIGNED else layout

    def advance(self) -> None:
        """Note that the present layout has been measured."""
        self._samples += 1

    def _renew_if_spent(self) -> None:
        """More visits to the same layouts cannot average their luck, so a long run gets others."""
        count = len(self._cycle)
        has_come_round = self._samples > 0 and self._samples % count == 0
        if count == 1 or not has_come_round:
            return
        age = self._context.machine.now() - self._began
        is_spent = age > _CYCLE_IN_LINKING_TIMES * self._context.pacing.linking_time
        if is_spent and self.layouts.exchange(self._cycle):
            self._begin([layout + count for layout in self._cycle])

    def arrange_for_profile(self, round_index: int) -> None:
        """Put the programs as a profiled round needs them: in a layout that has been linked."""
        linked = min(len(self._cycle), self._samples)
        if self.is_aligned:  # unpaired layouts would move time between functions
            self._relink(ALIGNED)
        elif linked:
            self._relink(self._cycle[round_index % linked])
        else:
            self.layouts.arrange(None)

    def _relink(self, layout: int) -> None:
        self._context.pin_self(())
        self.layouts.arrange(layout)


class Relinking(Method):
    """Measuring one row in relinked programs. The fall-back is the programs as built."""

    counterpart = AS_BUILT

    def __init__(self, cycle: LayoutCycle, pacing: Pacing) -> None:
        self._cycle = cycle
        self._pacing = pacing

    @property
    def is_in_force(self) -> bool:
        """Whether the row's samples are taken in relinked programs."""
        return self._cycle.is_relinked and not self.objection

    def is_due(self, samples: int, plain_samples: int) -> bool:
        early = min(THRESHOLDS.fewest_for_a_median, samples // 2)
        return plain_samples < max(early, samples // self._pacing.plain_every)

    def described(self, benchmark: Benchmark) -> Benchmark:
        """The benchmark, saying whether its layout was varied, or why not."""
        if self.objection:
            return replace(benchmark, layouts_given_up=self.objection)
        layouts = self._cycle.layouts
        benchmark = replace(benchmark, fixed_layout=layouts.why_fixed)
        for variant in benchmark.variants:
            if variant.measured and variant.measured[0].layout is not None:
                return replace(benchmark, layouts="paired" if layouts.paired else "unpaired")
        return replace(benchmark, aligned=self._cycle.is_aligned)


def in_layout(observations: Sequence[Observation], layout: int) -> list[Observation]:
    """The observations, with the layout named in each measured block."""
    named = []
    for variant, block in observations:
        if block.role == "measured":
            block = replace(block, layout=layout)
        named.append(Observation(variant, block))
    return named


def as_built(observations: Sequence[Observation]) -> list[Observation]:
    """The measured blocks of a sample that ran as built, as plain blocks for `Relinking`."""
    measured = [seen for seen in observations if seen.block.role == "measured"]
    return [seen.with_role("built") for seen in measured]
