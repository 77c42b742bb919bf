"""The rows of a spec whose variants run in workers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.formats.directions import higher_is_better
from abstat.measure.context import RunContext
from abstat.measure.executor import margin_of_row
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.model import caveats
from abstat.model.record import Caveat, Metric, is_named_by
from abstat.model.specs import KernelSpec, PythonSuiteSpec, SuiteRow
from abstat.tools.known import python_tools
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

    @property
    def fresh_input(self) -> str | None:
        """How the row's tool gives each call new input."""
        return python_tools()[self.tool].fresh_input if self.tool else None


def row_specs(spec: WorkerSpec) -> list[RowSpec]:
    """A kernel's one row, or those that were chosen of a suite."""
    if isinstance(spec, KernelSpec):
        keys = dict.fromkeys(range(len(spec.variants)), "")
        margin = spec.max_slowdown
        return [RowSpec(spec.name, keys, margin, work=spec.work, same_output=spec.same_output)]
    # Those that give their own figures come first, before the process has grown.
    rows = sorted(spec.found, key=lambda row: row.figure is None)
    return [_suite_row_spec(row, spec) for row in rows]


def _suite_row_spec(row: SuiteRow, spec: PythonSuiteSpec) -> RowSpec:
    keys = {index: key for index, key in enumerate(row.keys) if key is not None}
    margin = margin_of_row(row.name, spec.margins, spec.max_slowdown)
    return RowSpec(f"{spec.name}/{row.name}", keys, margin, spec.tool, _own_figure(row, spec))


def _own_figure(row: SuiteRow, spec: PythonSuiteSpec) -> OwnFigure | None:
    if row.figure is None:
        return None
    function = row.name.rpartition(".")[2]
    is_higher_better = higher_is_better("" if row.unit else function, row.unit)
    if any(is_named_by(pattern, row.name) for pattern in spec.higher_is_better):
        is_higher_better = True
    factor, unit = normalise(row.unit)
    metric = Metric(unit, bool(is_higher_better), spec.tool, undirected=is_higher_better is None)
    return OwnFigure(row.figure, metric, factor)


def list_rows(spec: PythonSuiteSpec, context: RunContext) -> tuple[list[SuiteRow], list[Caveat]]:
    """Every variant's rows, matched by name, and notes on the modules that were skipped whole."""
    workers = Workers(spec, context)
    with workers.trial_life():
        listings = [workers.listings[index] for index in range(len(spec.variants))]
    repeated_names = set()
    notes = []
    for listing in listings:
        counts = Counter(row.name for row in listing.rows)
        repeated_names |= {name for name, count in counts.items() if count > 1}
        for module, why in listing.skipped.items():
            notes.append(caveats.SKIPPED.caveat(name=module, why=f" ({why})"))
    rows: dict[str, SuiteRow] = {}
    for index, listing in enumerate(listings):
        for row in listing.rows:
            name = row.key if row.name in repeated_names else row.name
            keys: list[str | None] = [None] * len(listings)
            if name in rows:
                keys = list(rows[name].keys)
            keys[index] = row.key
            rows[name] = SuiteRow(
                name=name, keys=tuple(keys), file=row.file, figure=row.figure, unit=row.unit
            )
    if not rows:
        message = f"{spec.name}: {spec.tool} finds no benchmark in {spec.variants[-1].text!r}."
        raise AbstatError(f"{message} {notes[0].text}" if notes else message)
    return list(rows.values()), list(dict.fromkeys(notes))
