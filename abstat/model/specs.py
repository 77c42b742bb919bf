"""What to measure, as the user described it, with parameters still to be filled in."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from abstat.errors import AbstatError
from abstat.measure.commands.runner import CommandOptions
from abstat.model.record import distinct

MOST_COMBINATIONS = 1000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")


@dataclass(frozen=True)
class VariantSpec:
    text: str
    name: str | None = None
    setup: str | None = None
    cleanup: str | None = None
    prepare: str | None = None
    conclude: str | None = None
    input: str | None = None
    output: str | None = None
    results: str | None = None
    init: str | None = None
    init_each: str | None = None
    cflags: str | None = None
    python: str | None = None
    env: tuple[str, ...] = ()
    directory: str = ""
    base_env: Mapping[str, str] | None = None  # abstat's own, if None


@dataclass(frozen=True)
class BenchmarkSpec:
    name: str
    variants: tuple[VariantSpec, ...]
    kernels: bool = False
    params: Mapping[str, Sequence[str]] = field(default_factory=dict)
    options: CommandOptions = field(default_factory=CommandOptions)
    shell: str | None = None
    slice: bool = False
    extract: tuple[str, ...] = ()
    higher_is_better: tuple[str, ...] = ()
    work: float | None = None
    margin: float | None = None
    judged: tuple[str, ...] = ()
    in_suite: bool = False  # its name leads those of the benchmarks that it expands to

    @property
    def reads_output(self) -> bool:
        return bool(self.extract) or self.variants[0].results is not None


def variant_specs(
    texts: Sequence[str], env: Sequence[str] = (), **flags: Sequence[str] | None
) -> tuple[VariantSpec, ...]:
    """Variants from flags that are each given once for all, or once for each."""
    settings: list[dict[str, Any]] = [{} for _ in texts]
    for key, values in flags.items():
        if not values:
            continue
        if key == "name" and len(values) <= len(texts):
            pass  # as in hyperfine, the first commands are named and the rest are not
        elif len(values) == 1:
            values = [values[0]] * len(texts)
        elif len(values) != len(texts):
            flag = "--command-name" if key == "name" else f"--{key.replace('_', '-')}"
            raise AbstatError(
                f"{flag} is given {len(values)} times; give it once, or once for each of "
                f"the {len(texts)} variants"
            )
        for setting, value in zip(settings, values, strict=False):
            setting[key] = value
    return tuple(
        VariantSpec(text, env=tuple(env), **setting)
        for text, setting in zip(texts, settings, strict=True)
    )


def param_values(text: str, what: str) -> list[str]:
    values: list[str] = []
    for part in re.split(r"(?<!\\),", text):
        if match := _RANGE.fullmatch(part):
            numbers = range(int(match[1]), int(match[2]) + 1)
            if not 0 < len(numbers) <= MOST_COMBINATIONS:
                raise AbstatError(f"{what}: {part} should rise, by at most {MOST_COMBINATIONS}")
            values += map(str, numbers)
        else:
            values.append(part.replace("\\,", ","))
    return values


def parse_params(texts: Iterable[str]) -> dict[str, list[str]]:
    params = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not re.fullmatch(r"[\w-]+", name) or not values:
            raise AbstatError(f"--param: {text!r} should look like n=1,2,4 or n=1..8")
        if name in params:
            raise AbstatError(f"--param {name} is given twice")
        params[name] = param_values(values, f"--param {name}")
    return params


def _fill(variant: VariantSpec, values: Mapping[str, str]) -> VariantSpec:
    def fill(text: str) -> str:
        return re.sub(r"\{([\w-]+)\}", lambda match: values.get(match[1], match[0]), text)

    texts: dict[str, Any] = {
        f.name: fill(value)
        for f in fields(variant)
        if isinstance(value := getattr(variant, f.name), str) and f.name != "directory"
    }
    return replace(variant, env=tuple(map(fill, variant.env)), **texts)


def _named(spec: BenchmarkSpec, variants: Sequence[VariantSpec]) -> BenchmarkSpec:
    names = [variant.name or variant.text for variant in variants]
    # Kernels that differ only in how they are built or run are named for that.
    for key in ("cflags", "python", "init"):
        details = [getattr(variant, key) for variant in variants]
        if len(set(names)) < len(names) and len(set(details)) > 1:
            names = [f"{name} ({detail})" for name, detail in zip(names, details, strict=True)]
    named = (replace(v, name=name) for v, name in zip(variants, distinct(names), strict=True))
    return replace(spec, variants=tuple(named), params={})


def expand(spec: BenchmarkSpec) -> list[BenchmarkSpec]:
    """With one variant, the parameters' values become variants; with several, benchmarks."""
    if not spec.params:
        return [_named(spec, spec.variants)]
    for name in spec.params:
        if all(_fill(variant, {name: ""}) == variant for variant in spec.variants):
            raise AbstatError(f"parameter {name}: {{{name}}} appears in no command, name or hook")
    if math.prod(map(len, spec.params.values())) > MOST_COMBINATIONS:
        raise AbstatError(f"--param gives more than {MOST_COMBINATIONS} combinations")
    combinations = [
        dict(zip(spec.params, values, strict=True))
        for values in itertools.product(*spec.params.values())
    ]
    labels = distinct([",".join(map("=".join, values.items())) for values in combinations])
    if len(spec.variants) == 1 and not spec.in_suite:
        variants = [_fill(spec.variants[0], values) for values in combinations]
        if len({variant.name or variant.text for variant in variants}) < len(variants):
            variants = [replace(v, name=label) for v, label in zip(variants, labels, strict=True)]
        return [_named(spec, variants)]
    # Names keep their placeholders, so that every benchmark has the same columns.
    template = _named(spec, spec.variants)
    return [
        replace(
            template,
            name=f"{spec.name}/{label}" if spec.in_suite else label,
            variants=tuple(replace(_fill(v, values), name=v.name) for v in template.variants),
            in_suite=True,
        )
        for label, values in zip(labels, combinations, strict=True)
    ]
