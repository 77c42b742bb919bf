"""Benchmarks that a project has, and that its suite would leave out in silence."""

import re
from pathlib import Path

from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import PythonSuiteSpec
from abstat.project.builds import Build
from abstat.project.discovery.cmake import not_compiled
from abstat.project.discovery.python import find_pytest
from abstat.project.git.files import Files
from abstat.project.identical import words_of
from abstat.project.project import Project


def unbuilt_caveats(project: Project, build: Build, wanted: re.Pattern[str] | None) -> list[Caveat]:
    """abstat chose CMake's options, so it answers for each source that they left out."""
    if project.discovery is None:
        return []
    why = "CMake did not build it; `abstat init` lets you change its options"
    notes = []
    for found in project.discovery.found:
        if found.key != "gbench":
            continue
        for source in not_compiled(found, build.folder):
            name = f"{found.key}/{source}"
            if wanted is None or wanted.search(name):
                notes.append(caveats.UNMEASURED.caveat(name, why=why))
    return notes


def unnamed_file_caveats(project: Project, baseline: str, candidate: str | None) -> list[Caveat]:
    """Files that gain their first benchmark with this change, and that pytest is not given."""
    if project.discovery:
        return []
    named = _paths_given_to_pytest(project)
    if not named:
        return []
    new = _pytest_sources(project, candidate)
    unnamed = {path for path in new if not any(map(path.is_relative_to, named))}
    if unnamed:
        unnamed -= _pytest_sources(project, baseline)
    why = " (it has new benchmarks: add it to the suite's key pytest)"
    return [caveats.SKIPPED.caveat(name=path, why=why) for path in sorted(unnamed)]


def _pytest_sources(project: Project, revision: str | None) -> set[Path]:
    found = find_pytest(Files(project.repository, project.subfolder, revision))
    return set(found.sources) if found else set()


def _paths_given_to_pytest(project: Project) -> list[Path]:
    paths = []
    for definition in project.suite.definitions.values():
        spec = definition.spec
        if isinstance(spec, PythonSuiteSpec) and spec.tool == "pytest":
            paths += [Path(word.partition("::")[0]) for word in words_of(spec.variants[0].text)]
    return [path for path in paths if (project.folder / path).exists()]
