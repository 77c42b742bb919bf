"""--builds: builds that are kept, and reused while nothing that shapes them has changed."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from abstat import __version__
from abstat.errors import AbstatError

# Only a folder with this file is ever deleted. Every release must give it the same name.
_OWNERSHIP_MARK = ".abstat-build"
_MANIFEST = "manifest.json"
_BUILD_VARIABLES = re.compile(
    r"CC|CXX|FC|AR|AS|LD|PATH|CPATH|.*FLAGS|.*LIBS|.*(INCLUDE|LIBRARY)_PATH|LD_.*|PKG_CONFIG.*|"
    r"(CARGO|RUST|CMAKE|CGO|PIP|UV_|PYTHON|NODE|JAVA).*|GO[A-Z0-9]+"
)
_COMPILER_VARIABLES = ("CC", "CXX", "FC")
_BUILD_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "as", "ld", "make", "cmake", "ninja")
# These choose a toolchain when they run, so their own files say nothing.
_VERSION_COMMANDS = (("rustc", "-vV"), ("go", "version"))


@dataclass(frozen=True)
class Manifest:
    """What is known of a build. It is written last, so a build that has one is finished."""

    key: str  # a digest of all that shaped it; empty outside a build cache
    sources: list[str]
    began: float
    interpreter: str | None


@contextlib.contextmanager
def locked(path: str) -> Iterator[Path]:
    """The cache's folder, made if need be, which no other abstat may use meanwhile."""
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


def make_empty(root: Path) -> None:
    """Make an empty root for a build, in place of any that abstat made before."""
    if root.exists() and not (root / _OWNERSHIP_MARK).exists():
        raise AbstatError(f"--builds: {root} is not one of abstat's builds; choose another folder")
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    (root / _OWNERSHIP_MARK).touch()
    (root / ".gitignore").write_text("*\n")


def read_manifest(root: Path, key: str) -> Manifest | None:
    """The manifest of the build in `root`, if that is finished and has this key."""
    try:
        manifest = Manifest(**json.loads((root / _MANIFEST).read_text()))
    except (OSError, ValueError, TypeError):
        return None
    return manifest if manifest.key == key else None


def write_manifest(root: Path, manifest: Manifest) -> None:
    """Mark the build in `root` as finished."""
    (root / _MANIFEST).write_text(json.dumps(asdict(manifest)))


@contextlib.contextmanager
def manifest_hidden(root: Path) -> Iterator[None]:
    """Make a build look unfinished, so that it is not reused after a kill amid changes to it."""
    hidden = (root / _MANIFEST).rename(root / f"{_MANIFEST}.hidden")
    try:
        yield
    finally:
        hidden.rename(root / _MANIFEST)


def key_of(*inputs: object) -> str:
    """A digest of what shapes a build, and of abstat's version."""
    text = repr((__version__, inputs))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def shapes_builds(variable: str) -> bool:
    """True if compilers and build tools are known to read an environment variable."""
    return _BUILD_VARIABLES.fullmatch(variable) is not None


def toolchain(commands: Sequence[str], folder: Path) -> object:
    """The variables and programs that could shape a build by these commands, for its key."""
    words = set(re.findall(r"[\w.+-]+", "\n".join(commands)))
    variables = {}
    for name, value in sorted(os.environ.items()):
        if name in words or shapes_builds(name):
            variables[name] = value
    programs = list(_BUILD_TOOLS)
    for name in _COMPILER_VARIABLES:
        programs += os.environ.get(name, "").split()
    programs += sorted(words)
    files = [_program_identity(program) for program in programs]
    versions = []
    for command in _VERSION_COMMANDS:
        if shutil.which(command[0]):
            versions.append(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return variables, files, versions, sys.executable, sys.version


def _program_identity(name: str) -> object:
    """A value that changes when the program of this name is replaced."""
    path = shutil.which(name)
    if not path:
        return None
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns
