"""Making the layouts of two builds' products, and swapping them in where the benchmarks run."""

import contextlib
import os
import shutil
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from abstat.machine import elf
from abstat.project.layouts import placement
from abstat.project.layouts.links import CannotVary, Link

USUAL_COUNT, _FEWEST = 48, 8
_SECONDS = 20.0  # for all the relinking, unless the fewest that are of use take longer
_MOST_SECONDS = 300.0
_MOST_BYTES, _SHARE_OF_DISK = 4 << 30, 0.25
_TAKES_NO_INSERT = ("gold", "mold")


@dataclass
class Product:
    """One link of one build, and the files that hold its result."""

    link: Link
    root: Path  # of its build
    folder: Path  # for its layouts
    paths: list[Path] = field(default_factory=list)
    functions: list[elf.Symbol] = field(default_factory=list)
    pieces: list[placement.InputSection] = field(default_factory=list)

    def replay(self) -> None:
        """Link it once as it was, which proves the recording and shows its functions."""
        self.link.check_free_to_move()
        self.folder.mkdir(parents=True)
        self.link.repeat(plain := self.folder / "plain")
        if not self.link.is_go and elf.code_digest(plain) != self.link.code_digest:
            raise CannotVary("linking it again gives other code")
        self.functions = list(placement.functions_in([plain]))

    def plan(self, common: Collection[str], seed: int) -> float:
        """Make the first layout, check that the code moved, and return the seconds taken."""
        before = {function.name: function.address for function in self.functions}
        if not self.link.is_go:
            self.pieces = placement.input_sections(self.link, self.root, before, common)
        began = time.monotonic()
        self.make(seed, 0)
        seconds = time.monotonic() - began
        after = list(placement.functions_in([self.folder / "0"]))
        anchors = {piece.anchor.name for piece in self.pieces}
        placed = {f.name for f in after if f.section == ".text.placed"}
        moved = sum(before.get(f.name) != f.address for f in after)
        if 2 * len(anchors & placed) < len(anchors) or not moved:
            raise CannotVary("the linker did not move its code")
        return seconds

    def make(self, seed: int, layout: int) -> None:
        output = self.folder / str(layout)
        if self.link.is_go:
            self.link.repeat(output, f"-randlayout={1 + (seed + layout) % 2**31}")
            return
        script = output.with_suffix(".ld")
        script.write_text(placement.linker_script(self.pieces, seed, layout))
        linker = "ld.bfd" if self.link.linker.endswith(_TAKES_NO_INSERT) else None
        self.link.repeat(output, "-T", str(script), linker=linker)

    def keep_as_built(self) -> None:
        for number, path in enumerate(self.paths):
            os.link(path, self.folder / f"built{number}")

    def swap(self, layout: int | None) -> None:
        for number, path in enumerate(self.paths):
            built = self.folder / f"built{number}"
            source = built if layout is None else self.folder / str(layout)
            if path.exists() and path.samefile(source):
                continue
            shutil.copystat(built, source)  # or a benchmark that runs make or cargo would rebuild
            os.link(source, self.folder / "next")
            os.replace(self.folder / "next", path)


class Relinked(contextlib.ExitStack):
    """Products in `count` layouts. Closing it puts back those that were built."""

    def __init__(self, products: Sequence[Product], count: int) -> None:
        super().__init__()
        self._products, self.count = products, count
        self.paired = not any(product.link.is_go for product in products)
        self._current: int | None = None
        for product in products:
            product.keep_as_built()
            self.callback(product.swap, None)

    only_for_failures = False
    why_fixed = None

    def prepare(self, seed: int) -> int:
        return self.count

    def arrange(self, layout: int | None) -> None:
        if layout != self._current:
            self._current = layout
            for product in self._products:
                product.swap(layout)


def _affordable(products: Sequence[Product], seconds: float, wanted: int | None) -> int:
    size = sum((product.folder / "0").stat().st_size for product in products)
    room = min(_MOST_BYTES, _SHARE_OF_DISK * shutil.disk_usage(products[0].folder).free)
    most = min(int(room / size), int(_MOST_SECONDS / seconds))
    if most < min(_FEWEST, wanted or _FEWEST):
        raise CannotVary("relinking it would take too much time or disk")
    if wanted:
        return min(wanted, most)
    count = min(USUAL_COUNT, most, max(_FEWEST, int(_SECONDS / seconds)))
    return count - count % placement.POSITIONS_IN_LINE


def relink(
    sides: Sequence[Sequence[Product]], seed: int, wanted: int | None, rounds: int | None
) -> Relinked:
    """Each side's products have been replayed. `rounds` is the most that will be measured."""
    keys = [
        {placement.stable_name(f) for product in side for f in product.functions} for side in sides
    ]
    products = [product for side in sides for product in side]
    seconds = sum(product.plan(set.intersection(*keys), seed) for product in products)
    cores = len(os.sched_getaffinity(0))
    count = min(_affordable(products, seconds / cores, wanted), rounds or 2**31)
    with ThreadPoolExecutor(cores) as pool:
        made = [pool.submit(p.make, seed, n) for n in range(1, count) for p in products]
        try:
            for future in made:
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return Relinked(products, count)
