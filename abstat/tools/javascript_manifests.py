"""A repository's packages, as its package.json files describe them."""

import fnmatch
import json
import os
import re
from pathlib import Path
from typing import Any

from abstat.git.files import Files, nested, texts

MANIFEST = "package.json"
_PNPM_PACKAGES = re.compile(r"^packages:((?:.*\n)(?:[\s#-].*\n?)*)", re.M)
_PNPM_PATTERN = re.compile(r"[\w.*!@][^\s'\",\]]*")


def manifest_in(files: Files, folder: Path) -> dict[str, Any]:
    """A folder's package.json. If that cannot be read, the package manager will say why."""
    try:
        return nested(json.loads(files.text(folder / MANIFEST)))
    except (ValueError, RecursionError):
        return {}


def dependencies_of(manifest: dict[str, Any]) -> dict[str, Any]:
    """The packages that a manifest asks for, to run or to develop."""
    return nested(manifest, "dependencies") | nested(manifest, "devDependencies")


def workspace_of(files: Files, folder: Path) -> Path:
    """The root of the workspace that a package belongs to, or else the package's own folder."""
    for root in folder.parents:
        workspaces = manifest_in(files, root).get("workspaces")
        patterns = texts(workspaces) or texts(nested(workspaces).get("packages"))
        if listed := _PNPM_PACKAGES.search(files.text(root / "pnpm-workspace.yaml")):
            patterns += _PNPM_PATTERN.findall(re.sub("#.*", "", listed[1]))
        member = str(folder.relative_to(root))
        if any(fnmatch.fnmatch(member, os.path.normpath(pattern)) for pattern in patterns):
            return root
    return folder
