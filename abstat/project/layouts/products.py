"""A program or library that a build linked: linking its layouts, and swapping them in."""

import contextlib
import functools
import os
import random
import shutil
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from abstat.machine import elf
from abstat.measure.layouts import ALIGNED
from abstat.project.layouts import matching, placement
from abstat.project.layouts.kept import KeptLayouts
from abstat.project.layouts.links import CannotVary, Link
from abstat.tools.protocol import LinkInputs

_LINKERS_WITHOUT_INSERT = ("gold", "mold")  # our script needs that command, so GNU ld stands in
_SEEDS = 2**31
_CACHE_LINE = 64  # bytes
_PAGE = 4096  # bytes. Two variables collide in the processor by their places within a page.
_LEAST_SHARE_ALIGNED = 0.9  # of its functions. Those from C or assembly may keep their own.
_LEAST_SHARE_PLACED = 0.5  # of the anchors. A linker may fold or drop some.


class Product:
    """The result of one link, which may have been copied to several paths in its build.

    Making one repeats the link as it was, which proves the recording and shows its functions.
    """

    def __init__(
        self, link: Link, root: Path, folder: Path, kept: KeptLayouts | None = None
    ) -> None:
        self.link = link
        self._root = root  # of its build
        self._folder = folder  # for its layouts
        self._kept = kept
        self._as_built: dict[Path, Path] = {}  # for each of its paths, a hard link to the original
        self._is_swapped = False
        self._is_matched = False
        self._linked: set[int] = set()
        self._seed = 0
        self._linker = link.tools_linker
        self._aligning = [self._linker.aligning.format(_CACHE_LINE)] if self._linker else []
        self._sections: list[placement.InputSection] = []
        self.seconds_to_link = 0.0  # these two are for one layout, once it is planned
        self.bytes_on_disk = 0

        link.check_free_to_move()
        folder.mkdir(parents=True)
        self._in_build_order = link.output
        if not self._linker:  # a tool's own linker is tried by the first layout
            self._in_build_order = folder / "repeated"
            link.repeat(self._in_build_order)
            if elf.contents_digest(self._in_build_order) != link.contents_digest:
                raise CannotVary("linking it again gives other code")

    @functools.cached_property
    def functions(self) -> list[elf.Symbol]:
        """The product's functions, where the build put them."""
        return placement.functions_in([self._in_build_order])

    def add_path(self, path: Path) -> None:
        """Note a file that holds this product, and keep it so that it can be put back."""
        if path in self._as_built:
            return
        original = self._folder / f"built{len(self._as_built)}"
        os.link(path, original)
        self._as_built[path] = original

    def can_align(self) -> bool:
        """Link the layout ALIGNED, and see whether that worked. Only a tool's linker can."""
        if not self._linker:
            return False
        if ALIGNED in self._linked:
            return True
        output = self._file_of(ALIGNED)
        try:
            self.link.repeat(output, *self._aligning, strips=False)  # a profile needs its frames
        except CannotVary:
            return False
        addresses = [function.address for function in placement.functions_in([output])]
        aligned = [address for address in addresses if address % _CACHE_LINE == 0]
        if len(aligned) <= _LEAST_SHARE_ALIGNED * len(addresses):  # the project has its own flag
            return False
        self._linked.add(ALIGNED)
        return True

    @property
    def paths(self) -> set[Path]:
        """Where it lies, from the root of its build."""
        return {path.relative_to(self._root) for path in self._as_built}

    def match_addresses(self, other: "Product") -> None:
        """Link ALIGNED again for both, padded so that functions and variables lie alike."""
        if self._is_matched or other._is_matched or not self._linker:
            return
        self._is_matched = True
        other._is_matched = True
        if self.link.contents_digest == other.link.contents_digest:
            return
        with contextlib.suppress(CannotVary, OSError):  # they are then aligned, and no more
            own_padding, other_padding = matching.padding_to_match(
                self._aligned_addresses(), other._aligned_addresses()
            )
            own_variables = elf.address_of_variables(self._file_of(ALIGNED))
            other_variables = elf.address_of_variables(other._file_of(ALIGNED))
            shifts = (other_variables - own_variables) % _PAGE, 0
            paddings = own_padding, other_padding
            with ThreadPoolExecutor() as pool:
                list(pool.map(Product._link_padded, (self, other), paddings, shifts))

    @functools.cached_property
    def _inputs(self) -> LinkInputs:
        assert self._linker
        return self._linker.inputs(self.link.words, self.link.cwd)

    def _aligned_addresses(self) -> matching.Addresses:
        functions = placement.functions_in([self._file_of(ALIGNED)])
        return matching.addresses_of(functions, among=self._inputs.functions)

    def _padded(self, padding: Mapping[str, int], data_shift: int) -> Link:
        words = self._inputs.padded(padding, data_shift, self._folder / "inputs")
        return replace(self.link, words=words)

    def _link_padded(self, padding: Mapping[str, int], data_shift: int) -> None:
        if not padding and not data_shift:
            return
        output = self._folder / "padded"
        self._padded(padding, data_shift).repeat(output, *self._aligning, strips=False)
        output.replace(self._file_of(ALIGNED))

    def plan(self, seed: int, on_both_sides: Collection[str]) -> None:
        """Settle its layouts, and link the first to see what one costs and that the code moves."""
        self._seed = seed
        if not self._linker:
            self._sections = placement.input_sections(
                self.link, self._root, self.functions, on_both_sides
            )
        began = time.monotonic()
        self._link(0)
        self._linked.add(0)
        self.seconds_to_link = time.monotonic() - began
        self.bytes_on_disk = self._file_of(0).stat().st_size * len(self._as_built)
        if not self._has_moved(self._file_of(0)):
            raise CannotVary("the linker did not move its code")

    def link_layout(self, layout: int) -> None:
        """Link one of the planned layouts, unless that has been done."""
        if layout in self._linked:
            return
        if self._kept:
            output = self._file_of(layout)
            self._kept.provide(self._plan, layout, output, lambda: self._link(layout))
        else:
            self._link(layout)
        self._linked.add(layout)

    @property
    def _plan(self) -> object:
        """All that the product's layouts depend on."""
        return self.link.contents_digest, self._sections, self._seed

    def delete_layout(self, layout: int) -> None:
        """Free the disk that a layout takes. The layout can be linked again."""
        self._linked.discard(layout)
        for file in [self._file_of(layout), *self._folder.glob(f"{layout}.*")]:
            file.unlink(missing_ok=True)
        if self._kept:
            self._kept.forget(self._plan, layout)

    def _link(self, layout: int) -> None:
        output = self._file_of(layout)
        if self._linker:
            seed = 1 + (self._seed + layout) % _SEEDS
            # Each side draws its own shift. With one for both, their luck would stay unequal.
            draw = random.Random(f"{seed}/{self.link.contents_digest}")
            link = self._padded({}, draw.randrange(0, _PAGE, _CACHE_LINE))
            link.repeat(output, self._linker.shuffling.format(seed))
        else:
            script = output.with_suffix(".ld")
            script.write_text(placement.linker_script(self._sections, self._seed, layout))
            linker = "ld.bfd" if self.link.linker.endswith(_LINKERS_WITHOUT_INSERT) else None
            self.link.repeat(output, "-T", str(script), linker=linker)

    def swap_in(self, layout: int) -> None:
        """Put a layout that has been linked at each of the product's paths."""
        self._is_swapped = True
        for number, (path, original) in enumerate(self._as_built.items()):
            file = self._copy_of(layout, number)
            shutil.copystat(original, file)  # or a benchmark that runs make or cargo would rebuild
            self._put(file, path)

    def restore(self) -> None:
        """Put back the files that the build made."""
        if not self._is_swapped:
            return
        for path, original in self._as_built.items():
            self._put(original, path)
        self._is_swapped = False

    def _file_of(self, layout: int) -> Path:
        return self._folder / str(layout)

    def _copy_of(self, layout: int, number: int) -> Path:
        """Each path has a file of its own, since a benchmark may copy one to another."""
        file = self._file_of(layout)
        if number == 0:
            return file
        copy = file.with_suffix(f".{number}")
        if not copy.exists():
            shutil.copyfile(file, copy)
        return copy

    def _put(self, file: Path, path: Path) -> None:
        if path.exists() and path.samefile(file):
            return
        staged = self._folder / "next"
        staged.unlink(missing_ok=True)  # an interrupt may have left it
        os.link(file, staged)
        os.replace(staged, path)

    def _has_moved(self, relinked: Path) -> bool:
        after = placement.functions_in([relinked])
        anchors = {section.anchor.name for section in self._sections}
        placed = {each.name for each in after if each.section == placement.PLACED_SECTION}
        if len(anchors & placed) < _LEAST_SHARE_PLACED * len(anchors):
            return False
        before = {function.name: function.address for function in self.functions}
        return any(before.get(function.name) != function.address for function in after)
