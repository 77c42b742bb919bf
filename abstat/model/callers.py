"""Settings in each caller's own words: a flag, a suite key or a keyword."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from abstat.errors import AbstatError
from abstat.model.plan import Caller
from abstat.model.specs import PORT, BenchmarkSpec, CommandSpec, KernelSpec, Spec
from abstat.model.validation import complaint, path_of

S = TypeVar("S", bound=Spec)
B = TypeVar("B", bound=BenchmarkSpec)

_KEYWORDS = (
    "blocks",
    "max_time",
    "precision",
    "confidence",
    "seed",
    "cpu",
    "work",
    "init_each",
    "metric",
    "max_slowdown",
    "min_speedup",
)
_SUITE_KEYS = CommandSpec.suite_keys() | KernelSpec.suite_keys()
_FLAGS = {"params": "--param", "name": "--command-name"}  # those not spelt as their fields
_ADVICE = re.compile(r"\[--([a-z-]+)(?: ([^\]]+))?\]")


def flag_of(field: str) -> str:
    """The flag that sets a spec's field."""
    return _FLAGS.get(field, "--" + field.replace("_", "-"))


def advise(text: str, caller: Caller) -> str:
    """Our own text, with each [--flag] or [--flag value] put as this caller would give it."""

    def spell(match: re.Match[str]) -> str:
        key = match[1]
        value = match[2]
        flag = match[0][1:-1]
        field = key.replace("-", "_")
        if caller == "suite" and field in _SUITE_KEYS:
            return f"{key} = [{value}] in the suite" if value else f"the suite key {key}"
        if caller == "python" and field in _KEYWORDS:
            return f"{field}={value!r}" if value else f"the keyword {field}"
        if caller == "python":
            return f"abstat kernel {flag}"
        return flag

    return _ADVICE.sub(spell, text)


def build(kind: type[S], values: Mapping[str, Any], caller: Caller, where: str = "") -> S:
    """A checked spec, or an error that names the setting. `where` is its place in a suite."""
    try:
        return kind.model_validate(values, context=caller)
    except ValidationError as errors:
        first = errors.errors()[0]
        field, *inner = first["loc"]
        if caller == "flags":
            place = " ".join([flag_of(str(field)), *(key for key in inner if isinstance(key, str))])
        elif caller == "suite":
            place = path_of(where, [str(field).replace("_", "-"), *inner])
        else:
            place = path_of("", first["loc"])
        raise complaint(first, place) from None


def build_benchmark(
    kind: type[B],
    variants: Sequence[Mapping[str, Any]],
    values: Mapping[str, Any],
    caller: Caller,
    where: str = "",
) -> B:
    """`variants` holds what is each one's own, and `values` all that they have in common."""
    of_variants = kind.variant_kind.model_fields.keys() - kind.model_fields.keys()
    common = {key: value for key, value in values.items() if key in of_variants}
    built = [build(kind.variant_kind, {**common, **own}, caller, where) for own in variants]
    rest = {key: value for key, value in values.items() if key not in of_variants}
    spec = build(kind, {**rest, "variants": built}, caller, where)
    if isinstance(spec, CommandSpec):
        _check_servers(spec, caller, where)
    return spec


def _check_servers(spec: CommandSpec, caller: Caller, where: str) -> None:
    """Refuse what is only for servers where there are none, and the reverse."""

    def spell(field: str) -> str:
        return flag_of(field) if caller == "flags" else field.replace("_", "-")

    place = f"{where}." if where else ""
    first = spec.variants[0]
    if spec.mode != "servers":
        for field, value in {
            "ready": first.ready,
            "work": spec.work,
            "fail_on": spec.fail_on,
            "trust_load": spec.trust_load,
        }.items():
            if value:
                raise AbstatError(f"{place}{spell(field)} needs {spell('serve')}")
        return
    if not all((variant.serve or "").strip() for variant in spec.variants):
        raise AbstatError(f"{place}{spell('serve')} is empty")
    for field, given in {"results": first.results, "margins": spec.margins}.items():
        if given:
            raise AbstatError(
                f"{place}{spell(field)} does not go with {spell('serve')}. The output of ab, wrk "
                f"and redis-benchmark is read without it; for other figures, use {spell('extract')}"
            )
    if spec.higher_is_better and not spec.extract:
        raise AbstatError(f"{place}{spell('higher_is_better')} needs {spell('extract')}")
    if PORT in spec.params:
        raise AbstatError(f"{place}{spell('params')}: abstat chooses {{{PORT}}} for each server")
