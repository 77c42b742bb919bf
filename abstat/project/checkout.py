"""Clean copies of a commit or of the working tree, submodules included.

The working tree is first made into a git tree, so that both sides are checked out by the same
command, each under its own attributes, and can differ only by the change.
"""

import glob
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.project.git import Repository

_SUBMODULE = "160000"
_OWN_INDEX = ("core.splitIndex=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_WHOLE = ("core.sparseCheckout=false", "index.sparse=false", "submodule.recurse=false")
_QUICK = ("core.looseCompression=0", "core.safecrlf=false", "advice.addEmbeddedRepo=false")


@dataclass(frozen=True)
class Snapshot:
    repository: Repository
    tree: str
    head: str | None
    submodules: Mapping[str, "Snapshot | None"]  # None for one that was never fetched
    untracked: Sequence[str] = ()

    @property
    def identity(self) -> object:
        inner = {path: own and own.identity for path, own in self.submodules.items()}
        return self.tree, self.head, inner

    @property
    def missing(self) -> bool:
        return any(own is None or own.missing for own in self.submodules.values())

    @property
    def is_modified(self) -> bool:
        committed = self.head and self.repository.ask("rev-parse", f"{self.head}^{{tree}}")
        return self.tree != committed or any(s and s.is_modified for s in self.submodules.values())


def _settings(*groups: Sequence[str]) -> list[str]:
    return [word for group in groups for setting in group for word in ("-c", setting)]


def _git_path(repository: Repository, name: str) -> Path:
    return repository.top / repository.run("rev-parse", "--git-path", name)


def _lend_history(repository: Repository, commit: str, folder: Path) -> None:
    """Give a copy its own repository, on borrowed objects, for `git describe` in builds."""
    copy = Repository(folder)
    kind = repository.run("rev-parse", "--show-object-format")
    copy.run("init", "--quiet", "--template=", f"--object-format={kind}")
    objects = _git_path(repository, "objects")
    (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    if (shallow := _git_path(repository, "shallow")).exists():
        shutil.copy(shallow, folder / ".git/shallow")
    tags = repository.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    copy.run("update-ref", "--stdin", input=tags and f"{tags}\n")
    copy.run("update-ref", "--no-deref", "HEAD", commit)
    copy.ask("read-tree", commit)


def _submodule(repository: Repository, commit: str, path: str) -> Repository | None:
    """Its repository, which remains under .git even where the working tree no longer has it."""
    if (repository.top / path / ".git").exists():
        return Repository(repository.top / path)
    listing = repository.ask(
        "config", "--blob", f"{commit}:.gitmodules", "--get-regexp", r"\.path$"
    )
    for line in (listing or "").splitlines():
        key, _, value = line.partition(".path ")
        store = _git_path(repository, f"modules/{key.removeprefix('submodule.')}")
        if value == path and store.is_dir():
            return Repository(store, GIT_DIR=str(store), GIT_WORK_TREE=str(store))
    return None


def _pinned_submodules(repository: Repository, tree: str) -> dict[str, str]:
    entries = (e.partition("\t") for e in repository.entries("ls-tree", "-r", "--full-tree", tree))
    return {path: about.split()[2] for about, _, path in entries if about.startswith(_SUBMODULE)}


def _as_pinned(repository: Repository, tree: str, path: str, pinned: str) -> Snapshot | None:
    if (inner := _submodule(repository, tree, path)) is None:
        return None
    if inner.commit(pinned) is None:
        raise AbstatError(
            f"submodule {path} lacks commit {pinned[:10]}; run: git -C {path} fetch origin {pinned}"
        )
    return of_commit(inner, pinned)


def of_commit(repository: Repository, commit: str) -> Snapshot:
    tree = repository.run("rev-parse", f"{commit}^{{tree}}")
    pins = _pinned_submodules(repository, tree).items()
    inner = {path: _as_pinned(repository, tree, path, pinned) for path, pinned in pins}
    return Snapshot(repository, tree, commit, inner)


def of_working_tree(repository: Repository, scratch: Path) -> Snapshot:
    """What `git add -A` would commit. Its new objects go in `scratch`, not in the repository."""
    objects = Path(tempfile.mkdtemp(dir=scratch))
    index = objects / "index"
    if (own_index := _git_path(repository, "index")).exists():
        shutil.copy2(own_index, index)
    untracked = repository.entries("ls-files", "--others", "--exclude-standard")
    (objects / "info").mkdir()
    (objects / "info/alternates").write_bytes(os.fsencode(_git_path(repository, "objects")) + b"\n")
    staging = repository.having(GIT_INDEX_FILE=str(index), GIT_OBJECT_DIRECTORY=str(objects))
    is_sparse = repository.ask("config", "--bool", "core.sparseCheckout") == "true"
    staging.run(
        *_settings(_OWN_INDEX, _QUICK), "add", "--all", *(["--sparse"] if is_sparse else [])
    )
    tree = staging.run(*_settings(_OWN_INDEX), "write-tree", "--missing-ok")
    repository = repository.having(GIT_ALTERNATE_OBJECT_DIRECTORIES=str(objects))
    inner: dict[str, Snapshot | None] = {}
    for path, pinned in _pinned_submodules(repository, tree).items():
        if (repository.top / path / ".git").exists():
            inner[path] = of_working_tree(Repository(repository.top / path), scratch)
        else:
            inner[path] = _as_pinned(repository, tree, path, pinned)
    return Snapshot(repository, tree, repository.commit("HEAD"), inner, untracked)


def check_out(snapshot: Snapshot, folder: Path) -> None:
    repository, index = snapshot.repository, folder.with_name(f"{folder.name}.abstat-index")
    folder.mkdir(parents=True, exist_ok=True)
    copy = repository.having(
        folder,
        GIT_DIR=repository.run("rev-parse", "--absolute-git-dir"),
        GIT_WORK_TREE=str(folder),
        GIT_INDEX_FILE=str(index),
    )
    # Unlike checkout-index, this fetches all that a partial clone lacks at once.
    copy.run(*_settings(_OWN_INDEX, _WHOLE), "read-tree", "--reset", "-u", snapshot.tree)
    index.unlink(missing_ok=True)
    # Untracked files keep their old times, so that make rebuilds a stale product among them.
    for name in snapshot.untracked:
        if (folder / name).is_file() and not (folder / name).is_symlink():
            changed = (repository.top / name).stat().st_mtime
            os.utime(folder / name, (changed, changed))
    if snapshot.head:
        _lend_history(repository, snapshot.head, folder)
    for path, inner in snapshot.submodules.items():
        if inner:
            check_out(inner, folder / path)


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_symlink() or target.is_file():
        target.unlink()
    shutil.copy(source, target, follow_symlinks=False)


def carry(patterns: Sequence[str], source: Path, target: Path, top: Path) -> None:
    """Replace what the patterns match in a copy with what the working tree has."""
    for pattern in patterns:
        inside = Path(os.path.normpath(source / pattern))
        if not inside.is_relative_to(top) or inside in (source, *source.parents):
            raise AbstatError(f"carry: {pattern!r} should name files within the repository")
        matches = glob.glob(pattern, root_dir=source, recursive=True)
        if not matches:
            raise AbstatError(f"carry: {pattern!r} matches nothing in the working tree")
        for name in matches:
            origin, copy = source / name, target / name
            # Through a link, the copy's path could lead back to the user's own files.
            if copy.is_symlink():
                copy.unlink()
            if copy.parent.resolve() != Path(os.path.normpath(copy.parent)):
                continue
            if origin.is_dir():
                shutil.rmtree(copy, ignore_errors=True)
                ignored = shutil.ignore_patterns("__pycache__", ".git")
                shutil.copytree(
                    origin, copy, symlinks=True, ignore=ignored, copy_function=shutil.copy
                )
            else:
                _copy_file(origin.resolve(), copy)
