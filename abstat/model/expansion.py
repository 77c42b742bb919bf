"""Filling in a benchmark's parameters, and telling its variants apart by name."""

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from abstat.errors import AbstatError
from abstat.model.record import distinct
from abstat.model.specs import BenchmarkSpec, VariantSpec
from abstat.model.values import MOST_COMBINATIONS

B = TypeVar("B", bound=BenchmarkSpec)
V = TypeVar("V", bound=VariantSpec)
_F_STRING = re.compile(r"""(?<![\w.-])(fr?|rf)["']""", re.I)


def filled_text(text: str, values: Mapping[str, str]) -> str:
    """The text with each {NAME} replaced by that name's value."""
    return re.sub(r"\{([\w-]+)\}", lambda match: values.get(match[1], match[0]), text)


def filled(variant: V, values: Mapping[str, str]) -> V:
    """The variant with all its texts filled in."""
    fill = functools.partial(filled_text, values=values)
    texts = {
        field: fill(value)
        for field, value in variant
        if isinstance(value, str) and field != "directory"
    }
    env = {fill(name): fill(value) for name, value in variant.env.items()}
    return variant.model_copy(update={**texts, "env": env})


def _renamed(variants: Sequence[VariantSpec], names: Sequence[str]) -> tuple[VariantSpec, ...]:
    pairs = zip(variants, names, strict=True)
    return tuple(variant.model_copy(update={"name": name}) for variant, name in pairs)


def _with_distinct(spec: B, variants: Sequence[VariantSpec]) -> B:
    names = [variant.label for variant in variants]
    loads = [variant.text for variant in variants]
    has_servers = spec.mode == "servers"
    if has_servers and len(set(names)) == 1 and len(set(loads)) > 1:
        names = loads
    # Kernels that differ only in how they are built or run are named for that.
    for field in ("cflags", "python", "node", "init"):
        details = [getattr(variant, field, None) for variant in variants]
        if len(set(names)) < len(names) and len(set(details)) > 1:
            names = [f"{name} ({detail})" for name, detail in zip(names, details, strict=True)]
    return spec.model_copy(update={"variants": _renamed(variants, distinct(names)), "params": {}})


def _combinations(spec: BenchmarkSpec) -> list[dict[str, str]]:
    for name in spec.params:
        if all(filled(variant, {name: ""}) == variant for variant in spec.variants):
            raise AbstatError(f"parameter {name}: {{{name}}} appears in no command, name or hook")
    if math.prod(map(len, spec.params.values())) > MOST_COMBINATIONS:
        raise AbstatError(f"--param gives more than {MOST_COMBINATIONS} combinations")
    return [
        dict(zip(spec.params, values, strict=True))
        for values in itertools.product(*spec.params.values())
    ]


def expand(spec: B) -> list[B]:
    """For a lone variant, the parameters' values become variants; otherwise, benchmarks."""
    if not spec.params:
        return [_with_distinct(spec, spec.variants)]
    combinations = _combinations(spec)
    labels = distinct([",".join(map("=".join, values.items())) for values in combinations])
    if len(spec.variants) == 1 and not spec.named:
        variants = tuple(
            filled(spec.variants[0], values).model_copy(update={"parameters": values})
            for values in combinations
        )
        if len({variant.label for variant in variants}) < len(variants):
            variants = _renamed(variants, labels)
        return [_with_distinct(spec, variants)]
    # Names keep their placeholders, so that every benchmark has the same columns.
    template = _with_distinct(spec, spec.variants)
    names = [variant.label for variant in template.variants]
    expanded = []
    for label, values in zip(labels, combinations, strict=True):
        own_variants = [filled(variant, values) for variant in template.variants]
        # In an f-string, a placeholder would read as the very code that it replaced.
        shown = (
            own.label if _F_STRING.search(name) else name
            for own, name in zip(own_variants, names, strict=True)
        )
        variants = _renamed(own_variants, distinct(shown))
        name = f"{spec.name}/{label}" if spec.named else label
        expanded.append(
            template.model_copy(update={"name": name, "named": True, "variants": variants})
        )
    return expanded
