"""Building one revision in a clean folder of its own."""

import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure.failures import noexec_hint
from abstat.measure.hooks import Hooks
from abstat.model.specs import BenchmarkSpec, KernelVariant, VariantSpec
from abstat.project import checkout
from abstat.project.git import Repository, clean_environment
from abstat.project.suite import Suite, is_python_project
from abstat.session import Session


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

    @property
    def tree(self) -> Path:
        return self.root / "tree"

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


def _build(project: Project, revision: Revision, root: Path, hooks: Hooks) -> Build:
    repository, suite, tree = project.repository, project.suite.settings, root / "tree"
    if revision.commit:
        missing = checkout.copy_commit(repository, revision.commit, tree)
    else:
        missing = checkout.copy_working_tree(repository, tree)
    folder = tree / project.subfolder
    folder.mkdir(parents=True, exist_ok=True)
    checkout.carry(suite.carry, project.folder, folder, repository.top)
    sources = files_in(tree)

    env = {**clean_environment(), "PWD": str(folder)}
    if "CARGO_TARGET_DIR" in env:  # shared, it would leave one build to serve for both
        env["CARGO_TARGET_DIR"] = str(folder / "target")
    steps, python = [], None
    if suite.install is not None or is_python_project(project.folder):
        venv = root / "venv"
        python = shlex.quote(str(venv / "bin/python"))
        env |= {
            "VIRTUAL_ENV": str(venv),
            "PATH": f"{venv / 'bin'}{os.pathsep}{env.get('PATH', '')}",
        }
        steps.append(shlex.join([sys.executable, "-m", "venv", str(venv)]))
        if packages := (".",) if suite.install is None else suite.install:
            steps.append(
                f"python -m pip install --disable-pip-version-check {shlex.join(packages)}"
            )
    place = VariantSpec(text="", directory=str(folder), base_env=env)
    try:
        for step in (*steps, suite.build):
            hooks.run(step, f"{revision.name} does not build:", place)
    except AbstatError as error:
        lines = [str(error)]
        if missing:
            lines.append("Submodules are empty; run: git submodule update --init --recursive")
        if step != suite.build:
            lines.append("The suite's `install` key says what pip installs; [] installs nothing.")
        raise BuildFailed("\n".join(lines) + noexec_hint()) from None
    return Build(revision.name, root, folder, env, python, sources)


@contextlib.contextmanager
def building(project: Project, session: Session) -> Iterator[Callable[[Revision], Build]]:
    """A way to build revisions, in folders whose paths are equally long. All go at the end."""
    with tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()

        def build(revision: Revision) -> Build:
            session.announce(f"building {revision.name}")
            hooks = Hooks(session.machine, scratch, show_output=session.settings.show_output)
            # Closed at once, so that a compiler's daemon is not running beside the benchmarks.
            with contextlib.closing(hooks):
                return _build(project, revision, Path(tempfile.mkdtemp(dir=scratch)), hooks)

        yield build
