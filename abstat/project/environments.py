"""A revision's own Python environment: whether it needs one, and the commands that make it."""

import csv
import json
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import unquote

from abstat.measure.kernels.sources import is_native
from abstat.model.specs import BenchmarkSpec, CommandSpec, KernelSpec, PythonSuiteSpec
from abstat.project.interpreters import Wish, interpreter_for
from abstat.project.suite import Suite, is_python_project, project_table

UV_LOCK = "uv.lock"
_LOCKS = {  # and the word in a command that honours each
    UV_LOCK: "uv (sync|export)",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile.lock": "pipenv",
    "pylock.toml": "pylock",
}
_ITSELF = re.compile(r"\./?(?:\[(.*)\])?")
_SPEAKS_OF_PYTHON = re.compile(r"py|\b(pip3?|uvx?|tox|nox|maturin|meson|scons|conan)\b|VIRTUAL_ENV")
_FINDER = "_abstat_installed_first"

Read = Callable[[PurePath], bytes | None]
"""A revision's file, by its path from the top of the repository."""


def _may_use_python(spec: BenchmarkSpec, folder: Path) -> bool:
    (variant,) = spec.variants
    if isinstance(spec, KernelSpec):
        return not is_native(variant.text)
    if not isinstance(spec, CommandSpec):
        return True
    texts = [value for _, value in variant if isinstance(value, str)]
    if any(map(_SPEAKS_OF_PYTHON.search, texts)) or re.search(r"[|;&`(]", variant.text):
        return True
    # A program by name may be one that the project installs, and a script may call anything.
    program = next(iter(variant.text.split()), "")
    if "/" not in program or (folder / program).is_dir():
        return True
    if not (folder / program).exists():
        return False
    with (folder / program).open("rb") as file:
        return file.read(4) != b"\x7fELF"


def is_needed(suite: Suite, specs: Sequence[BenchmarkSpec], folder: Path) -> bool:
    settings = suite.settings
    if settings.install is not None or settings.python:
        return True
    if any(isinstance(spec, PythonSuiteSpec) for spec in specs):
        return True
    return is_python_project(folder) and (
        bool(_SPEAKS_OF_PYTHON.search(settings.build or ""))
        or any(_may_use_python(spec, folder) for spec in specs)
    )


@dataclass(frozen=True)
class Recipe:
    steps: list[str]
    ignored_locks: dict[str, bytes]  # the contents of those that the steps do not honour


def _nearest(read: Read, subfolder: PurePath, name: str) -> bytes | None:
    found = (read(folder / name) for folder in (subfolder, *subfolder.parents))
    return next((data for data in found if data is not None), None)


def _wish(suite: Suite, pinned: bytes | None, required: object) -> Wish | None:
    if suite.settings.python:
        return Wish(suite.settings.python, "the suite")
    lines = map(str.strip, (pinned or b"").decode("utf-8-sig", "replace").splitlines())
    if version := next((line for line in lines if line and not line.startswith("#")), None):
        return Wish(version, ".python-version")
    return Wish(required, "requires-python") if isinstance(required, str) else None


def _runners(suite: Suite, folder: Path) -> set[str]:
    """What the suites need besides the project."""
    needed = set()
    for spec in (definition.spec for definition in suite.definitions.values()):
        if isinstance(spec, PythonSuiteSpec) and spec.tool == "pytest":
            needed.add("pytest")
        elif isinstance(spec, PythonSuiteSpec):
            sources = (folder / spec.variants[0].text).rglob("*.py")
            if any(b"asv_runner" in source.read_bytes() for source in sources):
                needed.add("asv_runner")
    return needed


def recipe_for(suite: Suite, folder: Path, subfolder: PurePath, read: Read, venv: Path) -> Recipe:
    """`folder` is the suite's, in the working tree."""
    project = project_table(read(subfolder / "pyproject.toml"))
    pinned = _nearest(read, subfolder, ".python-version")
    if pinned is None and (folder / ".python-version").is_file():  # it is often ignored by git
        pinned = (folder / ".python-version").read_bytes()
    python = interpreter_for(_wish(suite, pinned, project.get("requires-python")), folder)
    packages = list(suite.settings.install or ())
    if suite.settings.install is None and is_python_project(folder):
        packages = ["."]
    packages += sorted(_runners(suite, folder))
    locks = {name: data for name in _LOCKS if (data := _nearest(read, subfolder, name))}
    for name in list(locks):  # the project's own build may see to it
        if re.search(rf"\b{_LOCKS[name]}\b", suite.settings.build or ""):
            del locks[name]
    if not (uv := shutil.which("uv")):
        commands = [[python, "-m", "venv", str(venv)]]
        install = ["python", "-m", "pip", "install", "--disable-pip-version-check"]
    else:
        commands = [[uv, "venv", "--no-project", "--python", python, str(venv)]]
        if suite.settings.build or re.search(r"\bpip", repr(suite.table)):
            commands[0].append("--seed")  # or a build that calls pip would reach another's
        # Copies, since a build's files are rewritten when it is relinked.
        into = ["--python", str(venv / "bin/python"), "--link-mode", "copy"]
        install = [uv, "pip", "install", *into]
        itself = next(filter(None, map(_ITSELF.fullmatch, packages)), None)
        if itself and locks.pop(UV_LOCK, None):
            packages.remove(itself[0])
            sync = ["env", f"UV_PROJECT_ENVIRONMENT={venv}", uv, "sync", *into]
            sync += ["--frozen", "--no-editable", "--inexact"]
            sync += [f"--extra={name}" for name in re.findall(r"[\w.-]+", itself[1] or "")]
            if "name" in project:  # uv's cache does not see a change to the sources
                sync.append(f"--reinstall-package={project['name']}")
            commands.append(sync)
    if packages:
        commands.append([*install, *packages])
    return Recipe(list(map(shlex.join, commands)), locks)


def _modules_from(tree: Path, site: Path) -> Iterator[str]:
    for origin in site.glob("*.dist-info/direct_url.json"):
        url = unquote(json.loads(origin.read_text())["url"])
        if not Path(url.removeprefix("file://")).is_relative_to(tree):
            continue
        for row in csv.reader(origin.with_name("RECORD").read_text().splitlines()):
            if not row or not row[0].endswith((".py", ".so")):
                continue
            parts = PurePath(row[0]).parts
            # A namespace package is shared, so the name is that of what lies within it.
            depth = next(
                n
                for n in range(1, len(parts) + 1)
                if n == len(parts) or site.joinpath(*parts[:n], "__init__.py").exists()
            )
            names = [*parts[: depth - 1], parts[depth - 1].partition(".")[0]]
            if all(name.isidentifier() for name in names):
                yield ".".join(names)


def prefer_what_is_installed(venv: Path, tree: Path, folder: Path) -> None:
    """Python and pytest put the source tree first, where a package lacks what the build makes."""
    for site in venv.glob("lib/*/site-packages"):
        if names := sorted(set(_modules_from(tree, site))):
            shutil.copy(Path(__file__).with_name("installed_first.py"), site / f"{_FINDER}.py")
            line = f"import {_FINDER}; {_FINDER}.install({names!a}, {str(folder)!a})\n"
            (site / f"{_FINDER}.pth").write_text(line)
