"""abstat.compare, for Python callables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.machine.linux import Host
from abstat.measure.hooks import Surroundings
from abstat.measure.kernels.sets import KernelExecutor, KernelVariant
from abstat.measure.kernels.workers import LocalWorker
from abstat.measure.workbench import Workbench
from abstat.model.plan import Plan
from abstat.model.record import Caveat, distinct
from abstat.model.report import Comparison, Report
from abstat.render.documents import as_text, rendering_of
from abstat.session import Settings, complete_plan, conclude, run

_NAME = "kernel"
_ONE_LAYOUT = Caveat(
    "one-layout",
    "This ran in one process, so it saw one memory layout, and that alone can be worth a few "
    "percent. abstat kernel samples many.",
    _NAME,
)


@dataclass(frozen=True, repr=False)
class Result:
    """What `compare` found. It prints as the command line's report."""

    _report: Report

    @property
    def comparisons(self) -> list[Comparison]:
        """One for each candidate and metric, with the JSON keys as attributes; time first."""
        return self._report.comparisons

    @property
    def caveats(self) -> list[Caveat]:
        return list(self._report.caveats)

    def to_json(self) -> str:
        """The record, as `abstat report` reads it."""
        return as_text(rendering_of(self._report), "json")

    def __repr__(self) -> str:
        return as_text(rendering_of(self._report), "text").rstrip("\n")


def _variant(name: str, function: Callable[[], object]) -> KernelVariant:
    workers: list[LocalWorker] = []

    def start_worker(env: Mapping[str, str]) -> LocalWorker:
        workers[:] = workers or [LocalWorker(function)]
        return workers[0]

    return KernelVariant(name, None, start_worker, Surroundings())


def compare(
    *functions: Callable[[], object],
    names: Sequence[str] | None = None,
    blocks: int | None = None,
    max_time: float | None = None,
    precision: float | None = None,
    confidence: float = 0.95,
    seed: int | None = None,
    cpu: int | str | None = None,
    work: float | None = None,
) -> Result:
    """Compare functions of no arguments in this process; the first is the baseline.

    The keywords are the command line's flags, with `max_time` in seconds, and `precision` and
    `confidence` as fractions. An exception from a function propagates.
    """
    for broken, message in (
        (len(functions) < 2 or not all(map(callable, functions)), "give two or more callables"),
        (names is not None and len(names) != len(functions), "names needs one name per function"),
        (blocks is not None and blocks < 2, "blocks must be at least 2"),
        (max_time is not None and not 0 < max_time < 1e8, "max_time must be positive seconds"),
        (precision is not None and not 0 < precision < 1, "precision is a fraction, such as 0.01"),
        (not 0.5 <= confidence < 1, "confidence is a fraction from 0.5 to below 1, such as 0.95"),
        (work is not None and not 0 < work < 1e30, "work must be positive"),
    ):
        if broken:
            raise AbstatError(message)
    labels = distinct(names or [getattr(f, "__name__", type(f).__name__) for f in functions])
    variants = [_variant(name, f) for name, f in zip(labels, functions, strict=True)]
    plan = Plan(confidence, seed, blocks, max_time, precision)
    settings = Settings(complete_plan(plan, 1, gated=False, kernels=True))
    with Workbench(Host(), None if cpu is None else str(cpu)) as bench:
        executor = KernelExecutor(_NAME, variants, bench, work=work, notes=[_ONE_LAYOUT])
        record = run([executor], bench, settings)
    if record.ended == "interrupted":
        raise KeyboardInterrupt
    if record.error:
        raise AbstatError(record.error)
    return Result(conclude(record))
