"""What a finished build holds, so that one that is kept can start clean."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from abstat.project.building.builds import TREE, VENV


def contents_of(root: Path) -> dict[str, str]:
    """A description of each path in a build's tree and environment, from its root."""
    return {str(path.relative_to(root)): _description(path) for path in _paths_in(root)}


def restore(root: Path, contents: Mapping[str, str]) -> bool:
    """Remove what a build has gained since it held this. False if it has lost or changed any."""
    try:
        for name, description in contents.items():
            if _description(root / name) != description:
                return False
        for path in list(_paths_in(root)):
            if str(path.relative_to(root)) not in contents and os.path.lexists(path):
                remove(path)
    except OSError:
        return False
    return True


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


def _paths_in(root: Path) -> Iterator[Path]:
    """All but git's own files, which even a question to git may rewrite."""
    for top in (TREE, VENV):
        for folder, subfolders, files in os.walk(root / top):
            subfolders[:] = [name for name in subfolders if name != ".git"]
            yield from (Path(folder, name) for name in (*subfolders, *files))


def _description(path: Path) -> str:
    """By contents, since a CI system's cache may not keep dates."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link to {path.readlink()}"
    if stat.S_ISDIR(mode):
        return "folder"
    if not stat.S_ISREG(mode) or not os.access(path, os.R_OK):
        return stat.filemode(mode)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha1").hexdigest()
    return f"program {digest}" if mode & stat.S_IXUSR else digest
