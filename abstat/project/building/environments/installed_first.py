"""Makes a project's installed modules win over its source tree, wherever that is on sys.path.

A copy of this file goes into each revision's environment, so it runs under any Python from 3.7.
"""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import PathFinder  # importlib itself would slow every start


class InstalledFirst:
    """A finder for sys.meta_path, which takes these modules from beside this file."""

    def __init__(self, names: list[str], tree: str) -> None:
        self._names = frozenset(names)
        self._tree = tree

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        """The installed module of this name, or None to let Python search as usual."""
        if name not in self._names:
            return None
        parts = name.split(".")
        parent = os.path.join(os.path.dirname(__file__), *parts[:-1])
        spec = PathFinder.find_spec(name, [parent])
        if spec and spec.submodule_search_locations:
            # What the wheel leaves out, such as the package's own tests, is still to be found.
            for top in ("", "src"):
                folder = os.path.join(self._tree, top, *parts)
                if os.path.isdir(folder):
                    spec.submodule_search_locations.append(folder)
        return spec


def install(names: list[str], tree: str) -> None:
    """Put the finder before all others. A .pth file calls this as Python starts."""
    sys.meta_path.insert(0, InstalledFirst(names, tree))  # type: ignore[arg-type]
