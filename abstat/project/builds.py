"""Building one revision in a clean folder of its own."""

import contextlib
import glob
import hashlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure.failures import noexec_hint
from abstat.measure.hooks import Hooks
from abstat.model.specs import BenchmarkSpec, KernelVariant, VariantSpec
from abstat.project import checkout, shelf
from abstat.project.git import Repository, clean_environment
from abstat.project.layouts.links import recording
from abstat.project.suite import Suite, is_python_project
from abstat.session import Session

_EMPTY_SUBMODULES = "Submodules are empty; run: git submodule update --init --recursive"
_WHAT_IS_INSTALLED = "The suite's `install` key says what pip installs; [] installs nothing."


class BuildFailed(AbstatError):
    pass


@dataclass(frozen=True)
class Project:
    repository: Repository
    folder: Path  # where the suite is, and where its commands run
    suite: Suite

    @property
    def subfolder(self) -> Path:
        return self.folder.relative_to(self.repository.top)

    @property
    def has_environment(self) -> bool:
        return self.suite.settings.install is not None or is_python_project(self.folder)


@dataclass(frozen=True)
class Revision:
    name: str
    commit: str | None  # None for the working tree


@dataclass(frozen=True)
class Build:
    name: str
    root: Path  # holds the tree and any environment
    folder: Path
    env: dict[str, str]
    python: str | None
    sources: frozenset[Path]  # the files that were there before the build, relative to the tree
    began: float  # by the files' clock
    is_modified: bool  # it differs from its commit

    @property
    def tree(self) -> Path:
        return self.root / "tree"

    @property
    def links(self) -> Path:
        return self.root / "links"

    def variant(self, spec: BenchmarkSpec) -> VariantSpec:
        """A suite's benchmark, as this build runs it."""
        (template,) = spec.variants
        changes = {"name": self.name, "directory": str(self.folder), "base_env": self.env}
        if self.python and isinstance(template, KernelVariant):
            changes["python"] = self.python
        return template.model_copy(update=changes)

    def alone(self, spec: BenchmarkSpec) -> BenchmarkSpec:
        return spec.model_copy(update={"variants": (self.variant(spec),)})


def files_in(tree: Path) -> frozenset[Path]:
    found: list[Path] = []
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = [name for name in subfolders if name not in (".git", "__pycache__")]
        found += (Path(folder, name).relative_to(tree) for name in names)
    return frozenset(found)


def _environment(project: Project, root: Path) -> dict[str, str]:
    folder = root / "tree" / project.subfolder
    env = {**clean_environment(), "PWD": str(folder)}
    if "CARGO_TARGET_DIR" in env:  # shared, it would leave one build to serve for both
        env["CARGO_TARGET_DIR"] = str(folder / "target")
    if project.has_environment:
        env["VIRTUAL_ENV"] = str(root / "venv")
        env["PATH"] = f"{root / 'venv/bin'}{os.pathsep}{env.get('PATH', '')}"
    return env


def _steps(project: Project, root: Path) -> list[str]:
    suite, steps = project.suite.settings, []
    if project.has_environment:
        steps.append(shlex.join([sys.executable, "-m", "venv", str(root / "venv")]))
        if packages := (".",) if suite.install is None else suite.install:
            steps.append(
                f"python -m pip install --disable-pip-version-check {shlex.join(packages)}"
            )
    return [*steps, suite.build] if suite.build else steps


def _carried(project: Project) -> dict[str, str]:
    """A digest of each file that is carried into both revisions."""
    digests = {}
    for pattern in project.suite.settings.carry:
        for match in sorted(glob.glob(pattern, root_dir=project.folder, recursive=True)):
            path = project.folder / match
            for file in (path, *(path / inner for inner in sorted(files_in(path)))):
                if file.is_file():
                    with file.open("rb") as data:
                        digests[str(file)] = hashlib.file_digest(data, "sha256").hexdigest()
    return digests


class Builder:
    """Builds revisions, in folders whose paths are equally long."""

    def __init__(
        self, project: Project, session: Session, scratch: Path, kept: Path | None, record: bool
    ) -> None:
        self._project, self._session, self._scratch = project, session, scratch
        self._kept, self._records_links = kept, record
        self._roots = iter((kept or scratch) / name for name in ("old", "new"))

    def __call__(self, revision: Revision) -> Build:
        project, root = self._project, next(self._roots)
        if revision.commit:
            snapshot = checkout.of_commit(project.repository, revision.commit)
        else:
            snapshot = checkout.of_working_tree(project.repository, self._scratch)
        steps, key = _steps(project, root), ""
        if self._kept:
            tools = shelf.toolchain("\n".join(steps), os.environ, project.folder)
            sources = snapshot.identity, _carried(project), project.subfolder
            key = shelf.key_of(sources, steps, tools, root, self._records_links)
        if not shelf.stamp_of(root, key):
            self._session.announce(f"building {revision.name}")
            self._build(revision.name, snapshot, root, key)
        stamp = shelf.stamp_of(root, key) or {}
        return Build(
            revision.name,
            root,
            root / "tree" / project.subfolder,
            _environment(project, root),
            shlex.quote(str(root / "venv/bin/python")) if project.has_environment else None,
            frozenset(map(Path, stamp["sources"])),
            stamp["began"],
            snapshot.is_modified,
        )

    def _build(self, name: str, snapshot: checkout.Snapshot, root: Path, key: str) -> None:
        project, session, suite = self._project, self._session, self._project.suite.settings
        shelf.clear(root)
        began, folder = root.stat().st_ctime, root / "tree" / project.subfolder
        checkout.check_out(snapshot, root / "tree")
        folder.mkdir(parents=True, exist_ok=True)
        checkout.carry(suite.carry, project.folder, folder, project.repository.top)
        sources = list(map(str, files_in(root / "tree")))
        env = _environment(project, root)
        if self._records_links:
            env = recording(env, root / "links")
        place = VariantSpec(text="", directory=str(folder), base_env=env)
        hooks = Hooks(session.machine, self._scratch, show_output=session.settings.show_output)
        # Closed at once, so that a compiler's daemon is not running beside the benchmarks.
        with contextlib.closing(hooks):
            for step in _steps(project, root):
                try:
                    hooks.run(step, f"{name} does not build:", place)
                except AbstatError as error:
                    lines = [str(error)]
                    if snapshot.missing:
                        lines.append(_EMPTY_SUBMODULES)
                    if step != suite.build:
                        lines.append(_WHAT_IS_INSTALLED)
                    raise BuildFailed("\n".join(lines) + noexec_hint()) from None
        shelf.stamp(root, key, sources=sources, began=began)


@contextlib.contextmanager
def building(
    project: Project, session: Session, keep_in: str | None = None, *, record_links: bool = False
) -> Iterator[Builder]:
    """The builds go at the end, unless there is a folder to keep them in."""
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(temporary)).resolve()
        kept = stack.enter_context(shelf.opened(keep_in)) if keep_in else None
        yield Builder(project, session, scratch, kept, record_links)
