"""Finding the products among the files that a benchmark uses."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from abstat.machine import elf
from abstat.project.building.builds import Build
from abstat.project.layouts.kept import KeptLayouts
from abstat.project.layouts.links import (
    CannotVary,
    Link,
    link_behind,
    recorded_links,
    why_unrecorded,
)
from abstat.project.layouts.products import Product


class Findings(NamedTuple):
    """What one side of a benchmark runs."""

    products: list[Product]  # those that can be relinked
    obstacles: list[str]  # why each of the others cannot


class BuildProducts:
    """One build's products. Benchmarks that run the same program get the same Product."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._links = recorded_links(build.links)
        self._folder = build.root / "layouts"
        shutil.rmtree(self._folder, ignore_errors=True)  # a check that was killed leaves it
        self._kept = KeptLayouts(build.root) if build.is_kept else None
        self._examined: list[Path] = []
        self._by_contents: dict[str, Product] = {}
        self._by_path: dict[Path, Product] = {}
        self._obstacles: dict[Path, str] = {}

    @property
    def products(self) -> list[Product]:
        """All that have been found."""
        return list(self._by_contents.values())

    def among(self, files: Collection[Path]) -> Findings:
        """The build's own programs and libraries among these files."""
        findings = Findings(products=[], obstacles=[])
        for path in sorted({file.resolve() for file in files}):
            if not path.is_relative_to(self._build.root) or not elf.is_binary(path):
                continue
            if path not in self._examined:
                self._examined.append(path)
                try:
                    self._examine(path)
                except (CannotVary, elf.Unreadable) as reason:
                    self._obstacles[path] = f"for {path.name}, {reason}"
            if path in self._obstacles:
                findings.obstacles.append(self._obstacles[path])
            product = self._by_path.get(path)
            if product and product not in findings.products:
                findings.products.append(product)
        return findings

    def close(self) -> None:
        """Leave the build as it was made, and delete the layouts that are not to be kept."""
        if self._kept:
            self._kept.forget_other_plans()
        for product in self.products:
            product.restore()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _examine(self, path: Path) -> None:
        build = self._build
        link = link_behind(path, self._links)
        if link is None:
            in_tree = path.is_relative_to(build.tree)
            if in_tree and path.relative_to(build.tree) not in build.sources:
                raise CannotVary(why_unrecorded(build.links))
            return  # it was committed or installed, not built
        if link.contents_digest not in self._by_contents:
            folder = self._folder / str(len(self._examined))
            self._by_contents[link.contents_digest] = Product(link, build.root, folder, self._kept)
        product = self._by_contents[link.contents_digest]
        product.add_path(path)
        self._by_path[path] = product
        # A hook may copy the linker's own output over this file, before each run.
        if output := self._output_of(link):
            product.add_path(output)

    def _output_of(self, link: Link) -> Path | None:
        """The file that a link wrote, if it is still in the build as it was written."""
        path = Path(link.written_to).resolve()
        if not path.is_relative_to(self._build.root) or not elf.is_binary(path):
            return None
        return path if elf.contents_digest(path) == link.contents_digest else None
