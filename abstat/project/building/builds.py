"""A revision, and the folder in which it has been built."""

import os
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.model.specs import BenchmarkSpec, VariantSpec, WorkerVariant

# The folders within a build's root.
TREE = "tree"  # the revision's files, and what its build adds to them
VENV = "venv"  # its Python environment
LINKS = "links"  # what is needed to link its programs again
KEPT_SURVEY = "survey"  # a folder, with the rows and traces that it had as a baseline


class BuildFailed(AbstatError):
    """A revision could not be built, or its environment could not be installed."""


class HarnessBuildFailed(BuildFailed):
    """A revision's own build succeeded, and then a harness's programs could not be built."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key  # the suite's key and its value, which asked for them


@dataclass(frozen=True)
class Revision:
    """A commit or the working tree, under the name that the report gives it."""

    name: str
    commit: str | None  # None for the working tree


WORKING_TREE = Revision("working tree", None)


@dataclass(frozen=True)
class Build:
    """A revision that is built, and ready to run benchmarks."""

    name: str
    root: Path
    folder: Path  # the copy of the suite's folder, where its commands run
    env: dict[str, str]
    python: str | None  # the command for its environment's Python, if it has one
    interpreter: str | None  # that Python's name and version
    sources: frozenset[Path]  # the files that were there before the build, relative to the tree
    began: float  # by the files' clock, once it had its interpreter
    ended: float
    is_reused: bool  # from the build cache
    is_modified: bool  # it differs from its commit
    ignored_locks: dict[str, bytes]  # the lock files that it was not installed from, by name
    key: str = ""  # of its manifest, while it is in the build cache and has only its own files
    is_kept: bool = False  # in the build cache, for a later check

    @property
    def tree(self) -> Path:
        """The copy of the repository's top folder."""
        return self.root / TREE

    @property
    def links(self) -> Path:
        """The folder in which its links were recorded."""
        return self.root / LINKS

    def variant(self, spec: BenchmarkSpec) -> VariantSpec:
        """A suite's benchmark, as this build runs it."""
        (template,) = spec.variants
        changes: dict[str, object] = {
            "name": self.name,
            "directory": str(self.folder),
            "tree": str(self.tree),
            "base_env": self.env,
            "interpreter": self.interpreter,
        }
        if self.python and isinstance(template, WorkerVariant):
            changes["python"] = self.python
        return template.model_copy(update=changes)

    def alone(self, spec: BenchmarkSpec) -> BenchmarkSpec:
        """A suite's benchmark, with this build as its only variant."""
        return spec.model_copy(update={"variants": (self.variant(spec),)})


def files_in(tree: Path) -> frozenset[Path]:
    """The files below a folder, relative to it, but for git's own and Python's bytecode."""
    found = set()
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = [name for name in subfolders if name not in (".git", "__pycache__")]
        for name in names:
            found.add(Path(folder, name).relative_to(tree))
    return frozenset(found)


def shown(path: Path) -> Path:
    """A path from a build's root, as the user knows that path."""
    return path.relative_to(TREE) if path.is_relative_to(TREE) else path
