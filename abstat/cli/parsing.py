"""From flags to specs, and to the few values that no spec holds."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from abstat.cli.groups import given
from abstat.errors import AbstatError
from abstat.model.callers import build, build_benchmark, flag_of
from abstat.model.pairs import Pair
from abstat.model.specs import BenchmarkSpec, Settings

B = TypeVar("B", bound=BenchmarkSpec)


def settings_from(*groups: Mapping[str, Any], **flags: Any) -> Settings:
    """A run's settings, from groups of flags and from single ones."""
    values = given(flags)
    for group in groups:
        values |= group
    if "metric" in values:
        values["metric"] = [name.strip() for names in values["metric"] for name in names.split(",")]
    return build(Settings, values, "flags")


def _for_each(field: str, values: Sequence[str], count: int) -> Sequence[str]:
    if field == "name" and len(values) <= count:
        return values  # as in hyperfine, the first commands are named and the rest are not
    if len(values) == 1:
        return [values[0]] * count
    if len(values) != count:
        raise AbstatError(
            f"{flag_of(field)} is given {len(values)} times; give it once, or once for each of "
            f"the {count} variants"
        )
    return values


def per_variant(kind: type[BenchmarkSpec], flags: Mapping[str, Any]) -> dict[str, Sequence[str]]:
    """The flags that are given once for all variants, or once for each."""
    fields = kind.variant_kind.model_fields.keys() - {"env"}
    return {field: values for field, values in flags.items() if field in fields}


def benchmark_from(
    kind: type[B], texts: Sequence[str], flags: Mapping[str, Any], **fields: Any
) -> B:
    """A benchmark with one variant for each text, and each variant's share of the flags."""
    variants = [{"text": text} for text in texts]
    own = per_variant(kind, flags)
    for field, values in own.items():
        for variant, value in zip(variants, _for_each(field, values, len(texts)), strict=False):
            variant[field] = value
    common = {field: value for field, value in flags.items() if field not in own}
    return build_benchmark(kind, variants, common | fields, "flags")


def pattern(text: str | None) -> re.Pattern[str] | None:
    """The regular expression that --filter gives, if any."""
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise AbstatError(f"--filter: bad regular expression: {error}") from None


def words_to_pair(words: tuple[str, str] | None) -> Pair | None:
    """The two words that --pair gives, if any."""
    if words is None:
        return None
    if not all(words) or len(set(words)) == 1:
        raise AbstatError("--pair needs two different words, as in --pair Old New")
    return Pair(*words)
