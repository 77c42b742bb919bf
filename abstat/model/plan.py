"""The Plan: how much was to be measured, and how it is to be judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from abstat.model.validation import Amount, Count, Number, Sparse, Whole

DEFAULT_MARGIN = 0.02
"""The slowdown that a gate allows, where nobody has given one."""
ACCEPT_TRAILER = "Abstat-Accept"
"""In a commit's message, it acts as --accept."""

Caller = Literal["flags", "suite", "python"]
Test = Literal["welch", "pooled", "paired"]
Stopping = Literal["anytime", "looks", "width"]
"""How a sequential plan stopped: after any round, at geometric looks, or on precision alone."""
BenchmarksFrom = Literal["candidate", "baseline", "own"]
"""Whose files both sides run, where a change edits the benchmarks themselves."""
Undecided = Literal["pass", "warn", "fail", "skip"]


@dataclass(frozen=True)
class Shard:
    """Which part of a check a record holds, and what merging it with the others must know."""

    index: Count
    count: Count
    suite: str  # a digest of the definitions and revisions, equal for all shards of one check
    elsewhere: Count  # gated comparisons in the other shards


@dataclass(frozen=True)
class Plan:
    """The settings that a record keeps, so that it can be judged again in the same way."""

    confidence: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    seed: Whole | None = None
    blocks: Count | None = None
    max_time: Amount | None = None
    precision: Amount | None = None
    sequential: bool = False  # the data chose when to stop, so intervals must allow for that
    stopping: Annotated[Stopping, Field(exclude_if=lambda rule: rule == "anytime")] = "anytime"
    test: Test = "welch"  # for samples that have no rounds
    margin: Amount | None = None
    metric_margins: Sparse[Mapping[str, Amount]] = field(default_factory=dict)
    min_speedup: Amount | None = None  # some comparison must be proven so much better
    judged: Sparse[tuple[str, ...]] = ()
    accepted: Sparse[tuple[str, ...]] = ()  # patterns of benchmarks that may be slower or gone
    accepted_by: Sparse[Mapping[str, str]] = field(default_factory=dict)  # the commit, by pattern
    undecided: Undecided | None = None
    shard: Shard | None = None
    caller: Annotated[Caller, Field(exclude_if=lambda caller: caller == "flags")] = "flags"

    @property
    def rule(self) -> Stopping | None:
        return self.stopping if self.sequential else None
