"""What a run touched, as native/watch.c logs it, and whether two runs could interfere."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import NamedTuple

from abstat.machine.javascript_calls import JavaScriptCalls
from abstat.machine.python_calls import PythonCalls
from abstat.machine.sockets import address_in

# Each process has its own of these, or they hold nothing.
_PRIVATE = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)|/proc/(thread-)?self/.*")
_NUMBER = re.compile(r"\d+")


class _Entry(StrEnum):
    """The letters of the log, which native/watch.h describes."""

    WROTE = "w"
    APPENDED = "a"
    NEW = "n"
    READ = "r"
    OPENED = "d"
    ENTERED = "t"
    LOADED = "m"
    LISTED = "l"
    LOCKED = "k"
    USED_SOCKET = "u"
    BOUND = "b"
    GIVEN = "g"
    CONNECTED = "c"
    ACCEPTED = "i"
    USED_IO_URING = "q"
    STARTED = "p"
    EXITED_WITH = "z"
    PRIVILEGED = "s"
    OUTLIVED = "o"
    ENDED = "e"
    OBJECTION = "x"
    FAILED = "f"


class ProgramEnding(NamedTuple):
    """How one of a run's programs ended."""

    arguments: tuple[str, ...]
    code: int  # negative for a signal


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
    new: set[str] = field(default_factory=set)  # it made them, and they are still there
    leaves_processes: bool = False
    is_privileged: bool = False  # it ran such a program as sudo, which tracing disables
    attempted: set[str] = field(default_factory=set)  # it tried to write them, and that failed
    locked: set[str] = field(default_factory=set)
    bound: set[str] = field(default_factory=set)  # fixed ports, and Unix sockets with no path
    uses_sockets: bool = False  # even if only among its own processes
    loaded: set[str] = field(default_factory=set)  # the part of `read` that it ran as code
    spelt: set[str] = field(default_factory=set)  # every path, as it gave it, with links unfollowed
    endings: set[ProgramEnding] = field(default_factory=set)  # at any depth
    opened: Counter[str] = field(default_factory=Counter)  # what was read, and not just looked up
    javascript: JavaScriptCalls = field(default_factory=JavaScriptCalls)
    # These two follow a Watchlist.
    entered: set[tuple[str, int]] = field(default_factory=set)  # traps, by file and offset
    python: PythonCalls = field(default_factory=PythonCalls)

    def add(self, paths: set[str], path: str) -> None:
        """Put a path into one of this footprint's sets, under each name that it has."""
        paths |= _names_of(path)
        self.spelt.add(path)

    def spoils(self, other: "Footprint") -> str | None:
        """A path that this run writes or locks and the other touches, or a port that both bind."""
        if self.bound & other.bound:
            return min(self.bound & other.bound)
        if not self.written and not self.locked:
            return None
        touched = other.written | other.attempted | other.read | other.listed | other.locked
        hard_links = set(map(_hard_link, touched)) - {None}
        folders_above: set[str] = set()
        for path in touched:
            folders_above.update(map(str, PurePath(path).parents))
        for path in sorted(self.written | self.locked):
            if path in touched or _hard_link(path) in hard_links:
                return path
            if path not in self.written:
                continue
            if path in folders_above:
                return path
            if path not in self.temporary and os.path.dirname(path) in other.listed:
                return path
        return None

    def may_come_to_share(self, other: "Footprint") -> str | None:
        """A new file whose name is another run's but for a number, which may be the time.

        Runs that start together would then choose the same one.
        """
        theirs = {_NUMBER.sub("0", path) for path in other.new}
        return min((path for path in self.new if _NUMBER.sub("0", path) in theirs), default=None)


Footprints = Sequence[Footprint | None]
"""A footprint for each variant, or None where a run could not be traced."""


def shared_path(footprints: Sequence[Footprint], names: Sequence[str]) -> str | None:
    """How one of these runs could interfere with another, in words. None if none could."""
    for writer, other in itertools.permutations(range(len(names)), 2):
        if path := footprints[writer].spoils(footprints[other]):
            return f"{names[writer]} writes {path}, which {names[other]} also uses"
        if path := footprints[writer].may_come_to_share(footprints[other]):
            return f"each run makes a new file such as {path}, and two at once may make the same"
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


