"""Clean copies of a commit or of the working tree, submodules included."""

import glob
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.project.git import Repository

_SUBMODULE = "160000"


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
    tags = repository.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (folder / ".git/packed-refs").write_bytes(os.fsencode(tags + "\n" if tags else ""))
    (folder / ".git/HEAD").write_text(f"{commit}\n")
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


def copy_commit(repository: Repository, commit: str, folder: Path) -> list[str]:
    """Returns the submodules that are left empty, because they were never fetched."""
    folder.mkdir(parents=True, exist_ok=True)
    index = folder.with_name(f"{folder.name}.abstat-index")
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    for command in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={folder}/")):
        repository.run(*whole, *command, GIT_INDEX_FILE=str(index))
    index.unlink(missing_ok=True)
    _lend_history(repository, commit, folder)
    missing: list[str] = []
    for entry in repository.entries("ls-tree", "-r", "--full-tree", commit):
        details, _, path = entry.partition("\t")
        mode, _, pinned = details.split()
        if mode != _SUBMODULE:
            continue
        if (inner := _submodule(repository, commit, path)) is None:
            missing.append(path)
        elif inner.commit(pinned) is None:
            raise AbstatError(
                f"submodule {path} lacks commit {pinned[:10]}; "
                f"run: git -C {path} fetch origin {pinned}"
            )
        else:
            missing += (f"{path}/{name}" for name in copy_commit(inner, pinned, folder / path))
    return missing


def _copy_file(source: Path, target: Path, *, keep_time: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_symlink() or target.is_file():
        target.unlink()
    (shutil.copy2 if keep_time else shutil.copy)(source, target, follow_symlinks=False)


def copy_working_tree(repository: Repository, folder: Path) -> list[str]:
    """What `git add -A` would commit. Returns the submodules that are empty."""
    folder.mkdir(parents=True, exist_ok=True)
    missing: list[str] = []
    # Untracked files keep their old times, so that make rebuilds a stale product among them.
    for listing, keep_time in ((("--others", "--exclude-standard"), True), (("--cached",), False)):
        for name in dict.fromkeys(repository.entries("ls-files", *listing)):
            source = repository.top / name
            if source.is_symlink() or source.is_file():
                _copy_file(source, folder / name, keep_time=keep_time)
            elif (source / ".git").exists():
                inner = copy_working_tree(Repository(source), folder / name)
                missing += (f"{name}/{path}" for path in inner)
            elif source.is_dir():
                missing.append(name)
    if head := repository.commit("HEAD"):
        _lend_history(repository, head, folder)
    return missing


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
                _copy_file(origin.resolve(), copy, keep_time=False)
