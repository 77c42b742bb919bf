"""Telling which Python package a file of benchmarks belongs to."""

from pathlib import Path

from abstat.git.files import Files

PYPROJECT = "pyproject.toml"


def _is_installable(files: Files, folder: Path) -> bool:
    keys = files.toml(folder / PYPROJECT).keys() if files.has(folder / PYPROJECT) else ()
    return files.has(folder / "setup.py") or "project" in keys or "build-system" in keys


def _is_in_a_package(files: Files, path: Path) -> bool:
    return any(_is_installable(files, folder) for folder in path.parents)


def of_this_project(files: Files, paths: list[Path]) -> list[Path]:
    """Benchmarks must be run from the folder of the package that they measure, if there is one."""
    if _is_installable(files, Path()):
        return paths
    if files.subfolder.parts:
        return []
    return [path for path in paths if not _is_in_a_package(files, path)]
