"""Changing the code layout between samples, which makes the layout the sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from abstat.measure.context import RunContext
from abstat.measure.executor import Observation
from abstat.model.record import Benchmark

ALIGNED = -1
"""The layout that keeps the build's order, and starts each function on a cache line."""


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
        """Make the layout ALIGNED, and align all later ones. False if that is not to be done."""

    def prepare(self, seed: int) -> int:
        """Plan the layouts from a seed, and say how many there are: 0 if none can be made."""

    def arrange(self, layout: int | None) -> None:
        """Put every variant's programs in this layout, or as they were built if it is None."""


class LayoutCycle:
    """Gives each sample the next layout. A few samples, which do not count, run as built."""

    def __init__(self, layouts: Layouts, context: RunContext) -> None:
        self._layouts = layouts
        self._context = context
        self._cycle: Sequence[int] = ()  # while it is empty, every sample runs as built and counts
        self._samples_in_layouts = 0
        self._samples_as_built = 0
        self._current: int | None = None
        self.is_aligned = False

    @property
    def only_for_failures(self) -> bool:
        """Whether it should begin only once a benchmark has failed in one layout."""
        return self._layouts.only_for_failures

    @property
    def counts(self) -> bool:
        """Whether a sample in the present arrangement counts towards the result."""
        return self._current is not None or not self._cycle

    def align(self) -> None:
        """Use the aligned layout from now on, if the programs have one."""
        self._context.pin_self(())  # a linker would inherit abstat's one core
        self.is_aligned = self._layouts.align()
        if self.is_aligned:
            self._cycle = [ALIGNED]

    def begin(self, seed: int) -> bool:
        """Use many layouts from now on. False if none can be made."""
        self._context.pin_self(())
        count = self._layouts.prepare(seed)
        if count:
            self._cycle = range(count)
            self._samples_in_layouts = 0
            self._samples_as_built = 0
        return count > 0

    def give_up(self) -> None:
        """Measure the programs as built from now on."""
        self._cycle = ()

    def arrange_as_built(self) -> None:
        """Put the programs back as the build made them."""
        self._current = None
        self._layouts.arrange(None)

    def arrange_next(self) -> None:
        """Put the programs as the next sample needs them."""
        pacing = self._context.pacing
        early = min(pacing.first_samples_as_built, self._samples_in_layouts // 2)
        routine = self._samples_in_layouts // pacing.as_built_every
        if not self._cycle or self._samples_as_built < max(early, routine):
            self.arrange_as_built()
            return
        self._arrange(self._cycle[self._samples_in_layouts % len(self._cycle)])

    def arrange_for_profile(self, round_index: int) -> None:
        """Put the programs as a profiled round needs them: in a layout that has been linked."""
        linked = min(len(self._cycle), self._samples_in_layouts)
        if self.is_aligned and self._cycle:  # unpaired layouts would move time between functions
            self._arrange(ALIGNED)
        elif linked:
            self._arrange(self._cycle[round_index % linked])
        else:
            self.arrange_as_built()

    def _arrange(self, layout: int) -> None:
        self._current = layout
        self._context.pin_self(())
        self._layouts.arrange(layout)

    def advance(self) -> None:
        """Note that the present arrangement has been measured."""
        if self._current is not None:
            self._samples_in_layouts += 1
        elif self._cycle:
            self._samples_as_built += 1

    def label(self, observations: Sequence[Observation]) -> list[Observation]:
        """The observations, with the present arrangement named in each measured block."""
        labelled = []
        for observation in observations:
            block = observation.block
            if block.role == "measured" and not self.counts:
                block = replace(block, role="built")
            elif block.role == "measured" and self._current != ALIGNED:
                block = replace(block, layout=self._current)
            labelled.append(observation._replace(block=block))
        return labelled

    def describe(self, benchmark: Benchmark) -> Benchmark:
        """The benchmark, saying whether its layout was varied, or why not."""
        benchmark = replace(
            benchmark, aligned=self.is_aligned, fixed_layout=self._layouts.why_fixed
        )
        for variant in benchmark.variants:
            if variant.measured and variant.measured[0].layout is not None:
                return replace(benchmark, layouts="paired" if self._layouts.paired else "unpaired")
        return benchmark
