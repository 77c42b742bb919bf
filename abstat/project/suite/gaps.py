"""Benchmarks that a project has, and that its suite would leave out in silence."""

from pathlib import Path

from abstat.git.files import Files
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.project.project import Project
from abstat.tools.known import TOOLS


def unnamed_file_caveats(project: Project, baseline: str, candidate: str | None) -> list[Caveat]:
    """Files that gain their first benchmark with this change, and that the suite does not name."""
    if project.discovery:
        return []
    notes = []
    for key in TOOLS:
        named = _paths_given_to(key, project)
        if not named:
            continue
        sources = _sources_of(key, project, candidate)
        unnamed = {path for path in sources if not any(map(path.is_relative_to, named))}
        if unnamed:
            unnamed -= _sources_of(key, project, baseline)
        why = f" (it has new benchmarks: add it to the suite's key {key})"
        notes += [caveats.SKIPPED.caveat(name=path, why=why) for path in sorted(unnamed)]
    return notes


def _sources_of(key: str, project: Project, revision: str | None) -> set[Path]:
    files = Files(project.repository, project.subfolder, revision)
    found = TOOLS[key].find(files, has_build=True)
    return set(found.sources) if found else set()


def _paths_given_to(key: str, project: Project) -> list[Path]:
    paths = []
    for definition in project.suite.definitions.values():
        if definition.spec.tool == key:
            paths += TOOLS[key].named_paths(definition.spec.variants[0].text)
    return [path for path in paths if (project.folder / path).exists()]
