"""What a finished build holds, so that one that is kept can start clean."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from abstat.machine.javascript_calls import RECORDINGS
from abstat.project.building.builds import TREE, VENV

_INSTALLED = re.compile("/(node_modules|site-packages)/")
_STAMP = " @"  # in a file's description, before what any write would change
# Python and abstat check these themselves, and making them again is slow.
_NOT_HELD = (".git", "__pycache__", RECORDINGS)


def contents_of(root: Path, earlier: Mapping[str, str] | None = None) -> dict[str, str]:
    """A description of each path in a build's tree and environment, from its root."""
    known = earlier or {}
    return {name: _description(root, name, known.get(name, "")) for name in _names_in(root)}


def restore(root: Path, contents: Mapping[str, str]) -> bool:
    """Remove what a build has gained since it held this. False if it has lost or changed any."""
    try:
        for name, earlier in contents.items():
            if _unstamped(_description(root, name, earlier)) != _unstamped(earlier):
                return False
        for name in list(_names_in(root)):
            if name not in contents and os.path.lexists(root / name):
                remove(root / name)
    except OSError:
        return False
    return True


def digest_of(name: str, contents: Mapping[str, str]) -> str:
    """What tells a file's bytes from others'. Empty if the build lacks the file."""
    return _unstamped(contents.get(name, "")).removeprefix("program ")


def copies_of(name: str, contents: Mapping[str, str]) -> list[str]:
    """The other files that have one file's last name and bytes."""
    ending = f"/{os.path.basename(name)}"
    namesakes = [other for other in contents if other.endswith(ending) and other != name]
    digest = _unstamped(contents.get(name, ""))
    return [other for other in namesakes if _unstamped(contents[other]) == digest]


def has_stale_copy(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """Whether a file has changed, and an installed copy of the file has not."""

    def has_changed(name: str) -> bool:
        return _unstamped(after.get(name, "")) != _unstamped(before[name])

    for name in filter(has_changed, before):
        installed = [each for each in copies_of(name, before) if _INSTALLED.search(each)]
        if not all(map(has_changed, installed)):
            return True
    return False


def remove(path: Path) -> None:
    """Remove a file or a folder, even if parts of it are read-only, as Go's modules are."""
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    path.chmod(stat.S_IRWXU)
    for folder, subfolders, _ in os.walk(path):
        for subfolder in (Path(folder, name) for name in subfolders):
            if not subfolder.is_symlink():
                subfolder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)


def _names_in(root: Path) -> Iterator[str]:
    """All but git's own files, which even a question to git may rewrite, and the caches."""
    for top in (TREE, VENV):
        for folder, subfolders, files in os.walk(root / top):
            subfolders[:] = [name for name in subfolders if name not in _NOT_HELD]
            place = os.path.relpath(folder, root)
            yield from (f"{place}/{name}" for name in (*subfolders, *files))


def _unstamped(description: str) -> str:
    return description if description.startswith("link") else description.partition(_STAMP)[0]


def _description(root: Path, name: str, earlier: str) -> str:
    """By contents, since a CI system's cache may not keep dates. An untouched file is not read."""
    path = f"{root}/{name}"
    status = os.lstat(path)
    mode = status.st_mode
    if stat.S_ISLNK(mode):
        return f"link to {os.readlink(path)}"
    if stat.S_ISDIR(mode):
        return "folder"
    stamp = f"{_STAMP}{status.st_ino} {status.st_size} {status.st_ctime_ns}"
    if earlier.endswith(stamp):
        return earlier
    if not stat.S_ISREG(mode) or not os.access(path, os.R_OK):
        return stat.filemode(mode)
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha1").hexdigest()
    return f"program {digest}{stamp}" if mode & stat.S_IXUSR else f"{digest}{stamp}"
