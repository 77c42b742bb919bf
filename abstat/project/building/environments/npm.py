"""Installing a revision's JavaScript packages from its own lock file, and building its own."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.git.checkout import Snapshot
from abstat.git.files import Files, nested
from abstat.measure.kernels.javascript import TOOLS_FOLDER
from abstat.measure.kernels.sources import language_of, reference
from abstat.model.specs import BenchmarkSpec, KernelSpec
from abstat.project.building.builds import TREE
from abstat.project.building.environments.attempts import attempt
from abstat.project.building.environments.install import Installation
from abstat.project.building.environments.locks import NODE_LOCKS
from abstat.project.building.environments.own_packages import packages_to_build
from abstat.project.project import Project
from abstat.tools.javascript_manifests import MANIFEST, dependencies_of, manifest_in, workspace_of
from abstat.tools.known import tool_for

_USES_NODE = re.compile(r"\b(node|node_modules|npm|npx)\b|\.[cm]?[jt]s\b")
_INSTALLS = re.compile(r"\b(npm\b[^&;|]* (ci|i|install|clean-install)|pnpm|yarn|bun)\b")
_RUNS_TYPESCRIPT_ITSELF = re.compile(r"\bnode\b[^&;|]*\.[cm]?ts\b")
_PNPM_BY_LOCK = {"5": "7", "6": "8"}  # a later one is read by version 10


class _Manager(NamedTuple):
    name: str
    install: str  # its arguments
    package: str | None = None  # on npm, that has the program
    lock: str | None = None


def _manager_of(files: Files, root: Path) -> _Manager:
    """The package manager that a folder's lock file belongs to, in the version that is asked."""
    manifest = manifest_in(files, root)
    engine = nested(manifest, "devEngines", "packageManager")
    asked = str(
        manifest.get("packageManager") or f"{engine.get('name')}@{engine.get('version', '')}"
    )
    asked_name, _, version = asked.partition("+")[0].partition("@")
    locks = [name for name in NODE_LOCKS if files.has(root / name)]
    lock = max(locks, key=lambda name: NODE_LOCKS[name] == asked_name, default=None)
    name = NODE_LOCKS[lock] if lock else "npm"
    if lock is None and (asked_name == "pnpm" or files.has(root / "pnpm-workspace.yaml")):
        name = "pnpm"
    if name == "npm":
        return _Manager(name, "ci" if lock else "install", lock=lock)
    version = version if name == asked_name else ""
    if lock is None:
        return _Manager(name, "install --no-frozen-lockfile", f"pnpm@{version or 10}")
    text = files.text(root / lock)
    if name == "yarn" and "__metadata:" in text:
        return _Manager(name, "install --immutable", f"@yarnpkg/cli-dist@{version or 4}", lock)
    if name == "pnpm" and not version:
        layout = re.match(r"lockfileVersion: '?(\d)", text)
        version = _PNPM_BY_LOCK.get(layout[1] if layout else "", "10")
    return _Manager(name, "install --frozen-lockfile", f"{name}@{version or 1}", lock)


class _Commands:
    """The shell commands for one revision. Folders are from the top of its repository."""

    def __init__(self, files: Files, root: Path) -> None:
        self._files = files
        self._root = root
        self._tools = root / TOOLS_FOLDER

    def fetch(self, package: str, folder: Path) -> str:
        """Installs a tool outside the project, whose devEngines could forbid npm."""
        words = ["npm", "install", "--silent", "--no-audit", "--prefix", str(folder), package]
        return shlex.join(words)

    def _manager_folder(self, manager: _Manager) -> Path:
        return self._tools / re.sub(r"\W+", "-", manager.package or "")

    def _run(self, manager: _Manager, arguments: str, folder: Path) -> str:
        """The manager goes on the PATH, since a project's scripts may call it."""
        command = f"{manager.name} {arguments}"
        if manager.package:
            programs = shlex.quote(str(self._manager_folder(manager) / "node_modules/.bin"))
            command = f'PATH={programs}:"$PATH" {command}'
        if manager.name == "yarn":  # Node cannot find the packages of Plug'n'Play by itself
            command = f"YARN_NODE_LINKER=node-modules {command}"
        return f"cd {shlex.quote(str(self._root / TREE / folder))} && {command}"

    def install(self, workspace: Path) -> str:
        manager = _manager_of(self._files, workspace)
        command = self._run(manager, manager.install, workspace)
        if manager.package:
            return f"{self.fetch(manager.package, self._manager_folder(manager))} && {command}"
        return command

    def build(self, package: Path) -> str:
        manager = _manager_of(self._files, workspace_of(self._files, package))
        return self._run(manager, "run build", package)


