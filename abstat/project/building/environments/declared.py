"""The packages that a project says its benchmarks need: groups, extras and requirements files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from abstat.errors import AbstatError
from abstat.git.files import Files, nested, texts
from abstat.tools.known import python_tools
from abstat.tools.protocol import PythonTool
from abstat.tools.python_projects import PYPROJECT

_BENCHMARKS = r"bench\w*|perf\w*|codspeed|asv"
_TESTS = r"(py|unit)?test(s|ing)?"
_DEVELOPMENT = r"dev|devel\w*"
_WORDS_OF_ANY_LIST = re.compile(r"requirements?|reqs|deps|txt|hatch|[-_./]")
_REQUIREMENTS_FILE = re.compile(r"([^/]*/){0,2}([^/]*requirements[^/]*|requirements/[^/]*)\.txt")
_IMPORT = re.compile(r"^\s*(?:from|import) (?!pytest)([\w.]+)", re.M)
_SETUP_EXTRAS = re.compile(r"extras_require.*", re.S | re.I)
_SETUP_KEY = re.compile(r"""["']([\w-]+)["']\s*[:\]]|^([\w-]+)\s*=""", re.M)


@dataclass(frozen=True)
class Declared:
    """One list of packages."""

    name: str  # the project's own, such as "test" or "tests/requirements.txt"
    label: str  # for messages
    arguments: Sequence[str]  # for pip
    in_lock: str | None = None  # the flag by which `uv sync` installs it


def _group(name: str, requirements: Sequence[str], *, is_locked: bool = False) -> Declared:
    flag = f"--group={name}" if is_locked else None
    return Declared(name, f"The group {name}", requirements, flag)


def _standard_group(table: dict[str, object], name: str) -> Declared:
    try:
        requirements = resolve_dependency_groups(nested(table), name)
    except (ExceptionGroup, ValueError, TypeError, LookupError) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        raise AbstatError(f"{PYPROJECT}: the dependency group {name}: {cause}") from None
    return _group(name, requirements, is_locked=True)


def groups(files: Files, pattern: str) -> list[Declared]:
    """Those whose names match, in the standard table and in those of uv, PDM, Hatch and Poetry."""
    pyproject = files.toml(PYPROJECT)
    standard = nested(pyproject, "dependency-groups")
    found = [_standard_group(standard, name) for name in standard if _is_for(pattern, name)]
    tool = nested(pyproject, "tool")
    found.append(_group("dev", texts(nested(tool, "uv").get("dev-dependencies")), is_locked=True))
    for name, listed in nested(tool, "pdm", "dev-dependencies").items():
        found.append(_group(name, texts(listed)))
    for name, environment in nested(tool, "hatch", "envs").items():
        for key in ("dependencies", "extra-dependencies"):
            found.append(_group(name, texts(nested(environment).get(key))))
    # Poetry's versions have a syntax of their own, so these get the newest.
    found.append(_group("dev", list(nested(tool, "poetry", "dev-dependencies"))))
    for name, group in nested(tool, "poetry", "group").items():
        found.append(_group(name, list(nested(group, "dependencies"))))
    return [group for group in found if group.arguments and _is_for(pattern, group.name)]


def in_place_of_package(files: Files) -> list[str] | None:
    """The dependencies of a project that says that it is no package. None for any other project."""
    pyproject = files.toml(PYPROJECT)
    poetry = nested(pyproject, "tool", "poetry")
    if poetry.get("package-mode") is not False:
        return None
    in_poetry = [name for name in nested(poetry, "dependencies") if name != "python"]
    return [*texts(nested(pyproject, "project").get("dependencies")), *in_poetry]


def _extras(files: Files, pattern: str) -> list[Declared]:
    project = nested(files.toml(PYPROJECT), "project")
    listed = nested(project, "optional-dependencies")
    names = list(listed)
    for setup in ("setup.py", "setup.cfg"):
        if rest := _SETUP_EXTRAS.search(files.text(setup)):
            names += ["".join(key) for key in _SETUP_KEY.findall(rest[0])]
    itself = canonicalize_name(str(project.get("name")))
    found = []
    for name in dict.fromkeys(names):
        requirements = texts(listed.get(name))
        needs_itself = any(canonicalize_name(text.split("[")[0]) == itself for text in requirements)
        if needs_itself or name not in listed:
            requirements = [f".[{name}]"]  # which builds the project one more time
        if requirements and _is_for(pattern, name):
            found.append(Declared(name, f"The extra {name}", requirements, f"--extra={name}"))
    return found


def _requirements_files(files: Files, pattern: str) -> list[Declared]:
    names = [path.as_posix() for path in files.paths]
    names = [name for name in names if _REQUIREMENTS_FILE.fullmatch(name)]
    return [Declared(name, name, ["-r", name]) for name in names if _is_for(pattern, name)]


def _is_for(pattern: str, name: str) -> bool:
    """True if the pattern is the name, or covers each of its words: "tests/perf-reqs.txt"."""
    words = _WORDS_OF_ANY_LIST.sub(" ", name.lower()).split() or [""]
    return bool(re.fullmatch(pattern, name)) or all(re.fullmatch(pattern, word) for word in words)


def _lists_for(files: Files, pattern: str) -> list[Declared]:
    return [*_requirements_files(files, pattern), *_extras(files, pattern), *groups(files, pattern)]


def _package_names(requirements: Sequence[str]) -> set[str]:
    return {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in requirements}


def _extras_for_imports(
    files: Files, sources: Sequence[Path], found: Sequence[Declared]
) -> list[Declared]:
    """For each package that the sources import and lack, the smallest extra with it."""
    imports = [line for path in sources for line in _IMPORT.findall(files.text(path))]
    lacking = _package_names([word for line in imports for word in line.split(".")])
    lacking -= _package_names(texts(nested(files.toml(PYPROJECT), "project").get("dependencies")))
    for declared in found:
        lacking -= _package_names(declared.arguments)
    extras = []
    for extra in sorted(_extras(files, ".*"), key=lambda each: len(each.arguments)):
        if given := lacking & _package_names(extra.arguments) - {""}:
            extras.append(extra)
            lacking -= given
    return extras


def needed_by_benchmarks(files: Files, tools: Sequence[PythonTool]) -> list[Declared]:
    """What to install where the suite does not say. The most particular list comes last."""
    found = _requirements_files(files, "")
    tests = [sources for tool in tools if (sources := tool.test_sources(files)) is not None]
    if tests:
        found += _lists_for(files, _TESTS) or _lists_for(files, _DEVELOPMENT)
    for declared in _lists_for(files, f"{_BENCHMARKS}|{_TESTS}"):
        if re.search(_BENCHMARKS, declared.name.lower()):
            found.append(declared)
    for sources in tests:
        found = [*_extras_for_imports(files, sources, found), *found]
    for tool in tools:
        if tool.packages_file and (lists := files.named(tool.packages_file)):
            # One at a time, since some may have conda's names.
            for package in tool.packages_in(files, lists[0]):
                found.append(Declared(package, f"{package} from {lists[0]}", [package]))
    return found


def spelt_out(install: Sequence[str], places: Sequence[Files]) -> tuple[list[str], list[Declared]]:
    """The suite's `install` as pip's arguments, and apart from those the groups that it names.

    A group or a file is read from the first of `places` that has it.
    """
    words: list[str] = []
    for item in install:
        flagged = re.fullmatch(r"(--group|-r)[ =](.+)", item)
        words += flagged.groups() if flagged else [item]
    arguments: list[str] = []
    named: list[Declared] = []
    for word in words:
        if arguments[-1:] == ["--group"] and ":" not in word:  # with ":", pip finds it
            arguments.pop()
            named += _named_group(word, places)
        elif tool := _tool_that_reads(Path(word)):
            arguments += _named_packages(tool, Path(word), places)
        else:
            arguments.append(word)
    return arguments, named


def _named_group(name: str, places: Sequence[Files]) -> list[Declared]:
    for files in places:
        if found := [group for group in groups(files, re.escape(name)) if group.name == name]:
            return found
    raise AbstatError(f"install: {PYPROJECT} has no packages in a dependency group {name!r}")


def _tool_that_reads(path: Path) -> PythonTool | None:
    for tool in python_tools().values():
        if tool.packages_file and re.fullmatch(tool.packages_file, path.name):
            return tool
    return None


def _named_packages(tool: PythonTool, path: Path, places: Sequence[Files]) -> list[str]:
    for files in places:
        if files.has(path):
            return tool.packages_in(files, path)
    raise AbstatError(f"install: there is no file {path}")
