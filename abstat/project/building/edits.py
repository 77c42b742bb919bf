"""The edits by which a revision differs from a kept build, where they can be made in place.

A user's own `build` always starts clean, since a makefile may not know all that depends on a file.
"""

import csv
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from abstat.git.checkout import Snapshot
from abstat.project.building import inventory
from abstat.project.building.build_cache import Manifest
from abstat.project.building.builds import TREE, VENV
from abstat.project.project import Project
from abstat.tools.known import tool_for

_HEAD = ""  # in place of a path, for the commit, which a build may ask git about
_PYTHON = ".py"
_INSTALLED = re.compile(rf"(?:{VENV}/.*/site-packages|{TREE}/(?:.*/)?build/lib[^/]*)/(.*)")
_COMPILED = (".so", ".c", ".cpp")
_NO_CODE = re.compile(r"\.dist-info/|^\.\./|\.pth$|\.pyc$|__editable__")
_VERSION_FILE = re.compile(r"/_*version_*\.py$")
_BUILD_SETTINGS = ("setup.*", "pyproject.toml", "**/meson.build", "**/CMakeLists.txt")

Edits = Mapping[Path, bytes]
"""New contents, by the path from a build's root."""


def tree_of(snapshot: Snapshot) -> dict[str, str]:
    """Each file's mode, kind and hash, by its path."""
    submodules = [each and each.identity for each in snapshot.submodules.values()]
    tree = {_HEAD: repr((snapshot.head, submodules))}
    for item in snapshot.repository.listing("ls-tree", "-r", "--full-tree", snapshot.tree):
        about, _, path = item.partition("\t")
        tree[path] = about
    return tree


def edits_since(kept: Manifest, root: Path, snapshot: Snapshot, project: Project) -> Edits | None:
    """What to write in a kept build. None unless only the text of some sources has changed."""
    tree = tree_of(snapshot)
    if tree.keys() != kept.tree.keys():
        return None
    suffixes = {_PYTHON} if project.has_environment else set()
    for definition in project.suite.definitions.values():
        suffixes.update(tool_for(definition.spec.tool).source_suffixes)
    edits: dict[Path, bytes] = {}
    changed = [name for name in tree if tree[name] != kept.tree[name]]
    for name in changed:
        source = Path(name)
        is_plain_file = all(each[name].startswith("100644") for each in (tree, kept.tree))
        contents = snapshot.repository.file_at(snapshot.tree, source) if is_plain_file else None
        copies = _installed_copies(source, kept) if source.suffix == _PYTHON else []
        if contents is None or source.suffix not in suffixes or copies is None:
            return None
        if source.suffix == _PYTHON and _may_shape_the_package(source, kept, root):
            return None
        edits |= dict.fromkeys([TREE / source, *copies], contents)
    return edits


def made_in_tree(kept: Manifest, suffixes: Collection[str]) -> list[str]:
    """The files with these endings that a build has added to the project's own."""
    own = [name.removeprefix(f"{TREE}/") for name in kept.contents if name.startswith(f"{TREE}/")]
    added = [name for name in own if name not in kept.tree and "node_modules/" not in name]
    return [f"{TREE}/{name}" for name in added if Path(name).suffix in suffixes]


def _may_shape_the_package(source: Path, kept: Manifest, root: Path) -> bool:
    """Whether installing has made a file that could have come from this Python file."""
    made = made_in_tree(kept, [_PYTHON, *_COMPILED])
    for about in root.glob(f"{VENV}/lib/*/site-packages/*.dist-info/direct_url.json"):
        packages = about.parent.parent.relative_to(root)
        listed = csv.reader(about.with_name("RECORD").read_text().splitlines())
        made += [f"{packages}/{name}" for name, *_ in listed if not _NO_CODE.search(name)]
    sources = {inventory.digest_of(f"{TREE}/{name}", kept.contents) for name in kept.tree}
    made = [name for name in made if inventory.digest_of(name, kept.contents) not in sources]
    made = [name for name in made if not _VERSION_FILE.search(name)]
    if not all(name.endswith(_COMPILED) for name in made):
        return True
    # Compiled code comes from a Python file only where the build's settings name that file.
    settings = [file for name in _BUILD_SETTINGS for file in (root / TREE).glob(name)]
    named = re.compile(rf"\b{re.escape(source.stem)}\b".encode())
    return bool(made) and any(named.search(file.read_bytes()) for file in settings)


def _installed_copies(source: Path, kept: Manifest) -> list[Path] | None:
    """Where installing has copied a Python file. None if it may have done more with the file."""
    for name in kept.contents:
        if name.endswith(".so") and Path(name).name.startswith(f"{source.stem}."):
            return None
    copies = []
    for copy in inventory.copies_of(f"{TREE}/{source}", kept.contents):
        module = _INSTALLED.fullmatch(copy)
        if module and f"/{source}".endswith(f"/{module[1]}"):
            copies.append(Path(copy))
    is_installed_at_all = any(name.endswith("/direct_url.json") for name in kept.contents)
    is_in_a_package = str(source.with_name("__init__.py")) in kept.tree
    # Any other file could be a part of the build, as setup.py is.
    return copies if copies or is_in_a_package or not is_installed_at_all else None


def write_edits(edits: Edits, root: Path) -> None:
    """Write the files, and remove any bytecode of theirs."""
    for path, contents in edits.items():
        file = root / path
        file.unlink()  # an installer may have linked it to its cache
        file.write_bytes(contents)
        for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*"):
            bytecode.unlink()
