"""A program or library that a build linked: linking its layouts, and swapping them in."""

import contextlib
import os
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from abstat.machine import elf
from abstat.measure.layouts import ALIGNED
from abstat.project.layouts import go_matching, placement
from abstat.project.layouts.go_objects import GoPackages
from abstat.project.layouts.kept import KeptLayouts
from abstat.project.layouts.links import CannotVary, Link

_LINKERS_WITHOUT_INSERT = ("gold", "mold")  # our script needs that command, so GNU ld stands in
_GO_SEEDS = 2**31  # -randlayout takes 1 up to this; 0 turns it off
_GO_ALIGNMENT = 64  # bytes: a cache line. Go's own is 32 on x86-64.
_GO_ALIGNING = f"-funcalign={_GO_ALIGNMENT}"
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
        self._go_flags: list[str] = []  # for every layout
        self._sections: list[placement.InputSection] = []
        self.seconds_to_link = 0.0  # these two are for one layout, once it is planned
        self.bytes_on_disk = 0

        link.check_free_to_move()
        folder.mkdir(parents=True)
        repeated = folder / "repeated"
        link.repeat(repeated)
        if not link.is_go and elf.contents_digest(repeated) != link.contents_digest:
            raise CannotVary("linking it again gives other code")
        self.functions = placement.functions_in([repeated])

    def add_path(self, path: Path) -> None:
        """Note a file that holds this product, and keep it so that it can be put back."""
        if path in self._as_built:
            return
        original = self._folder / f"built{len(self._as_built)}"
        os.link(path, original)
        self._as_built[path] = original

    def can_align(self) -> bool:
        """Link the layout ALIGNED, and see whether that worked. Go's linker can from 1.25 on."""
        if not self.link.is_go:
            return False
        if ALIGNED in self._linked:
            return True
        output = self._file_of(ALIGNED)
        try:
            self.link.repeat(output, _GO_ALIGNING)
        except CannotVary:
            return False
        addresses = [function.address for function in placement.functions_in([output])]
        aligned = [address for address in addresses if address % _GO_ALIGNMENT == 0]
        if len(aligned) <= _LEAST_SHARE_ALIGNED * len(addresses):  # the project has its own flag
            return False
        self._linked.add(ALIGNED)
        return True

    @property
    def paths(self) -> set[Path]:
        """Where it lies, from the root of its build."""
        return {path.relative_to(self._root) for path in self._as_built}

    def match_addresses(self, other: "Product") -> None:
        """Link ALIGNED again for both, padded so that the functions in both lie alike."""
        if self._is_matched or other._is_matched:
            return
        self._is_matched = True
        other._is_matched = True
        if self.link.code_digest == other.link.code_digest:
            return
        with contextlib.suppress(CannotVary, OSError):  # they are then aligned, and no more
            own_packages = GoPackages(self.link)
            other_packages = GoPackages(other.link)
            own_padding, other_padding = go_matching.padding_to_match(
                self._aligned_addresses(own_packages), other._aligned_addresses(other_packages)
            )
            self._link_padded(own_packages, own_padding)
            other._link_padded(other_packages, other_padding)

    def _aligned_addresses(self, packages: GoPackages) -> go_matching.Addresses:
        functions = placement.functions_in([self._file_of(ALIGNED)])
        return go_matching.addresses_of(functions, among=packages.functions)

    def _link_padded(self, packages: GoPackages, padding: Mapping[str, int]) -> None:
        if not padding:
            return
        output = self._folder / "padded"
        packages.padded(padding, self._folder / "packages").repeat(output, _GO_ALIGNING)
        output.replace(self._file_of(ALIGNED))

    def align_every_layout(self) -> None:
        """Align the layouts that are still to be linked, too."""
        self._go_flags = [_GO_ALIGNING]

    def plan(self, seed: int, on_both_sides: Collection[str]) -> None:
        """Settle its layouts, and link the first to see what one costs and that the code moves."""
        self._seed = seed
        if not self.link.is_go:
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
            plan = self.link.contents_digest, self._sections, self._seed, self._go_flags
            self._kept.provide(plan, layout, self._file_of(layout), lambda: self._link(layout))
        else:
            self._link(layout)
        self._linked.add(layout)

    def _link(self, layout: int) -> None:
        output = self._file_of(layout)
        if self.link.is_go:
            seed = 1 + (self._seed + layout) % _GO_SEEDS
            self.link.repeat(output, f"-randlayout={seed}", *self._go_flags)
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
