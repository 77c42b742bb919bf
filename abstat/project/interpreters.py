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

_DESCRIBE = "import platform as p; print(p.python_implementation(), p.python_version())"


class Wish(NamedTuple):
    text: str  # a version, a range of them, a program, or a request that uv knows
    origin: str


@functools.cache
def description(python: str) -> str | None:
    """As in "CPython 3.12.4"; None if it does not run, as with a shim for what is not installed."""
    try:
        done = subprocess.run([python, "-Ic", _DESCRIBE], capture_output=True, text=True)
    except OSError:
        return None
    return None if done.returncode else done.stdout.strip()


def _versions(text: str) -> SpecifierSet | None:
    try:
        return SpecifierSet(f"=={text}.*" if re.fullmatch(r"[\d.]+", text) else text)
    except InvalidSpecifier:
        return None


def _on_this_machine() -> Iterator[str]:
    yield sys.executable
    for folder in os.get_exec_path():
        for path in sorted(Path(folder).glob("python3*"), reverse=True):
            if re.fullmatch(r"python3(\.\d+)?", path.name):
                yield str(path)


def _meets(python: str, versions: SpecifierSet) -> bool:
    found = description(python)
    return bool(found and versions.contains(found.split()[-1].rstrip("+"), prereleases=True))


def interpreter_for(wish: Wish | None, folder: Path) -> str:
    """A program; or, if only uv could supply one, the request to make of it."""
    if wish is None:
        return sys.executable
    if (versions := _versions(wish.text)) is not None:
        found = next((python for python in _on_this_machine() if _meets(python, versions)), None)
    else:
        program = "python3" if wish.text == "system" else os.path.expanduser(wish.text)
        found = shutil.which(str(folder / program) if "/" in program else program)
    if found or shutil.which("uv"):
        return found or wish.text
    raise AbstatError(
        f"{wish.origin} asks for Python {wish.text}, and none on PATH is that. Install it or uv, "
        "or name an interpreter with the suite key python."
    )
