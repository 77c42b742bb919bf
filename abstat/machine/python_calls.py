"""What a traced run's Python processes executed, as workers/tracing/sitecustomize.py logs it."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field

Place = tuple[str, int]
"""A file, and the line at which some code begins. A module's own code is at line 0."""


@dataclass
class PythonCalls:
    """Mappings are by a row's key in its worker. None stands for all that ran outside the rows."""

    ran: dict[str | None, set[Place]] = field(default_factory=lambda: defaultdict(set))
    timed: dict[str | None, set[Place]] = field(default_factory=lambda: defaultdict(set))
    once: dict[str | None, set[Place]] = field(default_factory=lambda: defaultdict(set))
    under: set[tuple[Place, Place]] = field(default_factory=set)  # code, and a module's statement
    data: set[str] = field(default_factory=set)  # sources and settings that the project itself read
    is_blind: bool = False  # something replaced the tracer

    @property
    def is_from_worker(self) -> bool:
        """Whether the rows ran in one of abstat's workers."""
        return any(self.ran.values())

    @property
    def modules(self) -> set[str]:
        """The files whose code ran."""
        everything = (*self.ran.values(), *self.timed.values())
        return {file for places in everything for file, _ in places}


def python_calls_in(log: str) -> PythonCalls:
    """Read the tracer's log."""
    calls = PythonCalls()
    by_row = {"ran": calls.ran, "timed": calls.timed, "once": calls.once}
    for line in set(log.splitlines()):
        row, kind, items = ast.literal_eval(line)
        if kind in by_row:
            by_row[kind][row].update(items)
        elif kind == "under":
            calls.under.update(items)
        elif kind == "data":
            calls.data.update(items)
        else:
            calls.is_blind = True
    return calls
