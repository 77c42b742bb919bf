"""Compiled code as atoms, and which functions differ between two sets of them.

An atom is a function or a piece of data, as a compiler left it for the linker. The addresses in it
are still references by name, so code that has only moved is no different.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# Numbers that compilers give to copies of a function, and that change with other code.
_NUMBERING = re.compile(r"\.llvm\.\d+|\.abi0$|\.(constprop|isra|part)\.\d+")


@dataclass(eq=False, slots=True)
class Atom:
    """A function, or a piece of data. An atom with no name is known only by what it holds."""

    name: str | None
    is_code: bool
    body: bytes
    references: list["Reference"] = field(default_factory=list)
    is_weak: bool = False  # other objects may have a copy
    is_exported: bool = False  # another program or library may use it
    is_users: bool = True  # neither a test nor something that the compiler made up
    inlined: Sequence[str] = ()  # the functions that it has copies of, if the object says


class Reference(NamedTuple):
    """An address in an atom."""

    place: tuple[int, ...]  # where the address goes, and how it is worked out
    target: Atom | str  # a name, if the atom is in another object
    is_inside: bool = False  # it leads into the middle of a function, past any trap at the start


class CodeChanges(NamedTuple):
    """The names of what differs."""

    functions: set[str]  # edited, added or removed, and those that use changed data
    edited: set[str]  # the part of those whose own code differs
    data: set[str]


def usual_name(symbol: str) -> str:
    """A symbol's name, as it is in every build and in the linked program."""
    return _NUMBERING.sub("", symbol).replace("·", ".")


class _Summary(NamedTuple):
    digest: bytes
    uses: frozenset[str]  # the named data that it leads to, and functions that it jumps into


class AtomSet:
    """One build's atoms, by name."""

    def __init__(self, atoms: Iterable[Atom]) -> None:
        self.by_name: dict[str, list[Atom]] = defaultdict(list)
        for atom in atoms:
            if atom.name:
                self.by_name[atom.name].append(atom)
        self._summaries: dict[Atom, _Summary] = {}

    def is_function(self, name: str) -> bool:
        """Whether this build has a function of that name."""
        return any(atom.is_code for atom in self.by_name.get(name, ()))

    def digests(self, name: str) -> set[bytes]:
        """A digest of each atom that has this name."""
        return {self._summary(atom).digest for atom in self.by_name.get(name, ())}

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each name, with each name whose change would be a change to the first too."""
        for name, atoms in self.by_name.items():
            for atom in atoms:
                yield from ((name, used) for used in self._summary(atom).uses)

    def _summary(self, atom: Atom) -> _Summary:
        if atom in self._summaries:
            return self._summaries[atom]
        self._summaries[atom] = _Summary(b"", frozenset())  # for data that leads back to itself
        digest = hashlib.blake2b(atom.body, digest_size=16)
        uses: set[str] = set()
        for place, target, is_inside in atom.references:
            name = target.name if isinstance(target, Atom) else target
            if name is None:
                assert isinstance(target, Atom)
                inner = self._summary(target)
                uses |= inner.uses
                name = inner.digest.hex()
            elif is_inside or not self.is_function(name):  # a call is seen by the callee's own trap
                uses.add(name)
            digest.update(repr((place, name)).encode())
        self._summaries[atom] = _Summary(digest.digest(), frozenset(uses))
        return self._summaries[atom]


def changes_between(old: AtomSet, new: AtomSet, in_both: set[str]) -> CodeChanges:
    """`in_both` names the functions that both linked programs have."""
    edited = set()
    for name in old.by_name.keys() | new.by_name.keys():
        before = old.digests(name)
        after = new.digests(name)
        atom, *_ = new.by_name.get(name) or old.by_name[name]
        # The other side may take its copy from an object that has not changed.
        is_only_a_copy = atom.is_weak and (name in in_both or not atom.is_code)
        if before != after and ((before and after) or not is_only_a_copy):
            edited.add(name)

    users = defaultdict(set)
    for user, used in (*old.uses(), *new.uses()):
        users[used].add(user)
    changed = set(edited)
    waiting = list(edited)
    while waiting:
        found = users[waiting.pop()] - changed
        changed |= found
        waiting += found
    functions = {name for name in changed if old.is_function(name) or new.is_function(name)}
    return CodeChanges(functions, edited & functions, changed - functions)
