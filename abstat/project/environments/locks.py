"""Lock files of Python dependencies, and the caveat on those that abstat does not install from."""

import re
from collections.abc import Mapping

from abstat.model import caveats
from abstat.model.record import EVERY_METRIC, Caveat

UV_LOCK = "uv.lock"
# Each lock file, with a pattern for the commands that install from it.
_INSTALLERS = {
    UV_LOCK: "uv (sync|export)",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile.lock": "pipenv",
    "pylock.toml": "pylock",
}


def locks_not_used_by(build_command: str) -> list[str]:
    """The names of the lock files that the project's own build does not see to."""
    names = []
    for name, installer in _INSTALLERS.items():
        if not re.search(rf"\b{installer}\b", build_command):
            names.append(name)
    return names


def ignored_lock_caveats(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[Caveat]:
    """A caveat for each lock that was ignored. One that changed blocks a pass, being unmeasured."""
    notes = []
    for name in sorted(old.keys() | new.keys()):
        remedy = "Install from it in the suite's build."
        if name == UV_LOCK:
            remedy = 'Put uv on PATH, and "." in any install key.'
        undermines: tuple[str, ...] = ()
        changed = ""
        if old.get(name) != new.get(name):
            undermines = (EVERY_METRIC,)
            changed = ", and the change to it was not measured"
        note = caveats.LOCK_IGNORED.caveat(
            undermines=undermines, lock=name, changed=changed, remedy=remedy
        )
        notes.append(note)
    return notes
