"""The rows of a spec whose variants run in workers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from abstat.formats.directions import higher_is_better
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.measure.observations import margin_of_row
from abstat.model.record import Metric, is_named_by
from abstat.model.specs import KernelSpec, SuiteRow, ToolRow, WorkerSuiteSpec
from abstat.tools.known import worker_tools
from abstat.tools.protocol import Listing
from abstat.units import normalise


@dataclass(frozen=True)
class OwnFigure:
    """What a row gives, if it is not timed."""

    name: str
    metric: Metric
    factor: float  # from the row's unit to the metric's


@dataclass(frozen=True)
class RowSpec:
    """One benchmark that workers run."""

    name: str
    keys: Mapping[int, str]  # what each variant that has it calls it
    margin: float | None
    tool: str | None = None  # that of its suite; a kernel has none
    figure: OwnFigure | None = None
    work: float | None = None
    same_output: bool = False
    references: Mapping[int, float | None] = field(default_factory=dict)  # by variant, in seconds

    @property
    def fresh_input(self) -> str | None:
        """How the row's tool gives each call new input."""
        return worker_tools()[self.tool].fresh_input if self.tool else None


def row_specs(spec: WorkerSpec) -> list[RowSpec]:
    """A kernel's one row, or those that were chosen of a suite."""
    if isinstance(spec, KernelSpec):
        keys = dict.fromkeys(range(len(spec.variants)), "")
        margin = spec.max_slowdown
        return [
            RowSpec(spec.name, keys, margin, work=spec.work, same_output=bool(spec.same_output))
        ]
    # Those that give their own figures come first, before the process has grown.
    rows = sorted(spec.found, key=lambda row: row.latest.figure is None)
    return [_suite_row_spec(row, spec) for row in rows]


def _suite_row_spec(row: SuiteRow, spec: WorkerSuiteSpec) -> RowSpec:
    margin = margin_of_row(row.name, spec.margins, spec.max_slowdown)
    figure = _own_figure(row.latest, spec)
    return RowSpec(f"{spec.name}/{row.name}", row.keys, margin, spec.tool, figure)


def _own_figure(row: ToolRow, spec: WorkerSuiteSpec) -> OwnFigure | None:
    if row.figure is None:
        return None
    function = row.name.rpartition(".")[2]
    is_higher_better = higher_is_better("" if row.unit else function, row.unit)
    if any(is_named_by(pattern, row.name) for pattern in spec.higher_is_better):
        is_higher_better = True
    factor, unit = normalise(row.unit)
    metric = Metric(unit, bool(is_higher_better), spec.tool, undirected=is_higher_better is None)
    return OwnFigure(row.figure, metric, factor)


def list_in_workers(workers: Workers) -> list[Listing]:
    """What a worker lists in each variant. A name that any variant repeats gives way to the key."""
    with workers.trial_life():
        replies = list(workers.listings.values())
    repeated_names = set()
    for reply in replies:
        counts = Counter(row.name for row in reply.rows)
        repeated_names |= {name for name, count in counts.items() if count > 1}
    listings = []
    for reply in replies:
        rows = []
        for row in reply.rows:
            name = row.key if row.name in repeated_names else row.name
            rows.append(
                ToolRow(
                    name=name, selector=row.key, file=row.file, figure=row.figure, unit=row.unit
                )
            )
        listings.append(Listing(rows=rows, skipped=reply.skipped))
    return listings
