"""A project's suite, from abstat.toml or [tool.abstat] in pyproject.toml."""

import difflib
import functools
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from abstat.errors import AbstatError
from abstat.formats.source import load, source_of
from abstat.measure import shell
from abstat.model.callers import build, build_benchmark
from abstat.model.plan import BenchmarksFrom
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    HarnessSuiteSpec,
    KernelSpec,
    Spec,
    SuiteSpec,
    WorkerSuiteSpec,
)
from abstat.model.values import Duration, Margins, Names, Percent
from abstat.tools.known import harnesses, python_tools, worker_tools
from abstat.tools.python_projects import PYPROJECT

OWN_FILE = "abstat.toml"
LayoutCount = Annotated[int, Field(ge=1, le=1000)]
Table = Mapping[str, Any]
"""A table of TOML, as it was written."""


class SuiteSettings(Spec):
    """A suite's top-level keys."""

    benchmarks: Mapping[str, Mapping[str, Any]] = {}
    build: str | None = None
    test: str | None = None
    install: tuple[str, ...] | None = None
    python: str | None = None
    carry: tuple[str, ...] = ()
    benchmarks_from: BenchmarksFrom = "candidate"
    base: str | None = None
    max_slowdown: Percent | None = None
    max_time: Duration | None = None
    metric: Names = ()
    metric_margin: Margins = Field(default_factory=dict)
    layouts: LayoutCount | None = None


class Overrides(Spec):
    """The flags that reach every benchmark of a suite."""

    slice: bool | None = None
    same_output: bool | None = None
    timeout: Duration | None = None


@dataclass(frozen=True)
class Definition:
    """One [benchmarks.NAME] table, checked."""

    spec: BenchmarkSpec  # with one variant, which stands for every revision
    external: bool = False  # both revisions may run the same code


@dataclass(frozen=True)
class Suite:
    """A project's benchmarks, and how to build and gate them."""

    settings: SuiteSettings
    definitions: Mapping[str, Definition]
    table: Table

    def with_settings(self, **changes: object) -> "Suite":
        """The same suite, with some top-level keys changed."""
        return replace(self, settings=self.settings.model_copy(update=changes))


class _WrittenSuite(NamedTuple):
    place: str  # for messages
    data: object


def find_suite(start: Path, top: Path) -> tuple[Path, Suite] | None:
    """The folder and the suite that are nearest to `start`, going up as far as `top`."""
    for folder in (start, *start.parents):
        written = _written_suite(functools.partial(text_in, folder))
        if written:
            try:
                return folder, suite_of(written.data)
            except AbstatError as error:
                raise AbstatError(f"{written.place}: {error}") from None
        if folder == top:
            break
    return None


def unchecked_table(read: Callable[[str], bytes | None]) -> Table:
    """Another revision's suite, whose files `read` gives. It is empty if none can be read."""

    def read_text(name: str) -> str | None:
        data = read(name)
        return None if data is None else source_of(data, name).text

    try:
        written = _written_suite(read_text)
    except AbstatError:
        return {}
    if written and isinstance(written.data, dict):
        return written.data
    return {}


def suite_of(data: object) -> Suite:
    """Check a suite as it was written. An error names the key that is wrong."""
    if not isinstance(data, dict):
        raise AbstatError("it should be a table of keys and values")
    values = _by_field(data, SuiteSettings.model_fields, prefix="")
    settings = build(SuiteSettings, values, "suite")
    definitions = {name: define(name, table) for name, table in settings.benchmarks.items()}
    return Suite(settings, definitions, data)


def define(name: str, table: Table) -> Definition:
    """Check one benchmark's table. An error names the key that is wrong."""
    where = f"benchmarks.{name}"
    spec_classes = _spec_classes()
    fields = {"external", *spec_classes}
    for spec_class in spec_classes.values():
        fields |= spec_class.suite_keys()
    values = _by_field(table, fields, prefix=f"{where}.")

    kinds = [key for key in spec_classes if key in values]
    if len(kinds) != 1:
        *others, last = spec_classes
        raise AbstatError(f"{where} needs one of {', '.join(others)} and {last}")
    kind = kinds[0]
    spec_class = spec_classes[kind]
    text = values.pop(kind)
    if not isinstance(text, str):
        raise AbstatError(f"{where}.{kind} should be text")
    external = values.pop("external", False)
    if not isinstance(external, bool):
        raise AbstatError(f"{where}.external should be true or false")
    # Another kind's key is let through if it asks for nothing, as `slice = false` does.
    for field in sorted(values.keys() - spec_class.suite_keys()):
        value = values.pop(field)
        if value:
            raise AbstatError(f"{where}.{field.replace('_', '-')} does not go with {kind}")
    if issubclass(spec_class, SuiteSpec):
        values["tool"] = kind
    # Only Python's tools must have arguments.
    if kind in python_tools() or (issubclass(spec_class, SuiteSpec) and text.strip()):
        shell.split(text, f"{where}.{kind}")  # to refuse unbalanced quotes now
    values["name"] = name
    spec = build_benchmark(spec_class, [{"text": text}], values, "suite", where)
    return Definition(spec, external)


def _spec_classes() -> dict[str, type[BenchmarkSpec]]:
    """Each benchmark has one of these keys, which says what it runs."""
    return {
        "run": CommandSpec,
        "kernel": KernelSpec,
        **dict.fromkeys(worker_tools(), WorkerSuiteSpec),
        **dict.fromkeys(harnesses(), HarnessSuiteSpec),
    }


def parse_toml(text: str, file_name: str) -> dict[str, Any]:
    """The table that a file holds. An error names the file."""
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, ValueError) as error:
        raise AbstatError(f"{file_name}: {error}") from None
    except RecursionError:
        raise AbstatError(f"{file_name}: nested too deeply") from None


def text_in(folder: Path, file_name: str) -> str | None:
    """The text of a file in a folder, or None if there is no such file."""
    path = folder / file_name
    return load(str(path)).text if path.is_file() else None


def _written_suite(read_text: Callable[[str], str | None]) -> _WrittenSuite | None:
    """The suite among one folder's files, if it has one."""
    text = read_text(OWN_FILE)
    if text is not None:
        return _WrittenSuite(OWN_FILE, parse_toml(text, OWN_FILE))
    tools = parse_toml(read_text(PYPROJECT) or "", PYPROJECT).get("tool")
    if isinstance(tools, dict) and "abstat" in tools:
        return _WrittenSuite(f"{PYPROJECT} [tool.abstat]", tools["abstat"])
    return None


def _by_field(table: Table, fields: Collection[str], prefix: str) -> dict[str, Any]:
    """A table's values under the names of their fields, which have `_` where keys have `-`."""
    values = {}
    for key, value in table.items():
        field = key.replace("-", "_")
        if field not in fields:
            known = sorted(name.replace("_", "-") for name in fields)
            (nearest,) = difflib.get_close_matches(key, known, n=1, cutoff=0)
            raise AbstatError(f"unknown key {prefix + key!r}; did you mean {nearest!r}?")
        values[field] = value
    return values
