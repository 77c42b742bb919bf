"""Installing what the suite did not ask for. A failure is a caveat, since it may not be needed."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.project.building.builds import Build

_FAILURES = "not-installed"  # in a build's root, with a line for each


def attempt(command: Sequence[str], label: str, root: Path) -> str:
    """A shell command that notes the label if this one fails."""
    failures = shlex.quote(str(root / _FAILURES))
    return f"{shlex.join(command)} || printf '%s\\n' {shlex.quote(label)} >>{failures}"


def not_installed_caveats(builds: Sequence[Build]) -> list[Caveat]:
    """What no side could install. If only some could, that might be what makes them differ."""
    lacking: dict[str, list[str]] = {}
    for build in builds:
        path = build.root / _FAILURES
        labels = path.read_text(errors="replace").splitlines() if path.exists() else []
        for label in dict.fromkeys(labels):
            lacking.setdefault(label, []).append(build.name)
    notes = []
    for label, names in lacking.items():
        if len(names) < len(builds):
            raise AbstatError(
                f"{label} could not be installed for {' and '.join(names)}, so the sides would run "
                "with different packages. Mend that list, or say what to install in the suite's "
                "`install` or `build`."
            )
        notes.append(caveats.NOT_INSTALLED.caveat(what=label))
    return notes
