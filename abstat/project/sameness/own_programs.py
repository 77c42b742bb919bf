"""Refusing a benchmark whose programs, as the survey found them, are not each side's own."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.elf import is_binary
from abstat.model.specs import BenchmarkSpec, ToolRow
from abstat.project.building.builds import Build
from abstat.project.sameness.own_code import EXTERNAL_HINT, SCRIPT
from abstat.project.survey.traces import programs_of
from abstat.tools.known import tool_for

_COMMENT = re.compile(r"(^|\s)(//|#).*", re.M)
_ABSOLUTE_PATH = re.compile(r"""(?<=[\s"'`])/[^\s"'`]+""")


def check_own_programs(
    spec: BenchmarkSpec,
    files_used: Sequence[Collection[Path]],
    builds: Sequence[Build],
    repository_top: Path,
) -> None:
    """Raise if a side runs a program, or builds it from sources, that are not its own."""
    _check_products(spec.name, files_used, builds)
    if not programs_of(spec, side=-1):
        return
    for side, build in enumerate(builds):
        for suite_row in spec.found:
            if row := suite_row.sides[side]:
                _check_row(spec, row, build)
        _check_manifests(spec, build, repository_top)


def _check_products(
    name: str, files_used: Sequence[Collection[Path]], builds: Sequence[Build]
) -> None:
    """Raise if both sides run a program that a build wrote, which can be only one side's."""
    old_files = {file.resolve() for file in files_used[0]}
    new_files = {file.resolve() for file in files_used[1]}
    for path in sorted(old_files & new_files):
        is_program = os.access(path, os.X_OK) or SCRIPT.fullmatch(path.name) or is_binary(path)
        if is_program and any(
            build.began <= path.stat().st_ctime <= build.ended for build in builds
        ):
            raise AbstatError(
                f"{name}: both revisions would run the same code, {path}, which one of the builds "
                "wrote. Make the build write inside the project; for cargo, remove target-dir or "
                f"set CARGO_TARGET_DIR=target. {EXTERNAL_HINT}"
            )


def _check_row(spec: BenchmarkSpec, row: ToolRow, build: Build) -> None:
    for path in (Path(row.directory), Path(row.directory, row.file), Path(row.program)):
        if not _is_own(path, build):
            raise AbstatError(
                f"{spec.name}: both revisions would run the same code, {path.resolve()}, which is "
                "outside their builds. Name only what is within the project, by its path from the "
                f"suite's folder. {EXTERNAL_HINT}"
            )


def _check_manifests(spec: BenchmarkSpec, build: Build, repository_top: Path) -> None:
    for manifest in _manifests(spec, build):
        text = _COMMENT.sub("", manifest.read_text(errors="surrogateescape"))
        for path in map(Path, _ABSOLUTE_PATH.findall(text)):
            if path.resolve().is_relative_to(repository_top) and not _is_own(path, build):
                raise AbstatError(
                    f"{spec.name}: both revisions would build the same code, {path}, which "
                    f"{manifest.name} names in {build.name}. Make that path relative. "
                    f"{EXTERNAL_HINT}"
                )


def _manifests(spec: BenchmarkSpec, build: Build) -> list[Path]:
    """The files that can redirect a build: those of the rows' packages, and of folders above."""
    folders = {build.folder}
    for suite_row in spec.found:
        folders |= {Path(row.directory) for row in suite_row.sides if row}
    for folder in list(folders):
        folders.update(folder.parents)
    manifests = []
    for folder in sorted(folders):
        if folder.is_relative_to(build.tree):
            manifests += [folder / name for name in tool_for(spec.tool).manifests]
    return [manifest for manifest in manifests if manifest.is_file()]


def _is_own(path: Path, build: Build) -> bool:
    return path.resolve().is_relative_to(build.root)
