"""Installing a revision's JavaScript packages from its npm lock file."""

import re
from pathlib import Path

from abstat.git.checkout import Snapshot
from abstat.measure.kernels.sources import language_of
from abstat.model.specs import BenchmarkSpec, KernelSpec
from abstat.project.building.environments.attempts import attempt
from abstat.project.building.environments.install import Installation
from abstat.project.building.environments.locks import NPM_LOCK
from abstat.project.project import Project
from abstat.tools.known import tool_for

_USES_NODE = re.compile(r"\b(node|node_modules|npm|npx)\b|\.[cm]?[jt]s\b")
_INSTALLS = re.compile(r"\b(npm\b[^&;|]* (ci|i|install|clean-install)|pnpm|yarn|bun)\b")


def _uses_node(spec: BenchmarkSpec) -> bool:
    (variant,) = spec.variants
    if spec.tool:
        return tool_for(spec.tool).interpreter == "node"
    if isinstance(spec, KernelSpec):
        return language_of(variant.text) == "javascript"
    return any(_USES_NODE.search(text) for text in (variant.text, variant.measured_text))


def plan_npm(project: Project, snapshot: Snapshot, root: Path) -> Installation:
    """`npm ci`, unless the suite sees to the packages itself, or has no use for them."""
    build = project.suite.settings.build or ""
    specs = [definition.spec for definition in project.suite.definitions.values()]
    is_needed = _USES_NODE.search(build) or any(map(_uses_node, specs))
    if not is_needed or _INSTALLS.search(build):
        return Installation([], {})
    lock = snapshot.repository.file_at(snapshot.tree, project.subfolder / NPM_LOCK)
    if lock is None:
        return Installation([], {})
    if any("node_modules" in pattern for pattern in project.suite.settings.carry):
        return Installation([], {NPM_LOCK: lock})
    return Installation([attempt(["npm", "ci"], f"What {NPM_LOCK} lists", root)], {})
