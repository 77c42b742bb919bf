"""The commands that make a revision's Python environment, and install the project in it."""

import contextlib
import itertools
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from abstat.formats.source import text_of
from abstat.git.checkout import Snapshot
from abstat.git.files import Files, nested
from abstat.project.building.builds import VENV
from abstat.project.building.environments.attempts import attempt
from abstat.project.building.environments.declared import (
    Declared,
    in_place_of_package,
    needed_by_benchmarks,
    spelt_out,
)
from abstat.project.building.environments.interpreters import PythonRequirement, interpreter_for
from abstat.project.building.environments.locks import UV_LOCK, locks_not_used_by
from abstat.project.building.environments.need import is_python_project
from abstat.project.project import Project
from abstat.project.suite.definition import Table
from abstat.tools.known import python_tools
from abstat.tools.python_projects import PYPROJECT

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
    after_edits: Sequence[str] = ()  # the commands to run again, once a source has been edited

    def followed_by(self, other: "Installation") -> "Installation":
        """This installation, and then one that fetches nothing by name."""
        return replace(
            self,
            commands=[*self.commands, *other.commands],
            ignored_locks=self.ignored_locks | other.ignored_locks,
            without_named=[*self.without_named, *other.commands],
            after_edits=[*self.after_edits, *other.after_edits],
        )


def plan_installation(project: Project, snapshot: Snapshot, root: Path) -> Installation:
    """The commands that make a revision's environment: uv's if it is on PATH, or else pip's."""
    venv = root / VENV
    files = Files(snapshot.repository, project.subfolder, snapshot.tree)
    metadata = nested(files.toml(PYPROJECT), "project")
    python = interpreter_for(_python_requirement(project, snapshot, metadata), project.folder)
    packages, groups, guesses = _wanted(project, files)
    locks = {}
    for name in locks_not_used_by(project.suite.settings.build or "", installs=bool(packages)):
        if contents := _nearest_file(project, snapshot, name):
            locks[name] = contents

    uv = shutil.which("uv")
    create = [python, "-m", "venv", str(venv)]
    install = ["python", "-m", "pip", "install", "--disable-pip-version-check"]
    sync: list[str] = []
    itself = _project_among(packages)
    if uv:
        create = _uv_venv(uv, python, venv, project)
        install = [uv, "pip", "install", *_uv_target(venv)]
    if uv and itself and UV_LOCK in locks:
        sync = _uv_sync(uv, venv)
        del locks[UV_LOCK]

    # Guesses come first, so that the project replaces any release of itself that they bring.
    first = [shlex.join(create)]
    for guess in guesses:
        command = [*install, *guess.arguments]
        if sync and guess.in_lock:
            command = [*sync, "--no-install-project", guess.in_lock]
        first.append(attempt(command, guess.label, root))
    locked = [group.in_lock for group in groups if sync and group.in_lock]
    for group in groups:
        if group.in_lock not in locked:
            packages += group.arguments
    if sync and itself:
        first.append(shlex.join([*sync, *locked, *_take_project(packages, itself, metadata)]))

    packages += project.more_packages
    named = _named_among(packages, project)
    others = [package for package in packages if package not in named]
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


def _python_requirement(
    project: Project, snapshot: Snapshot, metadata: Table
) -> PythonRequirement | None:
    if project.suite.settings.python:
        return PythonRequirement(project.suite.settings.python, "the suite")
    pinned = _nearest_file(project, snapshot, _VERSION_FILE)
    in_working_tree = project.folder / _VERSION_FILE
    if pinned is None and in_working_tree.is_file():  # it is often ignored by git
        pinned = in_working_tree.read_bytes()
    for line in text_of(pinned or b"").splitlines():
        version = line.strip()
        if version and not version.startswith("#"):
            return PythonRequirement(version, _VERSION_FILE)
    required = metadata.get("requires-python")
    if isinstance(required, str):
        return PythonRequirement(required, "requires-python")
    return None


class _Wanted(NamedTuple):
    packages: list[str]  # pip's arguments
    groups: list[Declared]  # that the suite names
    guesses: list[Declared]  # that the project declares, if the suite names nothing


def _wanted(project: Project, files: Files) -> _Wanted:
    """What to install: the suite's `install` or the project, and what runs its benchmarks."""
    tools = {}
    runners = set()
    for definition in project.suite.definitions.values():
        spec = definition.spec
        if tool := python_tools().get(spec.tool or ""):
            tools[spec.tool] = tool
            runners.update(tool.runner_packages(spec.variants[0].text, project.folder))
    if project.suite.settings.install is not None:
        working_tree = Files(project.repository, project.subfolder)
        packages, groups = spelt_out(project.suite.settings.install, [files, working_tree])
        return _Wanted([*packages, *sorted(runners)], groups, [])
    guesses = needed_by_benchmarks(files, list(tools.values()))
    itself = ["."] if is_python_project(project.folder) else []
    if (dependencies := in_place_of_package(files)) is not None:
        itself = dependencies
    return _Wanted([*itself, *sorted(runners)], [], guesses)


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


def _uv_sync(uv: str, venv: Path) -> list[str]:
    """The command that installs dependencies as uv.lock pins them."""
    command = ["env", f"UV_PROJECT_ENVIRONMENT={venv}", uv, "sync", *_uv_target(venv)]
    return [*command, "--frozen", "--inexact"]


def _take_project(packages: list[str], itself: re.Match[str], metadata: Table) -> list[str]:
    """Remove the project from pip's arguments, and give the flags with which uv syncs it."""
    flags = [f"--extra={name}" for name in re.findall(r"[\w.-]+", itself["extras"] or "")]
    if "name" in metadata:  # uv's cache does not see a change to the sources
        flags.append(f"--reinstall-package={metadata['name']}")
    position = packages.index(itself.string)
    del packages[position]
    if position and packages[position - 1] in _EDITABLE:
        del packages[position - 1]
    elif not itself["editable"]:
        flags.append("--no-editable")
    return flags
