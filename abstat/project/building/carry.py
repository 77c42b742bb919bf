"""The suite's `carry` key: files that every revision takes from the working tree."""

import glob
import hashlib
import os
import shutil
from pathlib import Path

from abstat.errors import AbstatError
from abstat.project.building.builds import files_in
from abstat.project.project import Project


def carry_into(project: Project, target: Path) -> None:
    """Replace what the patterns match in `target`, a copy of the suite's folder."""
    for pattern in project.suite.settings.carry:
        path = Path(os.path.normpath(project.folder / pattern))
        holds_the_suite = project.folder.is_relative_to(path)
        if holds_the_suite or not path.is_relative_to(project.repository.top):
            raise AbstatError(f"carry: {pattern!r} should name files within the repository")
        matches = _matches(project, pattern)
        if not matches:
            raise AbstatError(f"carry: {pattern!r} matches nothing in the working tree")
        for name in matches:
            _replace(target / name, project.folder / name)
            _relink_within_copy(target / name, project, target)


def carried_digests(project: Project) -> dict[str, str]:
    """A digest of each file that is carried, by its path."""
    digests = {}
    for pattern in project.suite.settings.carry:
        for name in sorted(_matches(project, pattern)):
            path = project.folder / name
            contents = [path / inner for inner in sorted(files_in(path))]
            for file in [path, *contents]:
                if file.is_file():
                    digests[str(file)] = _digest(file)
    return digests


def _matches(project: Project, pattern: str) -> list[str]:
    return glob.glob(pattern, root_dir=project.folder, recursive=True)


def _digest(file: Path) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()


def _relink_within_copy(carried: Path, project: Project, target: Path) -> None:
    """Point absolute links into the working tree at the copy, or both sides would run its code."""
    if carried.resolve() != Path(os.path.normpath(carried)):  # it may be among the user's files
        return
    for folder, subfolders, files in os.walk(carried):
        for link in (Path(folder, name) for name in (*subfolders, *files)):
            if not link.is_symlink() or not link.readlink().is_absolute():
                continue
            destination = link.resolve()
            if not destination.is_relative_to(project.repository.top):
                continue
            in_copy = Path(os.path.normpath(target / os.path.relpath(destination, project.folder)))
            if in_copy.exists():
                link.unlink()
                link.symlink_to(in_copy)


def _replace(copy: Path, original: Path) -> None:
    # Through a symbolic link, the copy's path could lead back to the user's own files.
    if copy.is_symlink():
        copy.unlink()
    if copy.parent.resolve() != Path(os.path.normpath(copy.parent)):
        return
    if original.is_dir():
        shutil.rmtree(copy, ignore_errors=True)
        ignored = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(original, copy, symlinks=True, ignore=ignored, copy_function=shutil.copy)
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if copy.is_file():
        copy.unlink()
    shutil.copy(original.resolve(), copy, follow_symlinks=False)
