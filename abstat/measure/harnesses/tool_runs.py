"""A harness's suite as its own tool runs it: first to find the rows, and then to confirm."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from abstat.analysis.reference import ToolTime, ToolTimes
from abstat.errors import AbstatError
from abstat.measure.context import RunContext
from abstat.measure.harnesses.built import BuiltVariant
from abstat.model.specs import HarnessSuiteSpec, SuiteRow, ToolRow
from abstat.tools.known import harnesses
from abstat.tools.protocol import Listing


class SuiteByTool:
    """Has a harness's own tool run a suite, in each variant."""

    def __init__(self, spec: HarnessSuiteSpec, context: RunContext) -> None:
        self._spec = spec
        self._context = context
        self._harness = harnesses()[spec.tool]
        self._built = [BuiltVariant(variant, spec, context) for variant in spec.variants]
        self._program_run = functools.cache(self._run_program)

    def listings(self) -> list[Listing]:
        """The rows of each variant, with their times in the reference run."""
        listings = []
        for variant, built in zip(self._spec.variants, self._built, strict=True):
            try:
                listing = self._harness.list_rows(variant.text, built)
            except AbstatError as error:
                raise AbstatError(f"{self._spec.name}, in {variant.label}: {error}") from None
            listings.append(self._with_references(listing, variant.text, built))
        return listings

    def _with_references(self, listing: Listing, text: str, built: BuiltVariant) -> Listing:
        """Some tools list without running. A lone revision has no verdict for a run to guard."""
        wanted = [row for row in listing.rows if self._spec.wants(row.name, row.selector)]
        is_alone = len(self._built) == 1 and self._context.settings.margin is None
        if is_alone or not wanted or any(row.reference for row in wanted):
            return listing
        seconds = self._harness.run_as_author(text, wanted, built.brief, built)
        rows = [row.model_copy(update={"reference": seconds.get(row.name)}) for row in listing.rows]
        return replace(listing, rows=rows)

    def in_suite(self, row: SuiteRow, attempt: int) -> ToolTimes:
        """A row's times in one more run of its program. The program's other rows share the run."""
        times = {}
        for variant, own in enumerate(row.sides):
            if own and (time := self._program_run(variant, own.program, attempt).get(own.name)):
                times[variant] = time
        return times

    def alone(self, row: SuiteRow, seconds: float) -> ToolTimes:
        """A row's times in a run of only that row."""
        times = {}
        for variant, own in enumerate(row.sides):
            if own and (time := self._run(variant, [own], seconds, alone=True).get(own.name)):
                times[variant] = time
        return times

    def _run_program(self, variant: int, program: str, attempt: int) -> Mapping[str, ToolTime]:
        sides = [row.sides[variant] for row in self._spec.found]
        rows = [row for row in sides if row and row.program == program]
        return self._run(variant, rows, self._context.pacing.confirming_time, alone=False)

    def _run(
        self, variant: int, rows: Sequence[ToolRow], seconds: float, *, alone: bool
    ) -> Mapping[str, ToolTime]:
        self._context.activity.begin("confirming", self._spec.name)
        built = self._built[variant]
        text = self._spec.variants[variant].text
        times = self._harness.run_as_author(text, rows, seconds, built, alone=alone)
        return {name: ToolTime(each, built.crowding) for name, each in times.items()}


class RowByTool:
    """One row's ToolRuns."""

    def __init__(self, suite: SuiteByTool, row: SuiteRow) -> None:
        self._suite = suite
        self._row = row

    def in_suite(self, attempt: int) -> ToolTimes:
        return self._suite.in_suite(self._row, attempt)

    def alone(self, seconds: float) -> ToolTimes:
        return self._suite.alone(self._row, seconds)
