"""Builds that are kept at stable paths, and reused while nothing that shapes them has changed."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from abstat import __version__
from abstat.errors import AbstatError

_MARK, _STAMP = ".abstat-build", "stamp.json"
_SHAPING = re.compile(
    r"CC|CXX|FC|AR|AS|LD|PATH|CPATH|.*FLAGS|.*LIBS|.*(INCLUDE|LIBRARY)_PATH|LD_.*|PKG_CONFIG.*|"
    r"(CARGO|RUST|CMAKE|CGO|PIP|UV_|PYTHON|NODE|JAVA).*|GO[A-Z0-9]+"
)
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "as", "ld", "make", "cmake", "ninja")
# These choose a toolchain when they run, so their own files say nothing.
_SWITCHERS = (("rustc", "-vV"), ("go", "version"))


def _file_identity(program: str | None) -> object:
    if not program:
        return None
    status = os.stat(program)
    return os.path.realpath(program), status.st_size, status.st_mtime_ns


def toolchain(recipe: str, env: Mapping[str, str], folder: Path) -> object:
    """The variables and programs that could shape a build by this recipe."""
    words = set(re.findall(r"[\w.+-]+", recipe))
    variables = {
        name: env[name] for name in sorted(env) if name in words or _SHAPING.fullmatch(name)
    }
    named = [word for name in ("CC", "CXX", "FC") for word in env.get(name, "").split()]
    programs = [shutil.which(name) for name in (*_COMPILERS, *named, *sorted(words))]
    versions = [
        subprocess.run(command, cwd=folder, capture_output=True).stdout
        for command in _SWITCHERS
        if shutil.which(command[0])
    ]
    return variables, list(map(_file_identity, programs)), versions, sys.executable, sys.version


def key_of(*ingredients: object) -> str:
    text = repr((__version__, ingredients))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


@contextlib.contextmanager
def opened(path: str) -> Iterator[Path]:
    folder = Path(path).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise AbstatError(f"--builds {path}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AbstatError(f"--builds {path}: another abstat is using it") from None
        yield folder
    finally:
        os.close(lock)


def stamp_of(root: Path, key: str) -> dict[str, Any] | None:
    """What was noted of a finished build, if it is the one that is wanted."""
    try:
        stamp: dict[str, Any] = json.loads((root / _STAMP).read_text())
    except (OSError, ValueError):
        return None
    return stamp if stamp.get("key") == key else None


def stamp(root: Path, key: str, **facts: object) -> None:
    (root / _STAMP).write_text(json.dumps({"key": key, **facts}))


@contextlib.contextmanager
def unstamped(root: Path) -> Iterator[None]:
    """While a build's files are swapped, so that a kill cannot leave it looking finished."""
    aside = (root / _STAMP).rename(root / f"{_STAMP}.aside")
    try:
        yield
    finally:
        aside.rename(root / _STAMP)


def clear(root: Path) -> None:
    if root.exists() and not (root / _MARK).exists():
        raise AbstatError(f"--builds: {root} is not one of abstat's builds; choose another folder")
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    (root / _MARK).touch()
    (root / ".gitignore").write_text("*\n")
