"""Making an environment import the project as it was installed, rather than from its sources."""

import csv
import json
import shutil
from pathlib import Path, PurePath
from urllib.parse import unquote

_FINDER_SOURCE = Path(__file__).with_name("installed_first.py")
_FINDER = "_abstat_installed_first"  # its name within the environment


def prefer_installed_modules(venv: Path, tree: Path, folder: Path) -> None:
    """Add a finder for the modules that were installed from `tree`. `folder` is the suite's.

    Python and pytest put the source tree first, where a package lacks what the build makes.
    """
    for site in venv.glob("lib/*/site-packages"):
        names = _modules_installed_from(tree, site)
        if not names:
            continue
        shutil.copy(_FINDER_SOURCE, site / f"{_FINDER}.py")
        line = f"import {_FINDER}; {_FINDER}.install({names!a}, {str(folder)!a})\n"
        (site / f"{_FINDER}.pth").write_text(line)


def _modules_installed_from(tree: Path, site: Path) -> list[str]:
    names = set()
    for origin in site.glob("*.dist-info/direct_url.json"):
        url = unquote(json.loads(origin.read_text())["url"])
        if not Path(url.removeprefix("file://")).is_relative_to(tree):
            continue
        installed_files = origin.with_name("RECORD").read_text().splitlines()
        for row in csv.reader(installed_files):
            if not row or not row[0].endswith((".py", ".so")):
                continue
            parts = _outermost_module(site, PurePath(row[0]))
            if all(part.isidentifier() for part in parts):
                names.add(".".join(parts))
    return sorted(names)


def _outermost_module(site: Path, file: PurePath) -> list[str]:
    """The parts of the name of the package that holds a file, or else of the file's own module.

    A namespace package is shared, so the name is that of what lies within it.
    """
    namespaces: list[str] = []
    for part in file.parts[:-1]:
        if site.joinpath(*namespaces, part, "__init__.py").exists():
            break
        namespaces.append(part)
    name, _, _ = file.parts[len(namespaces)].partition(".")
    return [*namespaces, name]
