"""What a run touched, as native/watch.c logs it, and whether two runs could interfere."""

import os
import re
from dataclasses import dataclass, field
from pathlib import PurePath

# Each process has its own of these, or they hold nothing.
_PRIVATE = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)|/proc/(thread-)?self/.*")


@dataclass
class Footprint:
    written: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    processes: int = 1
    objection: str | None = None  # what it does that rules out running beside another

    def add(self, paths: set[str], path: str) -> None:
        if path.startswith("/") and not _PRIVATE.fullmatch(path):
            # A link is a name of its own, and also leads to another.
            folder, name = os.path.split(path.rstrip("/") or "/")
            own = os.path.normpath(os.path.join(os.path.realpath(folder), name))
            paths |= {own, os.path.realpath(path)}

    def spoils(self, other: "Footprint") -> str | None:
        """A path that this run writes and the other touches."""
        if not self.written:
            return None
        touched = other.written | other.read | other.listed
        within = {str(folder) for path in touched for folder in PurePath(path).parents}
        linked = set(map(_hard_link, touched)) - {None}
        for path in sorted(self.written):
            seen = path in touched or path in within or os.path.dirname(path) in other.listed
            if seen or _hard_link(path) in linked:
                return path
        return None


def _hard_link(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 else None


def footprint_in(log: bytes) -> Footprint | None:
    """None unless the run was followed to its end."""
    entries = os.fsdecode(log).split("\0")
    if "e" not in entries:
        return None
    found = Footprint(processes=1 + entries.count("p"))
    uses = {"w": found.written, "r": found.read, "l": found.listed}
    for entry in dict.fromkeys(filter(None, entries)):
        if entry[0] in uses:
            found.add(uses[entry[0]], entry[1:])
        elif entry[0] == "x":
            found.objection = found.objection or entry[1:]
    return found