class _Log:
    """The entries of a log, each once, in the order in which they first came."""

    def __init__(self, data: bytes) -> None:
        self.counts = Counter(os.fsdecode(data).split("\0"))

    def texts(self, kind: _Entry) -> list[str]:
        """The texts of the entries of one kind."""
        return [entry[1:] for entry in self.counts if entry[:1] == kind]

    def successes(self, kind: _Entry, text: str = "") -> int:
        """How many of the calls behind an entry are not known to have failed."""
        return self.counts[kind + text] - self.counts[_Entry.FAILED + kind + text]


def footprint_in(data: bytes) -> Footprint | None:
    """Read the log of native/watch.c. None unless the run was followed to its end."""
    log = _Log(data)
    if _Entry.ENDED not in log.counts:
        return None
    found = Footprint(
        processes=1 + log.counts[_Entry.STARTED],
        objection=_objection_in(log) or _contact_with_outside(log),
        leaves_processes=_Entry.OUTLIVED in log.counts,
        is_privileged=_Entry.PRIVILEGED in log.counts,
        uses_sockets=_Entry.USED_SOCKET in log.counts,
    )
    _add_paths(found, log)
    for path in log.texts(_Entry.OPENED):
        found.opened[os.path.normpath(path)] += log.counts[_Entry.OPENED + path]
    for text in log.texts(_Entry.ENTERED):
        offset, _, path = text.partition(" ")
        found.entered.add((path, int(offset)))
    for text in log.texts(_Entry.EXITED_WITH):
        status, *arguments = text.splitlines()
        found.endings.add(ProgramEnding(tuple(arguments), os.waitstatus_to_exitcode(int(status))))
    for text in log.texts(_Entry.BOUND):
        if name := address_in(text).fixed_name:
            found.bound.add(name)
    return found


def _add_paths(found: Footprint, log: _Log) -> None:
    made: set[str] = set()
    appended: set[str] = set()
    for entry in log.counts:
        path = entry[1:]
        match entry[:1]:
            case _Entry.WROTE if log.successes(_Entry.WROTE, path) > 0:
                found.add(found.written, path)
            case _Entry.WROTE:
                found.add(found.attempted, path)
            case _Entry.APPENDED:
                found.add(appended, path)
            case _Entry.NEW:
                # One that it has written before may have been there at the start.
                made |= _names_of(path) - found.written - found.attempted
            case _Entry.READ:
                found.add(found.read, path)
            case _Entry.LOADED:
                found.add(found.read, path)
                found.add(found.loaded, path)
            case _Entry.LISTED:
                found.add(found.listed, path)
            case _Entry.LOCKED:
                found.add(found.locked, path)
    found.appended = appended - found.written - found.attempted - found.read
    found.temporary = {path for path in made if not os.path.lexists(path)}
    found.new = made - found.temporary
    found.written |= appended


def _objection_in(log: _Log) -> str | None:
    if objections := log.texts(_Entry.OBJECTION):
        return objections[0]
    if log.successes(_Entry.USED_IO_URING) > 0:
        return "uses io_uring, which hides what it does"
    # A pipe or /dev/null is in no footprint, so the other run's use of it would not be seen.
    if not all(map(_names_of, log.texts(_Entry.LOCKED))):
        return "takes a lock"
    return None


def _contact_with_outside(log: _Log) -> str | None:
    """How a run's sockets reach another program, which would work on while the run is stopped."""
    own = set(map(address_in, log.texts(_Entry.GIVEN)))
    for text in log.texts(_Entry.BOUND):
        if log.successes(_Entry.BOUND, text) > 0:
            own.add(address_in(text))
    connections = 0
    for text in log.texts(_Entry.CONNECTED):
        address = address_in(text)
        successes = log.successes(_Entry.CONNECTED, text)
        if address.is_file and successes <= 0:
            continue  # libc tries a name server's socket that is seldom there
        if not address.is_among(own):
            return f"uses a socket to reach {address}, which is not its own"
        connections += successes
    if log.counts[_Entry.ACCEPTED] > connections:
        return "uses a socket that another program connects to"
    return None
