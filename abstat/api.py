"""abstat.compare, for Python callables, and abstat.load, for saved records."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from abstat.analysis.reports import report_on
from abstat.errors import AbstatError
from abstat.formats.files import Reading, read_record
from abstat.model import caveats
from abstat.model.callers import build, build_benchmark
from abstat.model.record import Caveat
from abstat.model.report import Comparison, Outcome, Report
from abstat.model.specs import Call, KernelSpec, Settings
from abstat.render.documents import as_text, rendering_of
from abstat.render.report_data import sample_rows
from abstat.render.webpage import fragment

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

    @property
    def gate(self) -> Outcome | None:
        """ "pass", "fail" or "undecided"; None without `max_slowdown` or `min_speedup`."""
        return self._report.gate

    @property
    def samples(self) -> list[dict[str, object]]:
        """A flat row for each sample of each metric, as `pandas.DataFrame` takes them."""
        return sample_rows(self._report)

    def __bool__(self) -> bool:
        """False if there is a gate and it did not pass, so that `assert result` cannot mislead."""
        return self.gate in (None, "pass")

    def _repr_html_(self) -> str:
        return fragment(rendering_of(self._report).page())

    def to_json(self) -> str:
        """The record, as `abstat report` reads it."""
        return as_text(rendering_of(self._report), "json")

    def __repr__(self) -> str:
        return as_text(rendering_of(self._report), "text").rstrip("\n")


def load(path: str | os.PathLike[str]) -> Result:
    """The result in a saved record, as `abstat report` judges it."""
    return Result(report_on(read_record(Reading([os.fspath(path)]), warnings.warn)))


def compare(
    *functions: Callable[..., object],
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
    init_each: Callable[[], object] | None = None,
    same_output: bool = False,
    max_slowdown: float | str | None = None,
    min_speedup: float | str | None = None,
    metric: str | Sequence[str] = (),
    names: Sequence[str] | None = None,
    blocks: int | None = None,
    max_time: float | None = None,
    precision: float | None = None,
    confidence: float = 0.95,
    seed: int | None = None,
    cpu: int | str | None = None,
    work: float | None = None,
) -> Result:
    """Compare functions in this process; the first is the baseline.

    Each is called with `args` and `kwargs`. `init_each` runs, untimed, before every call, and
    what it returns (a tuple, or one value) comes first among the arguments.

    The other keywords are the command line's flags, with `max_time` in seconds, and `precision`,
    `max_slowdown`, `min_speedup` and `confidence` as fractions. An exception from a function
    propagates.
    """
    if sys.platform != "linux":
        raise AbstatError("abstat.compare needs Linux")
    from abstat.machine.linux import Linux  # no other system has its compiled parts
    from abstat.session import Session

    if len(functions) < 2 or not all(map(callable, functions)):
        raise AbstatError("give two or more callables")
    if names is None:
        names = [getattr(function, "__name__", type(function).__name__) for function in functions]
    if len(names) != len(functions):
        raise AbstatError("names needs one name per function")
    fractions = {"precision": precision, "max_slowdown": max_slowdown, "min_speedup": min_speedup}
    for keyword, value in fractions.items():
        if isinstance(value, int | float) and value >= 1:
            raise AbstatError(f"{keyword} is a fraction, such as 0.01")
    if not isinstance(args, tuple | list) or not isinstance(kwargs or {}, Mapping):
        raise AbstatError("args should be a tuple, as in (xs,), and kwargs a dict")
    if init_each is not None and not callable(init_each):
        raise AbstatError("init_each should be a callable that makes the arguments")
    keywords = {
        "max_slowdown": max_slowdown,
        "min_speedup": min_speedup,
        "metric": metric,
        "blocks": blocks,
        "max_time": max_time,
        "precision": precision,
        "confidence": confidence,
        "seed": seed,
        "cpu": None if cpu is None else str(cpu),
        "caller": "python",
    }
    variants = [
        {"text": "", "name": name, "function": Call(function, tuple(args), kwargs, init_each)}
        for name, function in zip(names, functions, strict=True)
    ]
    described = {"name": _NAME, "named": False, "work": work, "same_output": same_output}
    spec = build_benchmark(KernelSpec, variants, described, "python")
    session = Session(Linux(), build(Settings, keywords, "python"))
    report = session.measure([spec], [caveats.ONE_LAYOUT.caveat(_NAME)])
    report.record.check_complete()
    return Result(report)
