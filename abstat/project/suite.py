"""A project's suite, from abstat.toml or [tool.abstat] in pyproject.toml."""

import difflib
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from abstat.errors import AbstatError
from abstat.formats.source import load, source_of
from abstat.measure.shell import split
from abstat.model.callers import build, build_benchmark
from abstat.model.specs import BenchmarkSpec, CommandSpec, KernelSpec, PythonSuiteSpec, Spec
from abstat.model.values import Duration, Names, Percent

FILES = ("abstat.toml", "pyproject.toml")
_KINDS: dict[str, type[BenchmarkSpec]] = {
    "run": CommandSpec,
    "kernel": KernelSpec,
    "pytest": PythonSuiteSpec,
    "asv": PythonSuiteSpec,
}
LayoutCount = Annotated[int, Field(ge=1, le=1000)]


class SuiteSettings(Spec):
    """The top-level keys."""

    benchmarks: Mapping[str, Mapping[str, Any]] = {}
    build: str | None = None
    install: tuple[str, ...] | None = None
    python: str | None = None
    carry: tuple[str, ...] = ()
    base: str | None = None
    max_slowdown: Percent | None = None
    max_time: Duration | None = None
    metric: Names = ()
    layouts: LayoutCount | None = None


class Overrides(Spec):
    """The flags that reach every benchmark of a suite."""

    slice: bool | None = None
    timeout: Duration | None = None


@dataclass(frozen=True)
class Definition:
    spec: BenchmarkSpec  # with one variant, which stands for every revision
    external: bool = False


@dataclass(frozen=True)
class Suite:
    settings: SuiteSettings
    definitions: Mapping[str, Definition]
    table: Mapping[str, Any]  # as it was written


def _parse(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, ValueError) as error:
        raise AbstatError(f"{name}: {error}") from None
    except RecursionError:
        raise AbstatError(f"{name}: nested too deeply") from None


def _table(read: Callable[[str], str | None]) -> tuple[str, Any] | None:
    for name in FILES:
        if (text := read(name)) is None:
            continue
        data = _parse(text, name)
        if name == FILES[0]:
            return name, data
        if isinstance(data.get("tool"), dict) and "abstat" in data["tool"]:
            return f"{name} [tool.abstat]", data["tool"]["abstat"]
    return None


def _in_folder(folder: Path) -> Callable[[str], str | None]:
    return lambda name: load(str(folder / name)).text if (folder / name).is_file() else None


def find_suite(start: Path, top: Path) -> tuple[Path, Suite] | None:
    """The nearest suite from `start` up to `top`, and the folder that it is in."""
    for folder in (start, *start.parents):
        if found := _table(_in_folder(folder)):
            name, data = found
            try:
                return folder, suite_of(data)
            except AbstatError as error:
                raise AbstatError(f"{name}: {error}") from None
        if folder == top:
            break
    return None


def table_in(read: Callable[[str], bytes | None]) -> Mapping[str, Any] | None:
    """Another revision's suite, unchecked; None if it has none that can be read."""

    def text(name: str) -> str | None:
        return None if (data := read(name)) is None else source_of(data, name).text

    try:
        _, data = _table(text) or ("", None)
    except AbstatError:
        return None
    return data if isinstance(data, dict) else None


def project_table(pyproject: bytes | None) -> Mapping[str, Any]:
    """A revision's [project]. If it cannot be read, the installer will say why."""
    try:
        table = _parse((pyproject or b"").decode("utf-8-sig", "replace"), "").get("project")
    except AbstatError:
        return {}
    return table if isinstance(table, dict) else {}


def is_python_project(folder: Path) -> bool:
    data = _parse(_in_folder(folder)("pyproject.toml") or "", "pyproject.toml")
    return (folder / "setup.py").exists() or "project" in data or "build-system" in data


def _by_field(table: Mapping[str, Any], fields: Collection[str], prefix: str) -> dict[str, Any]:
    for key in table:
        if key.replace("-", "_") not in fields:
            known = sorted(field.replace("_", "-") for field in fields)
            (nearest,) = difflib.get_close_matches(key, known, n=1, cutoff=0)
            raise AbstatError(f"unknown key {prefix + key!r}; did you mean {nearest!r}?")
    return {key.replace("-", "_"): value for key, value in table.items()}


def define(name: str, table: Mapping[str, Any]) -> Definition:
    where = f"benchmarks.{name}"
    keys = {key for kind in _KINDS.values() for key in kind.suite_keys()}
    values = _by_field(table, {*keys, *_KINDS, "external"}, f"{where}.")
    kinds = [key for key in _KINDS if key in values]
    if len(kinds) != 1:
        raise AbstatError(f"{where} needs one of run, kernel, pytest and asv")
    kind, text, external = _KINDS[kinds[0]], values.pop(kinds[0]), values.pop("external", False)
    if not isinstance(text, str):
        raise AbstatError(f"{where}.{kinds[0]} should be text")
    if not isinstance(external, bool):
        raise AbstatError(f"{where}.external should be true or false")
    for key in sorted(values.keys() - kind.suite_keys()):
        if values.pop(key):
            raise AbstatError(f"{where}.{key.replace('_', '-')} does not go with {kinds[0]}")
    if kind is PythonSuiteSpec:
        values["tool"] = kinds[0]
        split(text, f"{where}.{kinds[0]}")
    spec = build_benchmark(kind, [{"text": text}], {**values, "name": name}, "suite", where)
    return Definition(spec, external)


def suite_of(data: object) -> Suite:
    if not isinstance(data, dict):
        raise AbstatError("it should be a table of keys and values")
    settings = build(SuiteSettings, _by_field(data, SuiteSettings.model_fields, ""), "suite")
    return Suite(settings, {name: define(name, t) for name, t in settings.benchmarks.items()}, data)
