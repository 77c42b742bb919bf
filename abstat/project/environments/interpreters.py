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
        return _find_version(versions)
    if text == "system":  # pyenv's word
        return shutil.which("python3")
    program = os.path.expanduser(text)
    if "/" in program:
        program = str(folder / program)
    return shutil.which(program)


def _find_version(versions: SpecifierSet) -> str | None:
    for python in _pythons_on_this_machine():
        description = name_and_version(python)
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
