"""abstat.compare, for Python callables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.machine.linux import Linux
from abstat.model import caveats
from abstat.model.callers import build, build_benchmark
from abstat.model.record import Caveat
from abstat.model.report import Comparison, Report
from abstat.model.specs import KernelSpec, Settings
from abstat.render.documents import as_text, rendering_of
from abstat.session import Session

_NAME = "kernel"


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
    if len(functions) < 2 or not all(map(callable, functions)):
        raise AbstatError("give two or more callables")
    if names is None:
        names = [getattr(function, "__name__", type(function).__name__) for function in functions]
    if len(names) != len(functions):
        raise AbstatError("names needs one name per function")
    if isinstance(precision, int | float) and precision >= 1:
        raise AbstatError("precision is a fraction, such as 0.01")
    keywords = {
        "blocks": blocks,
        "max_time": max_time,
        "precision": precision,
        "confidence": confidence,
        "seed": seed,
        "cpu": None if cpu is None else str(cpu),
        "caller": "python",
    }
    variants = [
        {"text": "", "name": name, "function": function}
        for name, function in zip(names, functions, strict=True)
    ]
    described = {"name": _NAME, "named": False, "work": work}
    spec = build_benchmark(KernelSpec, variants, described, "python")
    session = Session(Linux(), build(Settings, keywords, "python"))
    report = session.measure([spec], [caveats.ONE_LAYOUT.caveat(_NAME)])
    if report.record.ended == "interrupted":
        raise KeyboardInterrupt
    if report.record.error:
        raise AbstatError(report.record.error)
    return Result(report)
