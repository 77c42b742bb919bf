"""Layouts that are kept with a build under --builds, so that a later check need not link them."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path


class KeptLayouts:
    """One build's. Each file is named by a digest of all that its link depended on."""

    def __init__(self, root: Path) -> None:
        self._folder = root / "kept-layouts"
        self._plans: set[str] = set()  # those of this check

    def provide(self, plan: object, layout: int, output: Path, link: Callable[[], None]) -> None:
        """Copy a layout to `output`, or else call `link` to make it there, and keep that."""
        name = _name_of(plan)
        self._plans.add(name)
        kept = self._folder / name / str(layout)
        # Copies, since a benchmark may write over its program.
        if kept.exists():
            shutil.copy(kept, output)
            return
        link()
        kept.parent.mkdir(parents=True, exist_ok=True)
        unfinished = kept.with_suffix(".part")
        shutil.copy(output, unfinished)
        unfinished.replace(kept)

    def forget(self, plan: object, layout: int) -> None:
        """Delete one layout."""
        (self._folder / _name_of(plan) / str(layout)).unlink(missing_ok=True)

    def forget_other_plans(self) -> None:
        """Keep no more than one check made, if this one made any."""
        if self._plans:
            for folder in self._folder.iterdir():
                if folder.name not in self._plans:
                    shutil.rmtree(folder)


def _name_of(plan: object) -> str:
    return hashlib.sha256(repr(plan).encode(errors="replace")).hexdigest()
