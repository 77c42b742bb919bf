"""Makes a project's installed modules win over its source tree, wherever that is on sys.path.

A copy of this file goes into each revision's environment, so it runs under any Python from 3.7.
"""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import PathFinder  # importlib itself would slow every start


class InstalledFirst:
    def __init__(self, names: list[str], tree: str) -> None:
        self._names, self._tree = frozenset(names), tree

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self._names:
            return None
        parts = name.split(".")
        spec = PathFinder.find_spec(name, [os.path.join(os.path.dirname(__file__), *parts[:-1])])
        if spec and spec.submodule_search_locations:
            # What the wheel leaves out, such as the package's own tests, is still to be found.
            folders = (os.path.join(self._tree, top, *parts) for top in ("", "src"))
            spec.submodule_search_locations.extend(filter(os.path.isdir, folders))
        return spec


def install(names: list[str], tree: str) -> None:
    sys.meta_path.insert(0, InstalledFirst(names, tree))  # type: ignore[arg-type]
