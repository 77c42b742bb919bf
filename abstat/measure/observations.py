"""What an executor observes of a row, and the benchmark that the observations make up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from abstat.model.record import Benchmark, Block, Caveat, Role, Variant, is_named_by
from abstat.model.specs import BenchmarkSpec, CommandVariant


class Observation(NamedTuple):
    """A block, and the variant that ran it."""

    variant: int
    block: Block

    def with_role(self, role: Role) -> "Observation":
        """The same observation, for another purpose."""
        return Observation(self.variant, replace(self.block, role=role))


class Description(NamedTuple):
    """What a row's observations make up, and what only the run itself could notice."""

    benchmark: Benchmark | None  # None if the row has given no figure
    notes: Sequence[Caveat] = ()


def margin_of_row(row: str, margins: Mapping[str, float], default: float | None) -> float | None:
    """The margin of the last pattern that names this row of a suite, or else the default."""
    for pattern, margin in reversed(list(margins.items())):
        if is_named_by(pattern, row):
            return margin
    return default


def as_row(
    benchmark: Benchmark, keys: Mapping[int, str], references: Mapping[int, float | None]
) -> Benchmark:
    """A row's benchmark, in which each variant that has the row gives its key and its reference."""
    variants = []
    for index, variant in enumerate(benchmark.variants):
        if index in keys:
            command = keys[index] or variant.command
            variants.append(replace(variant, command=command, reference=references.get(index)))
        else:
            variants.append(Variant(variant.name))
    return replace(benchmark, variants=tuple(variants))


def benchmark_of(spec: BenchmarkSpec, observations: Sequence[Observation]) -> Benchmark:
    """All that the spec says of a benchmark, with its blocks. The executor adds the rest."""
    blocks: list[list[Block]] = [[] for _ in spec.variants]
    for observation in observations:
        blocks[observation.variant].append(observation.block)
    variants = tuple(
        Variant(
            variant.label,
            tuple(own_blocks),
            command=variant.text or None,
            server=variant.serve if isinstance(variant, CommandVariant) else None,
            interpreter=variant.interpreter,
            parameters=variant.parameters,
        )
        for variant, own_blocks in zip(spec.variants, blocks, strict=True)
    )
    return Benchmark(
        spec.name,
        variants,
        {},
        margin=spec.max_slowdown,
        judged=spec.metric,
        metric_margins=spec.metric_margin,
        named=spec.named,
    )
