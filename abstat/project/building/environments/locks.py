"""Lock files of dependencies, and the caveat on those that abstat does not install from."""

import re
from collections.abc import Mapping

from abstat.model import caveats
from abstat.model.record import EVERY_METRIC, Caveat

UV_LOCK = "uv.lock"
NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
"""The lock files of JavaScript's packages, each with its package manager."""
# Each lock file, with a pattern for the commands that install from it.
_INSTALLERS = {
    UV_LOCK: "uv (sync|export)",
    "poetry.lock": "poetry (install|sync|export)",
    "pdm.lock": "pdm (install|sync|export)",
    "Pipfile.lock": "pipenv (install|sync|requirements)",
    "pylock.toml": "pylock",
}
_INTO_OURS = re.compile(r"\buv export\b|--active\b|\bUV_PROJECT_ENVIRONMENT=")


def locks_not_used_by(build_command: str, *, installs: bool) -> list[str]:
    """The names of the lock files that the project's own build does not see to.

    `uv sync` fills an environment of its own, which is not enough if abstat `installs` in another.
    """
    names = []
    for name, installer in _INSTALLERS.items():
        is_used = re.search(rf"\b{installer}\b", build_command)
        is_elsewhere = name == UV_LOCK and installs and not _INTO_OURS.search(build_command)
        if not is_used or is_elsewhere:
            names.append(name)
    return names


def ignored_lock_caveats(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[Caveat]:
    """A caveat for each lock that was ignored. One that changed blocks a pass, being unmeasured."""
    notes = []
    for name in sorted(old.keys() | new.keys()):
        remedy = "Install from it in the suite's build."
        if name == UV_LOCK:
            remedy = 'Put uv on PATH, and "." in any install key.'
        elif name in NODE_LOCKS:
            remedy = "Take node_modules out of `carry`."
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
