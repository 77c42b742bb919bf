"""What a run touched, as native/watch.c logs it, and whether two runs could interfere."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath

# Each process has its own of these, or they hold nothing.
_PRIVATE = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)|/proc/(thread-)?self/.*")


class _Entry(StrEnum):
    """The letters of the log, which native/watch.c describes."""

    WROTE = "w"
    APPENDED = "a"
    NEW = "n"
    READ = "r"
    LISTED = "l"
    STARTED = "p"
    PRIVILEGED = "s"
    OUTLIVED = "o"
    ENDED = "e"
    OBJECTION = "x"


@dataclass
class Footprint:
    """The paths that a run's processes used, and what else they did that others could notice."""

    written: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    processes: int = 1
    objection: str | None = None  # what it does that rules out running beside another
    # Two harmless parts of `written`.
    appended: set[str] = field(default_factory=set)  # and neither read nor written otherwise
    temporary: set[str] = field(default_factory=set)  # it made them, and they are gone again
    leaves_processes: bool = False
    is_privileged: bool = False  # it ran such a program as sudo, which tracing disables

    def add(self, paths: set[str], path: str) -> None:
        """Put a path into one of this footprint's sets, under each name that it has."""
        paths |= _names_of(path)

    def spoils(self, other: "Footprint") -> str | None:
        """A path that this run writes and the other touches, if there is one."""
        if not self.written:
            return None
        touched = other.written | other.read | other.listed
        folders_above: set[str] = set()
        for path in touched:
            folders_above.update(map(str, PurePath(path).parents))
        hard_links = set(map(_hard_link, touched)) - {None}
        for path in sorted(self.written):
            if path in touched or path in folders_above:
                return path
            if os.path.dirname(path) in other.listed or _hard_link(path) in hard_links:
                return path
        return None


def _names_of(path: str) -> set[str]:
    """A link is a name of its own, and also leads to another. What is not shared has none."""
    if not path.startswith("/") or _PRIVATE.fullmatch(path):
        return set()
    folder, name = os.path.split(path.rstrip("/") or "/")
    own = os.path.normpath(os.path.join(os.path.realpath(folder), name))
    return {own, os.path.realpath(path)}


def _hard_link(path: str) -> tuple[int, int] | None:
    """The identity of a file that has several names; None for any other path."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if status.st_nlink <= 1:
        return None
    return status.st_dev, status.st_ino


def footprint_in(log: bytes) -> Footprint | None:
    """Read the log of native/watch.c. None unless the run was followed to its end."""
    entries = os.fsdecode(log).split("\0")
    if _Entry.ENDED not in entries:
        return None
    found = Footprint(
        processes=1 + entries.count(_Entry.STARTED),
        leaves_processes=_Entry.OUTLIVED in entries,
        is_privileged=_Entry.PRIVILEGED in entries,
    )
    made: set[str] = set()
    appended: set[str] = set()
    for entry in dict.fromkeys(entries):
        text = entry[1:]
        match entry[:1]:
            case _Entry.WROTE:
                found.add(found.written, text)
            case _Entry.APPENDED:
                found.add(appended, text)
            case _Entry.NEW:
                # One that it has written before may have been there at the start.
                made |= _names_of(text) - found.written
            case _Entry.READ:
                found.add(found.read, text)
            case _Entry.LISTED:
                found.add(found.listed, text)
            case _Entry.OBJECTION if found.objection is None:
                found.objection = text
    found.appended = appended - found.written - found.read
    found.temporary = {path for path in made if not os.path.lexists(path)}
    found.written |= appended
    return found
