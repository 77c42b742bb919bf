"""From a place in a program's file to the function that holds it, by binutils."""

import bisect
import functools
import os
import re
import subprocess

# What a compiler adds to the names of a function's parts and copies.
_DECORATION = re.compile(
    r"(\.(constprop|isra|part|cold|lto_priv|llvm|abi0)[.\d]*"
    r"| \[clone [^]]*\]|::h[0-9a-f]{16}|@.*)+$"
)
_SYMBOL = re.compile(r"^([0-9a-f]+) (?:([0-9a-f]{8,}) )?[tTwWi] ([^$.].*)$", re.M)
_SEGMENT = re.compile(r"^ +LOAD +(\S+) (\S+) \S+ (\S+)", re.M)


def _printed(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    except OSError:
        return ""
    return done.stdout.decode(errors="replace")


class Symbols:
    def __init__(self, path: str) -> None:
        listing = "nm", "--defined-only", "--print-size", "--demangle"
        text = _printed(*listing, path) or _printed(*listing, "--dynamic", path)
        found = [
            (int(start, 16), int(size or "0", 16), _DECORATION.sub("", name))
            for start, size, name in _SYMBOL.findall(text)
        ]
        self.names = frozenset(name for _, _, name in found)
        # Of several names for one address, the last is used: one with a size, and the plainest.
        self._functions = sorted(found, key=lambda f: (f[0], f[1] > 0, -len(f[2]), f[2]))
        self._starts = [start for start, _, _ in self._functions]
        headers = _SEGMENT.findall(_printed("readelf", "--wide", "--program-headers", path))
        self._segments = [[int(field, 16) for field in header] for header in headers]

    def at(self, offset: int) -> str | None:
        for start, address, size in self._segments:
            if start <= offset < start + size:
                address += offset - start
                if index := bisect.bisect_right(self._starts, address):
                    first, length, name = self._functions[index - 1]
                    return name if address < first + length else None
        return None


@functools.lru_cache(64)
def _symbols(path: str, *version: int) -> Symbols:
    return Symbols(path)


def symbols_of(path: str) -> Symbols | None:
    """Those of the file as it is now: a layout may have replaced it."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _symbols(path, status.st_ino, status.st_ctime_ns)
