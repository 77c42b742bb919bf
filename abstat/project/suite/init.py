"""abstat init: writing down the suite that was found."""

import os
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.repository import Repository
from abstat.project.suite.definition import OWN_FILE, find_suite
from abstat.project.suite.discovery import discover
from abstat.render.page import Bullets, Page, Paragraph, Part, Rendering, Table
from abstat.render.plain import parts_text
from abstat.render.report_data import HEADER

_KEYS = ("key", "value", "files")


def write_suite() -> Rendering:
    """Write abstat.toml for the project around the current folder, and say what it holds."""
    here = Path.cwd().resolve()
    repository = Repository.around(here)
    if existing := find_suite(here, repository.top):
        where = os.path.relpath(existing[0], here)
        raise AbstatError(f"the folder {where} has a suite already; edit it, or remove it first")
    discovery = discover(repository, here)
    path = discovery.folder / OWN_FILE
    path.write_text(discovery.toml(), encoding="utf-8", errors="replace")

    name = os.path.relpath(path, here)
    build = discovery.table().get("build")
    rows = [(key, found.value, len(found.sources)) for key, found in discovery.found.items()]
    cells = [[key, value or '""', f"{count:,}"] for key, value, count in rows]
    steps = [
        f"Wrote {name}. Commit it.",
        "`abstat check --list` builds the project, and lists its benchmarks.",
        "`abstat check` compares your work with the branch that it came from.",
    ]
    parts: list[Part] = [Table(["found", "as", "files"], cells, numeric=False)]
    if build:
        parts.append(Paragraph(f"Each revision is built with: {build}"))
    for folder in discovery.elsewhere():
        parts.append(Paragraph(f"{folder} is a separate project. For its own, run abstat there."))
    parts.append(Bullets(steps, "", ""))
    found = [dict(zip(_KEYS, row, strict=True)) for row in rows]
    return Rendering(
        text=lambda: parts_text(parts) + "\n",
        page=lambda: Page("abstat init", parts),
        data=lambda: {**HEADER, "kind": "init", "file": name, "build": build, "found": found},
        rows=lambda: [_KEYS, *rows],
    )
