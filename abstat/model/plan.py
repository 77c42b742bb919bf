"""The Plan: how much was to be measured, and how it is to be judged."""

from dataclasses import dataclass
from typing import Literal

Test = Literal["welch", "pooled", "paired"]
Undecided = Literal["pass", "fail", "skip"]


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    suite: str  # a digest of the definitions and revisions, equal for all shards of one check
    elsewhere: int  # gated comparisons in the other shards


@dataclass(frozen=True)
class Plan:
    confidence: float = 0.95
    seed: int | None = None
    blocks: int | None = None
    max_time: float | None = None
    precision: float | None = None
    sequential: bool = False  # the data chose when to stop, so intervals must allow for that
    test: Test = "welch"  # for samples that have no rounds
    margin: float | None = None
    judged: tuple[str, ...] = ()
    undecided: Undecided | None = None
    shard: Shard | None = None
