"""The dependencies that a build was given, and whether they are those that it asks for."""

import os
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from abstat.git.files import is_own, nested, toml_table
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.project.building.builds import TREE, VENV, Build, files_in
from abstat.project.building.environments.locks import NODE_LOCKS
from abstat.project.sameness.twins import Twins
from abstat.tools.known import LOCKS
from abstat.tools.python_projects import PYPROJECT

# A build that finds none of these writes one, with the newest versions of that day.
_LOCKS = (*LOCKS, *NODE_LOCKS, "uv.lock")
_REQUIREMENTS = re.compile(r"(.*/)?((requirements|constraints)[^/]*|requirements/[^/]*)\.txt")
_FOR_DOCS = re.compile(r"(?<![a-z])docs?(?![a-z])")
_MANIFESTS = (PYPROJECT, "setup.cfg", "setup.py")
_NAME_IN_SETUP = re.compile(
    r"""(?:^\[metadata\]|\bsetup\().*?\bname\s*=\s*["']?([\w.-]+)""", re.M | re.S
)
_TOOLS = ("pip", "pytest", "setuptools", "wheel")  # installed for abstat's sake, not the project's


def installed_versions(root: Path) -> dict[str, str]:
    """The Python packages that the build in this root took from an index."""
    versions = {}
    for about in root.glob(f"{VENV}/lib/*/site-packages/*.dist-info"):
        if not (about / "direct_url.json").exists():
            name, _, version = about.stem.partition("-")
            versions[str(canonicalize_name(name))] = version
    return versions


def resolved_by(build: Build) -> dict[object, object]:
    """The versions that a build chose for itself, and might choose otherwise on another day."""
    resolved: dict[object, object] = {}
    resolved.update(installed_versions(build.root))
    for path in files_in(build.tree) - build.sources:
        if path.name in _LOCKS and (build.tree / path).is_file():
            resolved[path] = (build.tree / path).read_bytes()
    return resolved


def ignored_pin_caveats(baseline: Build, candidate: Build) -> list[Caveat]:
    """A caveat for each requirements file whose change did not reach what was installed."""
    builds = (baseline, candidate)
    installed = [installed_versions(build.root) for build in builds]
    in_use = (installed[0].keys() & installed[1].keys()) - set(_TOOLS)
    notes = []
    for path in sorted(baseline.sources | candidate.sources):
        if not _REQUIREMENTS.fullmatch(path.as_posix()) or _FOR_DOCS.search(path.as_posix()):
            continue
        old, new = (_specifiers_in(build.tree / path) for build in builds)
        ignored = []
        for name in sorted(in_use):
            if old.get(name) == new.get(name):
                continue
            for asked, versions in zip((old, new), installed, strict=True):
                if name in asked and not asked[name].contains(versions[name], prereleases=True):
                    ignored.append(name)
        if ignored:
            file = os.path.relpath(candidate.tree / path, candidate.folder)
            names = ", ".join(dict.fromkeys(ignored))
            notes.append(caveats.PIN_IGNORED.caveat(file=file, names=names))
    return notes


def from_index_caveats(baseline: Build, candidate: Build) -> list[Caveat]:
    """A caveat for each changed package of the repository whose release was installed instead."""
    installed = installed_versions(candidate.root).keys() - set(_TOOLS)
    if not installed:
        return []
    sources = baseline.sources | candidate.sources
    notes = []
    for name, folder in _packages_in(candidate).items():
        if name not in installed:
            continue
        own_files = (path for path in sources if path.is_relative_to(folder))
        if not all(Twins([baseline, candidate]).are_alike(Path(TREE, path)) for path in own_files):
            where = os.path.relpath(candidate.tree / folder, candidate.folder)
            notes.append(caveats.FROM_INDEX.caveat(name=name, folder=os.path.join(where, "")))
    return notes


def _packages_in(build: Build) -> dict[str, Path]:
    """The folder of each Python package that a revision defines, by its name."""
    packages = {}
    for path in sorted(build.sources):
        file = build.tree / path
        if path.name not in _MANIFESTS or not is_own(path) or not file.is_file():
            continue
        if name := _package_name(file):
            packages[str(canonicalize_name(name))] = path.parent
    return packages


def _package_name(manifest: Path) -> str | None:
    text = manifest.read_text("utf-8-sig", "replace")
    if manifest.name != PYPROJECT:
        found = _NAME_IN_SETUP.search(text)
        return found[1] if found else None
    table = toml_table(text)
    name = nested(table, "project").get("name") or nested(table, "tool", "poetry").get("name")
    return name if isinstance(name, str) else None


def _specifiers_in(file: Path) -> dict[str, SpecifierSet]:
    """The versions that it allows of each package, on this machine."""
    if not file.is_file():
        return {}
    specifiers = {}
    for line in file.read_text("utf-8-sig", "replace").splitlines():
        text = re.split(r"\s+(?:#|--|\\)", line)[0]  # before a comment, or its hashes
        try:
            requirement = Requirement(text)
        except InvalidRequirement:  # a comment, an option or a path
            continue
        if requirement.marker is None or requirement.marker.evaluate():
            specifiers[str(canonicalize_name(requirement.name))] = requirement.specifier
    return specifiers
