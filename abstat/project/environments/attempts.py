"""Installing what the suite did not ask for. A failure is a caveat, since it may not be needed."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from abstat.model import caveats
from abstat.model.record import EVERY_METRIC, Caveat
from abstat.project.builds import Build

_FAILURES = "not-installed"  # in a build's root, with a line for each


def attempt(command: Sequence[str], label: str, root: Path) -> str:
    """A shell command that notes the label if this one fails."""
    failures = shlex.quote(str(root / _FAILURES))
    return f"{shlex.join(command)} || printf '%s\\n' {shlex.quote(label)} >>{failures}"


def not_installed_caveats(builds: Sequence[Build]) -> list[Caveat]:
    """One that only some sides lack blocks a pass, since it might be what made them differ."""
    lacking: dict[str, list[str]] = {}
    for build in builds:
        path = build.root / _FAILURES
        labels = path.read_text(errors="replace").splitlines() if path.exists() else []
        for label in dict.fromkeys(labels):
            lacking.setdefault(label, []).append(build.name)
    notes = []
    for label, names in lacking.items():
        undermines = (EVERY_METRIC,) if len(names) < len(builds) else ()
        who = " and ".join(names)
        notes.append(caveats.NOT_INSTALLED.caveat(undermines=undermines, what=label, names=who))
    return notes
