"""The commands that make a revision's Python environment, and install the project in it."""

import contextlib
import itertools
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from abstat.errors import AbstatError
from abstat.model.specs import PythonSuiteSpec
from abstat.project.environments.interpreters import PythonRequirement, interpreter_for
from abstat.project.environments.locks import UV_LOCK, locks_not_used_by
from abstat.project.environments.need import is_python_project
from abstat.project.git.checkout import Snapshot
from abstat.project.project import Project
from abstat.project.suite import PYPROJECT, Table, parse_toml

# As in "." and ".[test]".
_THE_PROJECT_ITSELF = re.compile(r"(?P<editable>-e ?|--editable=)?\./?(?:\[(?P<extras>.*)\])?")
_EDITABLE = ("-e", "--editable")
_VERSION_FILE = ".python-version"


@dataclass(frozen=True)
class Installation:
    """How one revision's environment is to be made."""

    commands: list[str]  # for the shell, in the revision's copy of the suite's folder
    ignored_locks: dict[str, bytes]  # the lock files that they do not install from, by name
    named: Sequence[str] = ()  # the packages that they fetch by name, on which nothing built rests
    without_named: Sequence[str] = ()  # the commands, if those were left out
    installer: str = ""  # the command that installs more


def plan_installation(project: Project, snapshot: Snapshot, venv: Path) -> Installation:
    """The commands that make `venv` for a revision: uv's if it is on PATH, or else pip's."""
    metadata = _project_metadata(project, snapshot)
    python = interpreter_for(_python_requirement(project, snapshot, metadata), project.folder)
    packages = _packages(project)
    locks = {}
    for name in locks_not_used_by(project.suite.settings.build or "", installs=bool(packages)):
        if contents := _nearest_file(project, snapshot, name):
            locks[name] = contents

    uv = shutil.which("uv")
    if uv:
        commands = [_uv_venv(uv, python, venv, project)]
        install = [uv, "pip", "install", *_uv_target(venv)]
        itself = _project_among(packages)
        if itself and UV_LOCK in locks:
            sync = _uv_sync(uv, venv, itself["extras"] or "", metadata)
            position = packages.index(itself.string)
            del packages[position]
            if position and packages[position - 1] in _EDITABLE:
                del packages[position - 1]
            elif not itself["editable"]:
                sync.append("--no-editable")
            commands.append(sync)
            del locks[UV_LOCK]
    else:
        commands = [[python, "-m", "venv", str(venv)]]
        install = ["python", "-m", "pip", "install", "--disable-pip-version-check"]
    named = _named_among(packages, project)
    others = [package for package in packages if package not in named]
    first = [shlex.join(command) for command in commands]
    last = [shlex.join([*install, *packages])] if packages else []
    without_named = [*first, shlex.join([*install, *others])]
    return Installation([*first, *last], locks, named, without_named, shlex.join(install))


def _named_among(packages: Sequence[str], project: Project) -> list[str]:
    """Those that come from an index, unless the project's own build could see and use them."""
    if project.suite.settings.build or "--no-build-isolation" in packages:
        return []
    named = []
    for previous, package in itertools.pairwise(["", *packages]):
        with contextlib.suppress(InvalidRequirement):  # a path or an option
            if Requirement(package).url is None and not previous.startswith("-"):
                named.append(package)
    return named


def _nearest_file(project: Project, snapshot: Snapshot, name: str) -> bytes | None:
    """A revision's file of this name, in the suite's folder or the nearest one above it."""
    for folder in (project.subfolder, *project.subfolder.parents):
        contents = snapshot.repository.file_at(snapshot.tree, folder / name)
        if contents is not None:
            return contents
    return None


def _text(contents: bytes | None) -> str:
    return (contents or b"").decode("utf-8-sig", "replace")


def _project_metadata(project: Project, snapshot: Snapshot) -> Table:
    """A revision's [project] table. If it cannot be read, the installer will say why."""
    contents = snapshot.repository.file_at(snapshot.tree, project.subfolder / PYPROJECT)
    try:
        table = parse_toml(_text(contents), PYPROJECT).get("project")
    except AbstatError:
        return {}
    return table if isinstance(table, dict) else {}


def _python_requirement(
    project: Project, snapshot: Snapshot, metadata: Table
) -> PythonRequirement | None:
    if project.suite.settings.python:
        return PythonRequirement(project.suite.settings.python, "the suite")
    pinned = _nearest_file(project, snapshot, _VERSION_FILE)
    in_working_tree = project.folder / _VERSION_FILE
    if pinned is None and in_working_tree.is_file():  # it is often ignored by git
        pinned = in_working_tree.read_bytes()
    for line in _text(pinned).splitlines():
        version = line.strip()
        if version and not version.startswith("#"):
            return PythonRequirement(version, _VERSION_FILE)
    required = metadata.get("requires-python")
    if isinstance(required, str):
        return PythonRequirement(required, "requires-python")
    return None


def _packages(project: Project) -> list[str]:
    """What to install: the suite's `install` or the project, and what runs its benchmarks."""
    packages: list[str] = []
    if project.suite.settings.install is not None:
        packages += project.suite.settings.install
    elif is_python_project(project.folder):
        packages.append(".")
    runners = set()
    for definition in project.suite.definitions.values():
        spec = definition.spec
        if not isinstance(spec, PythonSuiteSpec):
            continue
        if spec.tool == "pytest":
            runners.add("pytest")
        elif _mentions_asv_runner(project.folder / spec.variants[0].text):
            runners.add("asv_runner")
    return packages + sorted(runners)


def _mentions_asv_runner(folder: Path) -> bool:
    return any(b"asv_runner" in source.read_bytes() for source in folder.rglob("*.py"))


def _project_among(packages: list[str]) -> re.Match[str] | None:
    for package in packages:
        if match := _THE_PROJECT_ITSELF.fullmatch(package):
            return match
    return None


def _uv_venv(uv: str, python: str, venv: Path, project: Project) -> list[str]:
    command = [uv, "venv", "--no-project", "--python", python, str(venv)]
    may_call_pip = project.suite.settings.build or re.search(r"\bpip", repr(project.suite.table))
    if may_call_pip:
        command.append("--seed")  # or it would reach another environment's pip
    return command


def _uv_target(venv: Path) -> list[str]:
    # Copies, since a build's files are rewritten when it is relinked.
    return ["--python", str(venv / "bin/python"), "--link-mode", "copy"]


def _uv_sync(uv: str, venv: Path, extras: str, metadata: Table) -> list[str]:
    """The command that installs the project, with the dependencies that uv.lock pins."""
    command = ["env", f"UV_PROJECT_ENVIRONMENT={venv}", uv, "sync", *_uv_target(venv)]
    command += ["--frozen", "--inexact"]
    command += [f"--extra={name}" for name in re.findall(r"[\w.-]+", extras)]
    if "name" in metadata:  # uv's cache does not see a change to the sources
        command.append(f"--reinstall-package={metadata['name']}")
    return command
