"""Telling the tracer in tracing/sitecustomize.py, if this worker has one, which row is running."""

from __future__ import annotations

import sys

_tracer = getattr(sys, "abstat_tracer", None)


def is_on() -> bool:
    """Whether this worker's calls are traced."""
    return _tracer is not None


def begin(row: str | None) -> None:
    """The calls from now on are this row's. None stands for the worker's start."""
    if _tracer:
        _tracer.begin(row)


def end() -> None:
    """The start or the row is over."""
    if _tracer:
        _tracer.end()
