"""What each finder returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Found:
    """One tool's benchmarks, as a suite would give them."""

    key: str  # the suite's key for the tool, which also names the benchmark
    value: str
    sources: Sequence[Path]  # the files that hold the benchmarks
    build: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    elsewhere: Sequence[Path] = ()  # folders with more of them, which are projects of their own
