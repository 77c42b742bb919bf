"""Finding the Python that a project asks for."""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from abstat.errors import AbstatError

_PRINT_VERSION = "import platform as p; print(p.python_implementation(), p.python_version())"
_PRINT_PATH = "import sys; print(sys.executable)"


class PythonRequirement(NamedTuple):
    """The Python that a project asks for."""

    text: str  # a version, a range of them, a program, or a request that uv knows
    origin: str  # where it asks, for messages


def interpreter_for(requirement: PythonRequirement | None, folder: Path) -> str:
    """A program that meets the requirement; or, if only uv could supply one, its own text."""
    if requirement is None:
        return sys.executable
    if found := _find(requirement.text, folder):
        return found
    if shutil.which("uv"):
        return requirement.text
    raise AbstatError(
        f"{requirement.origin} asks for Python {requirement.text}, and none on PATH is that. "
        "Install it or uv, or name an interpreter with the suite key python."
    )


@functools.cache
def name_and_version(python: str) -> str | None:
    """What a Python is, as in "CPython 3.12.4". None if it does not run, as a shim may not."""
    try:
        done = subprocess.run([python, "-Ic", _PRINT_VERSION], capture_output=True, text=True)
    except OSError:
        return None
    if done.returncode:
        return None
    return done.stdout.strip()


def _behind_shim(python: str | None, text: str) -> str | None:
    """The program that a version manager's shim would run for this request. None if it has none.

    A shim chooses by the current folder, and a build's is not the one that abstat is run in.
    """
    if python is None or Path(python).parent.name != "shims":
        return python
    for env in ({**os.environ, "PYENV_VERSION": text}, os.environ):
        done = subprocess.run([python, "-Ic", _PRINT_PATH], env=env, capture_output=True, text=True)
        if done.returncode == 0:
            return done.stdout.strip()
    return None


def _as_versions(text: str) -> SpecifierSet | None:
    """The versions that "3.12" or ">=3.9" allows. None if the text is neither."""
    if re.fullmatch(r"[\d.]+", text):
        text = f"=={text}.*"
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return None


def _find(text: str, folder: Path) -> str | None:
    """The Python of this version, or else the program of this name or path."""
    versions = _as_versions(text)
    if versions is not None:
        return _find_version(versions, text)
    if text == "system":  # pyenv's word
        return _behind_shim(shutil.which("python3"), text)
    program = os.path.expanduser(text)
    if "/" in program:
        program = str(folder / program)
    return _behind_shim(shutil.which(program), text) or _in_pyenv(text)


def _in_pyenv(name: str) -> str | None:
    """The Python that pyenv has under this name, which may be a virtual environment's."""
    python = Path(
        os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions", name, "bin/python"
    )
    return str(python) if python.is_file() else None


def _find_version(versions: SpecifierSet, text: str) -> str | None:
    for candidate in _pythons_on_this_machine():
        python = _behind_shim(candidate, text)
        description = python and name_and_version(python)
        if not description:
            continue
        version = description.split()[-1].rstrip("+")  # a build from a checkout ends in "+"
        if versions.contains(version, prereleases=True):
            return python
    return None


def _pythons_on_this_machine() -> Iterator[str]:
    yield sys.executable
    for folder in os.get_exec_path():
        for path in sorted(Path(folder).glob("python3*"), reverse=True):
            if re.fullmatch(r"python3(\.\d+)?", path.name):
                yield str(path)
