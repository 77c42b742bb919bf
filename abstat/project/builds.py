"""Building one revision in a clean folder of its own."""

import contextlib
import glob
import hashlib
import itertools
import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from abstat.errors import AbstatError
from abstat.measure.failures import noexec_hint
from abstat.measure.hooks import Hooks
from abstat.model.specs import BenchmarkSpec, PythonVariant, VariantSpec
from abstat.project import checkout, shelf
from abstat.project.environments import Recipe, is_needed, prefer_what_is_installed, recipe_for
from abstat.project.git import Repository, clean_environment
from abstat.project.interpreters import description
from abstat.project.layouts.links import recording
from abstat.project.suite import Suite
from abstat.session import Session

_EMPTY_SUBMODULES = "Submodules are empty; run: git submodule update --init --recursive"
_WHAT_IS_INSTALLED = "The suite's `install` key says what is installed; [] installs nothing."


class BuildFailed(AbstatError):
    pass


@dataclass(frozen=True)
class Project:
    repository: Repository
    folder: Path  # where the suite is, and where its commands run
    suite: Suite
    has_environment: bool = False

    @property
    def subfolder(self) -> Path:
        return self.folder.relative_to(self.repository.top)

    def running(self, specs: Sequence[BenchmarkSpec]) -> "Project":
        return replace(self, has_environment=is_needed(self.suite, specs, self.folder))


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
    interpreter: str | None
    ignored_locks: dict[str, bytes]

    @property
    def tree(self) -> Path:
        return self.root / "tree"

    @property
    def links(self) -> Path:
        return self.root / "links"

    def variant(self, spec: BenchmarkSpec) -> VariantSpec:
        """A suite's benchmark, as this build runs it."""
        (template,) = spec.variants
        changes: dict[str, object] = {
            "name": self.name,
            "directory": str(self.folder),
            "base_env": self.env,
        }
        changes["interpreter"] = self.interpreter
        if self.python and isinstance(template, PythonVariant):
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
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile all that it imports
        env["VIRTUAL_ENV"] = str(root / "venv")
        env["PATH"] = f"{root / 'venv/bin'}{os.pathsep}{env.get('PATH', '')}"
    return env


def _recipe(project: Project, snapshot: checkout.Snapshot, root: Path) -> Recipe:
    recipe, suite = Recipe([], {}), project.suite
    if project.has_environment:

        def read(path: PurePath) -> bytes | None:
            return snapshot.repository.file_at(snapshot.tree, Path(path))

        try:
            recipe = recipe_for(suite, project.folder, project.subfolder, read, root / "venv")
        except AbstatError as error:
            raise BuildFailed(str(error)) from None
    if suite.settings.build:
        recipe.steps.append(suite.settings.build)
    return recipe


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
        old, new = ((kept or scratch) / name for name in ("old", "new"))
        self._roots = itertools.chain([old], itertools.repeat(new))

    def __call__(self, revision: Revision) -> Build:
        project, root = self._project, next(self._roots)
        if revision.commit:
            snapshot = checkout.of_commit(project.repository, revision.commit)
        else:
            snapshot = checkout.of_working_tree(project.repository, self._scratch)
        recipe = _recipe(project, snapshot, root)
        steps, key = recipe.steps, ""
        if self._kept:
            tools = shelf.toolchain("\n".join(steps), os.environ, project.folder)
            sources = snapshot.identity, _carried(project), project.subfolder
            key = shelf.key_of(sources, steps, tools, root, self._records_links)
        if not key or not shelf.stamp_of(root, key):
            self._session.announce(f"building {revision.name}")
            self._build(revision.name, snapshot, root, key, steps)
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
            stamp.get("interpreter"),
            recipe.ignored_locks,
        )

    def _build(
        self, name: str, snapshot: checkout.Snapshot, root: Path, key: str, steps: list[str]
    ) -> None:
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
            for step in steps:
                try:
                    hooks.run(step, f"{name} does not build:", place)
                except AbstatError as error:
                    lines = [str(error)]
                    if snapshot.missing:
                        lines.append(_EMPTY_SUBMODULES)
                    if step != suite.build:
                        lines.append(_WHAT_IS_INSTALLED)
                    raise BuildFailed("\n".join(lines) + noexec_hint()) from None
        interpreter = None
        if project.has_environment:
            prefer_what_is_installed(root / "venv", root / "tree", folder)
            interpreter = description(os.path.realpath(root / "venv/bin/python"))
        shelf.stamp(root, key, sources=sources, began=began, interpreter=interpreter)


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
