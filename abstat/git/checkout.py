"""Clean copies of a commit or of the working tree, submodules included.

The working tree is first made into a git tree, so that both sides are checked out by the same
command, each under its own attributes, and can differ only by the change.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.repository import Repository

_SUBMODULE_MODE = "160000"  # as `git ls-tree` prints it
# Groups of git's settings, which override the user's.
_PRIVATE_INDEX = ("core.splitIndex=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_WHOLE_TREE = ("core.sparseCheckout=false", "index.sparse=false", "submodule.recurse=false")
_QUICK_ADD = ("core.looseCompression=0", "core.safecrlf=false", "advice.addEmbeddedRepo=false")


@dataclass(frozen=True)
class Snapshot:
    """The files of a revision, as a git tree that can be checked out."""

    repository: Repository
    tree: str
    head: str | None  # the commit that it is, or that it changes
    submodules: Mapping[str, "Snapshot | None"]  # by path; None for one that was never fetched
    untracked: Sequence[str] = ()

    @property
    def identity(self) -> object:
        """A value that is equal only for snapshots that give the same copy."""
        submodules = {path: inner and inner.identity for path, inner in self.submodules.items()}
        return self.tree, self.head, submodules

    @property
    def lacks_submodules(self) -> bool:
        """True if a submodule, at any depth, was never fetched."""
        return any(inner is None or inner.lacks_submodules for inner in self.submodules.values())

    @property
    def is_modified(self) -> bool:
        """True if it, or one of its submodules, differs from its commit."""
        if self.head is None:
            return True
        if self.tree != self.repository.try_run("rev-parse", f"{self.head}^{{tree}}"):
            return True
        return any(inner and inner.is_modified for inner in self.submodules.values())


def of_commit(repository: Repository, commit: str) -> Snapshot:
    """A commit's files, with each submodule at the commit that it pins."""
    tree = repository.run("rev-parse", f"{commit}^{{tree}}")
    submodules = {}
    for path, pinned in _pinned_submodules(repository, tree).items():
        submodules[path] = _as_pinned(repository, tree, path, pinned)
    return Snapshot(repository, tree, commit, submodules)


def of_working_tree(repository: Repository, scratch: Path) -> Snapshot:
    """What `git add -A` would commit. Its new objects go in `scratch`, not in the repository."""
    objects = Path(tempfile.mkdtemp(dir=scratch))
    untracked = repository.listing("ls-files", "--others", "--exclude-standard")
    tree = _write_working_tree(repository, objects)
    repository = repository.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=str(objects))
    submodules: dict[str, Snapshot | None] = {}
    for path, pinned in _pinned_submodules(repository, tree).items():
        if (repository.top / path / ".git").exists():
            submodules[path] = of_working_tree(Repository(repository.top / path), scratch)
        else:
            submodules[path] = _as_pinned(repository, tree, path, pinned)
    return Snapshot(repository, tree, repository.commit("HEAD"), submodules, untracked)


def check_out(snapshot: Snapshot, folder: Path) -> None:
    """Write a snapshot's files into a folder, which becomes a repository of its own."""
    repository = snapshot.repository
    index = folder.with_name(f"{folder.name}.abstat-index")
    folder.mkdir(parents=True, exist_ok=True)
    copy = repository.with_variables(
        folder,
        GIT_DIR=repository.fact("--absolute-git-dir"),
        GIT_WORK_TREE=str(folder),
        GIT_INDEX_FILE=str(index),
    )
    # Unlike checkout-index, this fetches all that a partial clone lacks at once.
    copy.run(*_flags(*_PRIVATE_INDEX, *_WHOLE_TREE), "read-tree", "--reset", "-u", snapshot.tree)
    index.unlink(missing_ok=True)
    # Untracked files keep their old times, so that make rebuilds a stale product among them.
    for name in snapshot.untracked:
        file = folder / name
        if file.is_file() and not file.is_symlink():
            changed = (repository.top / name).stat().st_mtime
            os.utime(file, (changed, changed))
    if snapshot.head:
        _share_history(repository, snapshot.head, folder)
    for path, inner in snapshot.submodules.items():
        if inner:
            check_out(inner, folder / path)


