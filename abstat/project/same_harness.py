"""Refusing a harness's suite whose two sides would run the same code, once its rows are listed."""

import re
from collections.abc import Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.model.specs import HarnessRow, HarnessSuiteSpec
from abstat.project.builds import Build
from abstat.project.same_code import EXTERNAL_HINT
from abstat.tools.known import harnesses

_COMMENT = re.compile(r"(^|\s)(//|#).*", re.M)
_ABSOLUTE_PATH = re.compile(r"""(?<=[\s"'`])/[^\s"'`]+""")


def check_own_rows(spec: HarnessSuiteSpec, builds: Sequence[Build], repository_top: Path) -> None:
    """Raise if either side's rows, or the sources that they are built from, are not its own."""
    for side, build in enumerate(builds):
        for suite_row in spec.found:
            if row := suite_row.in_harness[side]:
                _check_row(spec, row, build)
        _check_manifests(spec, build, repository_top)


def _check_row(spec: HarnessSuiteSpec, row: HarnessRow, build: Build) -> None:
    paths = [Path(row.directory), Path(row.directory, row.file)]
    if not harnesses()[spec.tool].interpreter:
        paths.append(Path(row.program))
    for path in paths:
        if not _is_own(path, build):
            raise AbstatError(
                f"{spec.name}: both revisions would run the same code, {path.resolve()}, which is "
                "outside their builds. Name only what is within the project, by its path from the "
                f"suite's folder. {EXTERNAL_HINT}"
            )
    # Node looks in every folder above, so a build cache within the project finds the user's own.
    for path in map(Path, row.arguments):
        if path.is_absolute() and "node_modules" in path.parts and not _is_own(path, build):
            raise AbstatError(
                f"{spec.name}: both revisions would run the same code, {path}. Give the suite a "
                f'`build` that installs their own, such as "npm ci". {EXTERNAL_HINT}'
            )


def _check_manifests(spec: HarnessSuiteSpec, build: Build, repository_top: Path) -> None:
    for manifest in _manifests(spec, build):
        text = _COMMENT.sub("", manifest.read_text(errors="surrogateescape"))
        for path in map(Path, _ABSOLUTE_PATH.findall(text)):
            if path.resolve().is_relative_to(repository_top) and not _is_own(path, build):
                raise AbstatError(
                    f"{spec.name}: both revisions would build the same code, {path}, which "
                    f"{manifest.name} names in {build.name}. Make that path relative. "
                    f"{EXTERNAL_HINT}"
                )


def _manifests(spec: HarnessSuiteSpec, build: Build) -> list[Path]:
    """The files that can redirect a build: those of the rows' packages, and of folders above."""
    folders = {build.folder}
    for suite_row in spec.found:
        folders |= {Path(row.directory) for row in suite_row.in_harness if row}
    for folder in list(folders):
        folders.update(folder.parents)
    manifests = []
    for folder in sorted(folders):
        if folder.is_relative_to(build.tree):
            manifests += [folder / name for name in harnesses()[spec.tool].manifests]
    return [manifest for manifest in manifests if manifest.is_file()]


def _is_own(path: Path, build: Build) -> bool:
    return path.resolve().is_relative_to(build.root)