def _uses_node(spec: BenchmarkSpec) -> bool:
    (variant,) = spec.variants
    if spec.tool:
        return tool_for(spec.tool).interpreter == "node"
    if isinstance(spec, KernelSpec):
        return language_of(variant.text) == "javascript"
    return any(_USES_NODE.search(text) for text in (variant.text, variant.measured_text))


def _benchmark_files(specs: Sequence[BenchmarkSpec], files: Files) -> list[Path]:
    """The sources of the suites and kernels among these specs, from the repository's top."""
    sources: list[Path] = []
    for spec in specs:
        text = spec.variants[0].text
        tool = tool_for(spec.tool)
        if spec.tool:
            named = tool.named_paths(text)
            found = tool.sources(files)
            sources += [each for each in found if not named or any(map(each.is_relative_to, named))]
            sources += filter(files.has, named)
        elif isinstance(spec, KernelSpec) and (kernel := reference(text)):
            sources.append(Path(kernel[0]))
    return [files.subfolder / source for source in sources]


def _needs_tsx(sources: Sequence[Path], manifests: Sequence[dict[str, object]]) -> bool:
    """Whether there is TypeScript, which the project runs neither with tsx nor with Node itself."""
    commands = [
        str(each) for manifest in manifests for each in nested(manifest, "scripts").values()
    ]
    has_tsx = any("tsx" in dependencies_of(manifest) for manifest in manifests)
    has_a_way = has_tsx or any(map(_RUNS_TYPESCRIPT_ITSELF.search, commands))
    return not has_a_way and any("ts" in source.suffix for source in sources)


def plan_npm(project: Project, snapshot: Snapshot, root: Path) -> Installation:
    """Install what the benchmarks need, unless the suite sees to that. Without a `build`, build."""
    settings = project.suite.settings
    build = settings.build or ""
    specs = [definition.spec for definition in project.suite.definitions.values()]
    specs = list(filter(_uses_node, specs))
    if not specs and not _USES_NODE.search(build):
        return Installation([], {})
    files = Files(snapshot.repository, Path(), snapshot.tree)
    own_files = Files(snapshot.repository, project.subfolder, snapshot.tree)
    sources = _benchmark_files(specs, own_files)
    packages = {files.owner(path, MANIFEST) for path in (project.subfolder / MANIFEST, *sources)}
    packages = {package for package in packages if files.has(package / MANIFEST)}
    to_build = [] if build and not project.discovery else packages_to_build(files, sources)
    workspaces = sorted({workspace_of(files, package) for package in (*packages, *to_build)})
    locks = {each: _manager_of(files, each).lock for each in workspaces}

    commands = _Commands(files, root)
    steps = []
    for_node = [spec for spec in specs if not tool_for(spec.tool).transforms_code]
    loaded = _benchmark_files(for_node, own_files)
    if _needs_tsx(loaded, [manifest_in(files, each) for each in (*packages, *workspaces)]):
        steps.append(commands.fetch("tsx@4", root / TOOLS_FOLDER))
    if _INSTALLS.search(build):
        return Installation(steps, {})
    if any("node_modules" in pattern for pattern in settings.carry):
        ignored = {lock: files.text(each / lock).encode() for each, lock in locks.items() if lock}
        return Installation(steps, ignored)
    if not any(spec.tool for spec in specs):  # the packages may not be needed
        for workspace, lock in locks.items():
            if lock:
                shell = ["sh", "-c", commands.install(workspace)]
                steps.append(attempt(shell, f"What {lock} lists", root))
        return Installation(steps, {})
    # An inner package may take a copy of an outer one, which must be built by then.
    for workspace in workspaces:
        steps.append(commands.install(workspace))
        own = [package for package in to_build if workspace_of(files, package) == workspace]
        steps += map(commands.build, own)
    return Installation(steps, {}, after_edits=list(map(commands.build, to_build)))
