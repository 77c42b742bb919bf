"""--builds: builds that are kept, and reused while nothing that shapes them has changed."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.project.building import inventory
from abstat.project.building.builds import TREE, files_in
from abstat.tools.known import TOOLS

# Only a folder with this file is ever deleted. Every release must give it the same name.
_OWNERSHIP_MARK = ".abstat-build"
_MANIFEST = "manifest.json"
_BUILD_VARIABLES = re.compile(
    r"CC|CXX|FC|AR|AS|LD|PATH|CPATH|.*FLAGS|.*LIBS|.*(INCLUDE|LIBRARY)_PATH|LD_.*|PKG_CONFIG.*|"
    r"(CMAKE|PIP|UV_|PYTHON|NODE|JAVA).*"
)
# These differ from one run of a CI job, or one terminal, to the next.
_OF_ONE_RUN = re.compile(
    r"(GITHUB|ACTIONS|RUNNER|INPUT|STATE|CI|GITLAB|BUILDKITE|CIRCLE|TRAVIS|BITBUCKET|DRONE|AGENT|"
    r"SYSTEM|TEAMCITY|JENKINS|HUDSON|JOB|RUN|CHANGE|GIT|SSH|XDG_SESSION|VSCODE|TERM)_.*|"
    r"BUILD_(ID|NUMBER|URL|TAG|DISPLAY_NAME|BUILD.*|SOURCE.*|REQUEST.*|QUEUED.*|REASON)|"
    r"(NODE|STAGE|BRANCH)_NAME|EXECUTOR_NUMBER|.*_(TOKEN|SECRET|PASSWORD)|"
    r"_|PWD|OLDPWD|SHLVL|HOSTNAME|TERM|COLUMNS|LINES|TMUX.*|STY|WINDOW.*|DISPLAY|GPG_TTY|"
    r"DBUS_SESSION_BUS_ADDRESS|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MEMORY_PRESSURE_.*"
)
_HINT_DIGITS = 3  # of a variable's digest: enough to tell which changed, and too few to guess it by
_COMPILER_VARIABLES = ("CC", "CXX", "FC")
_BUILD_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "as", "ld", "make", "cmake", "ninja")


@dataclass(frozen=True)
class Manifest:
    """What is known of a build. It is written last, so a build that has one is finished."""

    key: str  # a digest of all that shaped it; empty outside a build cache
    tools_key: str  # the same, but for the revision's files
    sources: list[str]
    began: float  # by the files' clock, once it had its interpreter
    ended: float
    interpreter: str | None
    variables: dict[str, str]  # a hint of each one's value
    contents: dict[str, str]  # see inventory.py
    named_packages: list[str]  # of its installation; they are not in the key
    tree: dict[str, str]  # see edits.py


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


@contextlib.contextmanager
def emptied(root: Path, *, sparing: Sequence[Path]) -> Iterator[None]:
    """An empty root, for a build's files. The folders that are spared come back after the block."""
    root.mkdir(exist_ok=True)
    if any(root.iterdir()) and not (root / _OWNERSHIP_MARK).exists():
        raise AbstatError(f"--builds: {root} is not one of abstat's builds; choose another folder")
    # In this order, a root that is half emptied is still abstat's, and is not taken for a build.
    (root / _OWNERSHIP_MARK).touch()
    forget_manifest(root)
    with tempfile.TemporaryDirectory(dir=root) as aside:
        for number, folder in enumerate(sparing):
            folder.rename(Path(aside, str(number)))
        for path in set(root.iterdir()) - {root / _OWNERSHIP_MARK, Path(aside)}:
            inventory.remove(path)
        (root / ".gitignore").write_text("*\n")
        yield
        if sparing:  # the tool goes by dates, and must compile all of the project's own code
            for file in files_in(root / TREE):
                os.utime(root / TREE / file, follow_symlinks=False)
        for number, folder in enumerate(sparing):
            if not folder.exists():
                folder.parent.mkdir(parents=True, exist_ok=True)
                Path(aside, str(number)).rename(folder)


def read_manifest(root: Path) -> Manifest | None:
    """The manifest of the build in `root`, if that is finished."""
    try:
        return Manifest(**json.loads((root / _MANIFEST).read_text()))
    except (OSError, ValueError, TypeError):
        return None


def write_manifest(root: Path, manifest: Manifest) -> None:
    """Mark the build in `root` as finished."""
    (root / _MANIFEST).write_text(json.dumps(asdict(manifest)))


def forget_manifest(root: Path) -> None:
    """Mark the build in `root` as unfinished."""
    (root / _MANIFEST).unlink(missing_ok=True)


def key_of(*inputs: object) -> str:
    """A digest of what shapes a build, and of abstat itself."""
    text = repr((_own_code(), inputs))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


@functools.cache
def _own_code() -> str:
    """A digest of abstat's code, which differs between commits that have one version."""
    package = Path(__file__).parents[2]
    files = [file for file in package.rglob("*") if file.suffix in (".py", ".cjs", ".mjs")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()


def shapes_builds(variable: str) -> bool:
    """True if compilers and build tools are known to read an environment variable."""
    patterns = [_BUILD_VARIABLES.pattern, *(tool.toolchain_variables for tool in TOOLS.values())]
    return any(re.fullmatch(pattern, variable) for pattern in patterns if pattern)


def _words_in(commands: Sequence[str]) -> set[str]:
    return set(re.findall(r"[\w.+-]+", "\n".join(commands)))


def variables_of(commands: Sequence[str]) -> dict[str, str]:
    """The variables that could shape a build by these commands. A makefile may read any."""
    words = _words_in(commands)
    variables = {}
    for name, value in sorted(os.environ.items()):
        if name in words or not _OF_ONE_RUN.fullmatch(name):
            variables[name] = value
    return variables


def hints_of(variables: Mapping[str, str]) -> dict[str, str]:
    """What a manifest keeps of them, since they may be secrets."""
    return {name: key_of(name, value)[:_HINT_DIGITS] for name, value in variables.items()}


def toolchain(commands: Sequence[str], folder: Path) -> object:
    """The programs that could shape a build by these commands, for its key."""
    words = _words_in(commands)
    programs = list(_BUILD_TOOLS)
    for name in _COMPILER_VARIABLES:
        programs += os.environ.get(name, "").split()
    programs += sorted(words)
    files = [_program_identity(program) for program in programs]
    versions = []
    for command in (tool.version_command for tool in TOOLS.values()):
        if command and shutil.which(command[0]):
            versions.append(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return files, versions, sys.executable, sys.version


def _program_identity(name: str) -> object:
    """A value that changes when the program of this name is replaced."""
    path = shutil.which(name)
    if not path:
        return None
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns
