"""A variant's set-up, and the evidence that it can be in force beside another folder's.

If two sides' set-ups both fill one place, such as a port or a file in /tmp, then with both in force
one side would be measured twice. So they may coexist only once each is seen to keep to its folder.
"""

import os
from dataclasses import dataclass
from pathlib import PurePath

from abstat.machine.footprint import Footprint
from abstat.model.specs import VariantSpec

_TERMINAL = "/dev/tty"  # bash opens it for writing whenever it starts
_BYTECODE = "__pycache__"  # Python fills these wherever it imports from


def identity_of(variant: VariantSpec) -> tuple[object, ...]:
    """What variants must have in common to share one run of a set-up."""
    if not variant.setup and not variant.cleanup:
        return (variant.directory,)
    return variant.directory, variant.setup, variant.cleanup, variant.base_env, variant.env


@dataclass
class SetUp:
    """The `setup` and `cleanup` of a variant, and of all with its identity. It may be empty."""

    variant: VariantSpec
    shell: str | None
    identity: tuple[object, ...]
    # What it touches, once it is known to change nothing but its own folder.
    footprint: Footprint | None = None

    def can_stand_beside(self, other: "SetUp") -> bool:
        """Whether there is evidence that both can be in force at once."""
        if self is other:
            return True
        if self.variant.directory == other.variant.directory:
            return False
        if self.footprint is None or other.footprint is None:
            return False
        if self.footprint.spoils(other.footprint):
            return False
        return not other.footprint.spoils(self.footprint)


def confined_to(directory: str, traced: Footprint) -> Footprint | None:
    """A set-up's footprint, less its harmless writes; None if it may act outside its folder."""
    if traced.objection or traced.leaves_processes or traced.is_privileged:
        return None
    # Even a socket or a lock that looks private may be the mark of a server, or of shared state.
    if traced.uses_sockets or traced.locked:
        return None
    folder = PurePath(os.path.realpath(directory))
    written = set()
    # A set-up runs again later, when a write that failed this time may succeed.
    for path in (traced.written | traced.attempted) - traced.temporary:
        if PurePath(path).is_relative_to(folder):
            written.add(path)
        elif path not in traced.appended and not _is_incidental(path, folder):
            return None
    return Footprint(written, traced.read, traced.listed)


def _is_incidental(path: str, folder: PurePath) -> bool:
    """Whether a write outside the folder is one that programs make by the way."""
    if folder.is_relative_to(path):  # mkdir -p tries to make each folder on the way
        return True
    return path == _TERMINAL or _BYTECODE in PurePath(path).parts
