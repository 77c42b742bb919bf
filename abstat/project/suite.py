"""A project's suite, from abstat.toml or [tool.abstat] in pyproject.toml."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.source import load, source_of
from abstat.measure.commands.runner import CommandOptions
from abstat.model import codec
from abstat.model.specs import BenchmarkSpec, VariantSpec, param_values
from abstat.units import parse_duration, parse_percent

FILES = ("abstat.toml", "pyproject.toml")
_Several = str | tuple[str, ...]
_ONLY_FOR = {
    "run": "prepare conclude input results extract higher_is_better ok_exit warmup slice",
    "kernel": "init init_each cflags work",
}


@dataclass(frozen=True)
class Definition:
    """One benchmark. The keys are the command line's flags."""

    run: str | None = None
    kernel: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    setup: str | None = None
    cleanup: str | None = None
    prepare: str | None = None
    conclude: str | None = None
    input: str | None = None
    shell: str | None = None
    results: str | None = None
    extract: Mapping[str, str] = field(default_factory=dict)
    higher_is_better: _Several = ()
    ok_exit: tuple[int, ...] = ()
    warmup: int | None = None
    runs_per_block: int | None = None
    timeout: str | None = None
    slice: bool = False
    init: str | None = None
    init_each: str | None = None
    cflags: str | None = None
    work: float | None = None
    max_slowdown: str | None = None
    metric: _Several = ()
    external: bool = False


@dataclass(frozen=True)
class Suite:
    benchmarks: Mapping[str, Definition] = field(default_factory=dict)
    build: str | None = None
    install: tuple[str, ...] | None = None
    carry: tuple[str, ...] = ()
    base: str | None = None
    max_slowdown: str | None = None
    max_time: str | None = None
    metric: _Several = ()


def several(value: _Several) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value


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
                suite = codec.decode(Suite, data, strict=True)
                _check(suite)
            except AbstatError as error:
                raise AbstatError(f"{name}: {error}") from None
            return folder, suite
        if folder == top:
            break
    return None


def benchmark_names(read: Callable[[str], bytes | None]) -> set[str] | None:
    """The names in another revision's suite; None if it has none that can be read."""

    def text(name: str) -> str | None:
        return None if (data := read(name)) is None else source_of(data, name).text

    try:
        _, data = _table(text) or ("", None)
    except AbstatError:
        return None
    names = data.get("benchmarks") if isinstance(data, dict) else None
    return set(names) if isinstance(names, dict) and names else None


def is_python_project(folder: Path) -> bool:
    data = _parse(_in_folder(folder)("pyproject.toml") or "", "pyproject.toml")
    return (folder / "setup.py").exists() or "project" in data or "build-system" in data


def _check(suite: Suite) -> None:
    if suite.max_slowdown is not None:
        parse_percent(suite.max_slowdown, "max-slowdown")
    if suite.max_time is not None:
        parse_duration(suite.max_time, "max-time")
    for name, definition in suite.benchmarks.items():
        spec_of(name, definition)


def _values(values: Any, where: str) -> list[str]:
    if isinstance(values, str):
        return param_values(values, where)
    if (
        not isinstance(values, list)
        or not values
        or any(isinstance(v, dict | list) for v in values)
    ):
        raise AbstatError(f'{where} should be a list of values, or a range such as "1..8"')
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]


def spec_of(name: str, d: Definition) -> BenchmarkSpec:
    """The benchmark with one variant, which stands for every revision."""
    where = f"benchmarks.{name}"
    if (d.run is None) == (d.kernel is None):
        raise AbstatError(f"{where} needs one of run and kernel")
    other = "run" if d.run is None else "kernel"
    for key in _ONLY_FOR[other].split():
        if getattr(d, key):
            raise AbstatError(f"{where}.{key.replace('_', '-')} goes only with {other}")
    for key, valid in (
        ("ok-exit", all(0 <= code < 256 for code in d.ok_exit)),
        ("warmup", (d.warmup or 0) >= 0),
        ("runs-per-block", d.runs_per_block is None or 0 < d.runs_per_block <= 10**9),
        ("work", d.work is None or d.work > 0),
    ):
        if not valid:
            raise AbstatError(f"{where}.{key} is out of range")
    variant = VariantSpec(
        d.run or d.kernel or "",
        setup=d.setup,
        cleanup=d.cleanup,
        prepare=d.prepare,
        conclude=d.conclude,
        input=d.input,
        results=d.results,
        init=d.init,
        init_each=d.init_each,
        cflags=d.cflags,
        env=tuple(map("=".join, d.env.items())),
    )
    timeout = None if d.timeout is None else parse_duration(d.timeout, f"{where}.timeout")
    margin = d.max_slowdown
    return BenchmarkSpec(
        name,
        (variant,),
        kernels=d.kernel is not None,
        params={key: _values(values, f"{where}.params.{key}") for key, values in d.params.items()},
        options=CommandOptions(d.warmup, d.runs_per_block, timeout, d.ok_exit or (0,)),
        shell=d.shell,
        slice=d.slice,
        extract=tuple(map("=".join, d.extract.items())),
        higher_is_better=several(d.higher_is_better),
        work=d.work,
        margin=None if margin is None else parse_percent(margin, f"{where}.max-slowdown"),
        judged=several(d.metric),
        in_suite=True,
    )
