"""Which of a repository's own JavaScript packages must be built before its benchmarks can run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from abstat.git.files import Files, nested
from abstat.tools.javascript_imports import Imports
from abstat.tools.javascript_manifests import MANIFEST, dependencies_of, manifest_in, workspace_of

_OUTPUT_FOLDERS = {"dist", "build"}  # what is committed there may be stale
_NOT_FOR_NODE = {"types", "typings", "browser", "./package.json"}


def packages_to_build(files: Files, sources: Sequence[Path]) -> list[Path]:
    """The folders in which to run the script `build`, each after those that it depends on."""
    imports = Imports(files)
    manifests = {path.parent: manifest_in(files, path.parent) for path in files.named(MANIFEST)}
    by_name = {each.get("name"): folder for folder, each in reversed(manifests.items())}

    def is_made(path: Path, package: Path) -> bool:
        is_output = not _OUTPUT_FOLDERS.isdisjoint(Path(os.path.relpath(path, package)).parts[:1])
        return is_output or not (imports.file_at(path) or "*" in str(path))

    def has_made_entry(package: Path) -> bool:
        manifest = manifests[package]
        entries = _paths_in(manifest.get("exports") or manifest.get("main"))
        return any(is_made(Path(os.path.normpath(package / each)), package) for each in entries)

    visited = set()
    order = []

    def visit(package: Path, *, is_imported_built: bool = False) -> None:
        if (package, is_imported_built) in visited:
            return
        visited.add((package, is_imported_built))
        needs_build = is_imported_built or has_made_entry(package)
        manifest = manifests[package]
        for name in dependencies_of(manifest) if needs_build else nested(manifest, "dependencies"):
            if by_name.get(name, package) != package:
                visit(by_name[name])
        if needs_build:
            order.append(package)

    for file in sorted(imports.reached_from(sources)):
        for specifier in imports.specifiers(file):
            name = "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])
            if name in by_name:
                visit(by_name[name])
        for path in imports.relative_paths(file):
            package = files.owner(path, MANIFEST)
            if path in manifests:
                visit(path)
            elif package in manifests and is_made(path, package):
                visit(package, is_imported_built=True)

    folders = []
    for package in order:
        builders = [package, workspace_of(files, package)]
        folders += [each for each in builders if "build" in nested(manifests[each], "scripts")][:1]
    return list(dict.fromkeys(folders))


def _paths_in(exports: object) -> Iterator[str]:
    if isinstance(exports, str):
        yield exports
    for condition, target in nested(exports).items():
        if condition not in _NOT_FOR_NODE:
            yield from _paths_in(target)