def _flags(*settings: str) -> list[str]:
    """The flags that give git these settings."""
    flags = []
    for setting in settings:
        flags += ["-c", setting]
    return flags


def _git_path(repository: Repository, name: str) -> Path:
    return repository.top / repository.fact("--git-path", name)


def _borrow_objects(repository: Repository, objects: Path) -> None:
    """Let another store of objects read the repository's."""
    lender = _git_path(repository, "objects")
    (objects / "info").mkdir(exist_ok=True)
    (objects / "info/alternates").write_bytes(os.fsencode(lender) + b"\n")


def _write_working_tree(repository: Repository, objects: Path) -> str:
    """Stage everything in a copy of the index, and return the hash of its tree."""
    index = objects / "index"
    users_index = _git_path(repository, "index")
    if users_index.exists():
        shutil.copy2(users_index, index)
    _borrow_objects(repository, objects)
    staging = repository.with_variables(
        GIT_INDEX_FILE=str(index), GIT_OBJECT_DIRECTORY=str(objects)
    )
    add = ["add", "--all"]
    if repository.try_run("config", "--bool", "core.sparseCheckout") == "true":
        add.append("--sparse")
    staging.run(*_flags(*_PRIVATE_INDEX, *_QUICK_ADD), *add)
    return staging.run(*_flags(*_PRIVATE_INDEX), "write-tree", "--missing-ok")


def _share_history(repository: Repository, commit: str, folder: Path) -> None:
    """Give a copy its own repository, on borrowed objects, for `git describe` in builds."""
    copy = Repository(folder)
    object_format = repository.fact("--show-object-format")
    copy.run("init", "--quiet", "--template=", f"--object-format={object_format}")
    _borrow_objects(repository, folder / ".git/objects")
    shallow = _git_path(repository, "shallow")
    if shallow.exists():
        shutil.copy(shallow, folder / ".git/shallow")
    tags = repository.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    if tags:
        copy.run("update-ref", "--stdin", input=f"{tags}\n")
    copy.run("update-ref", "--no-deref", "HEAD", commit)
    copy.try_run("read-tree", commit)


def _pinned_submodules(repository: Repository, tree: str) -> dict[str, str]:
    """The commit of each submodule, by its path."""
    pinned = {}
    for item in repository.listing("ls-tree", "-r", "--full-tree", tree):
        about, _, path = item.partition("\t")
        mode, _, commit = about.split()
        if mode == _SUBMODULE_MODE:
            pinned[path] = commit
    return pinned


def _submodule_repository(repository: Repository, tree: str, path: str) -> Repository | None:
    """A submodule's repository, which remains under .git when the working tree no longer has it."""
    if (repository.top / path / ".git").exists():
        return Repository(repository.top / path)
    paths = repository.try_run(
        "config", "--blob", f"{tree}:.gitmodules", "--get-regexp", r"\.path$"
    )
    if paths is None:
        return None
    for line in paths.splitlines():
        key, _, value = line.partition(".path ")
        name = key.removeprefix("submodule.")
        git_folder = _git_path(repository, f"modules/{name}")
        if value == path and git_folder.is_dir():
            return Repository(git_folder, GIT_DIR=str(git_folder), GIT_WORK_TREE=str(git_folder))
    return None


def _as_pinned(repository: Repository, tree: str, path: str, pinned: str) -> Snapshot | None:
    """A submodule at its pinned commit, or None if it was never fetched."""
    submodule = _submodule_repository(repository, tree, path)
    if submodule is None:
        return None
    if submodule.commit(pinned) is None:
        raise AbstatError(
            f"submodule {path} lacks commit {pinned[:10]}; run: git -C {path} fetch origin {pinned}"
        )
    return of_commit(submodule, pinned)
