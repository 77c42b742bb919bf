"""Each benchmark's layouts, as the scheduler uses them: planned and linked when first needed."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine import elf
from abstat.measure.planning import plan_for
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.builds import Build
from abstat.project.layouts import placement
from abstat.project.layouts.build_products import BuildProducts
from abstat.project.layouts.count import LayoutCost, count_layouts
from abstat.project.layouts.links import CannotVary
from abstat.project.layouts.products import Product
from abstat.project.survey.traces import FilesUsed
from abstat.session import Session


@dataclass
class BenchmarkLayouts:
    """One benchmark's layouts. measure/layouts.py describes these methods, in `Layouts`."""

    relinker: "Relinker"
    products: Sequence[Product] = ()  # of both sides
    paired: bool = True
    only_for_failures: bool = False
    why_fixed: str | None = None

    def align(self) -> bool:
        return not self.paired and self.relinker.align(self.products)

    def prepare(self, seed: int) -> int:
        if not self.products:
            return 0
        try:
            return self.relinker.prepare(self.products, seed)
        except CannotVary as reason:
            self.why_fixed = str(reason)
            return 0

    def arrange(self, layout: int | None) -> None:
        self.relinker.arrange(self.products, layout)

    def exchange(self, used: Sequence[int]) -> bool:
        if self.relinker.has_set_count:
            return False
        for product, layout in itertools.product(self.products, used):
            product.delete_layout(layout)
        return True


class Relinker:
    """All the products of a check. Its benchmarks share them, and the time and disk for layouts."""

    def __init__(
        self, builds: Sequence[Build], session: Session, asked_for: int | None, blocks: int | None
    ) -> None:
        self._builds = builds
        self._session = session
        self._asked_for = asked_for  # the number of layouts, if the user gave one
        self._blocks = blocks  # the plan's rounds, each of which visits one layout
        by_root = {build.root: build for build in builds}  # the sides of a pair share one
        self._by_root = {root: BuildProducts(build) for root, build in by_root.items()}
        self._sides = list(self._by_root.values())
        self._free_bytes = shutil.disk_usage(builds[0].root).free
        self._needed_from_the_start: list[Product] = []
        self._planned: list[Product] = []
        self._unmovable: dict[Product, str] = {}  # with the reason
        self._warnings: set[str] = set()

    @property
    def has_set_count(self) -> bool:
        """Whether a flag or a key has limited the number of layouts."""
        return bool(self._asked_for or self._blocks)

    def layouts_of(self, files_by_side: Sequence[set[Path]]) -> BenchmarkLayouts:
        """The layouts of a benchmark that uses these files."""
        if self._asked_for == 1:
            own = [file for file in files_by_side[0] if file.is_relative_to(self._builds[0].tree)]
            if any(elf.is_binary(file) for file in own):
                return BenchmarkLayouts(self, why_fixed="--layouts is 1")
            return BenchmarkLayouts(self)
        sides = [
            self._by_root[build.root].among(files)
            for build, files in zip(self._builds, files_by_side, strict=True)
        ]
        why_fixed = next((obstacle for side in sides for obstacle in side.obstacles), None)
        if not all(side.products for side in sides):
            return BenchmarkLayouts(self, why_fixed=why_fixed)
        products = list(dict.fromkeys(product for side in sides for product in side.products))
        paired = not any(product.link.tools_linker for product in products)
        # Unpaired layouts give wide intervals, so by default they only examine a failure again.
        only_for_failures = not paired and not self._asked_for
        if not only_for_failures:
            self._needed_from_the_start += products
        return BenchmarkLayouts(self, products, paired, only_for_failures, why_fixed)

    def align(self, products: Sequence[Product]) -> bool:
        """Align all of these products, or none."""
        self._session.announce("aligning")
        with ThreadPoolExecutor(_cores()) as pool:
            if not all(pool.map(Product.can_align, products)):
                return False
        for baseline, candidate in itertools.combinations(products, 2):
            if baseline.paths & candidate.paths:
                baseline.match_addresses(candidate)
        return True

    def prepare(self, products: Sequence[Product], seed: int) -> int:
        """Plan these products' layouts and return their number, or raise CannotVary."""
        # Other benchmarks' are planned too, so that the first does not take all the time and disk.
        self._plan([*self._needed_from_the_start, *products], seed)
        for product in products:
            if product in self._unmovable:
                raise CannotVary(self._unmovable[product])
        count, shortage = count_layouts(
            self._cost(), self._free_bytes, self._asked_for, self._session.pacing
        )
        if count == 0:
            reason = f"relinking it would take too much {shortage}"
            self._warn_of_fewer(1, reason)
            raise CannotVary(reason)
        if self._blocks and self._blocks < count:
            self._warn_of_fewer(self._blocks, "--blocks leaves no rounds for more")
            return self._blocks
        if shortage:
            self._warn_of_fewer(count, f"more would take too much {shortage}")
        return count

    def arrange(self, products: Sequence[Product], layout: int | None) -> None:
        """Put these products in a layout, and all others as they were built."""
        if layout is not None:
            _link_together(products, layout)
        for side in self._sides:
            for product in side.products:
                if layout is not None and product in products:
                    product.swap_in(layout)
                else:
                    product.restore()

    def close(self) -> None:
        """Leave the builds as they were made."""
        for side in self._sides:
            side.close()

    def _plan(self, products: Sequence[Product], seed: int) -> None:
        tried = {*self._planned, *self._unmovable}
        untried = [product for product in dict.fromkeys(products) if product not in tried]
        if not untried:
            return
        self._session.announce("relinking")
        on_both_sides = set.intersection(*map(_stable_names, self._sides))
        for product in untried:
            try:
                product.plan(seed, on_both_sides)
            except (CannotVary, elf.Unreadable) as reason:
                self._unmovable[product] = str(reason)
            else:
                self._planned.append(product)

    def _cost(self) -> LayoutCost:
        seconds = sum(product.seconds_to_link for product in self._planned)
        at_once = min(len(self._builds), _cores())  # a benchmark has a product on each side
        bytes_on_disk = sum(product.bytes_on_disk for product in self._planned)
        return LayoutCost(seconds / at_once, bytes_on_disk)

    def _warn_of_fewer(self, count: int, reason: str) -> None:
        """Say, once, that the user does not get the number of layouts that they asked for."""
        message = f"warning: using {count} of the {self._asked_for} layouts asked for: {reason}"
        if self._asked_for and message not in self._warnings:
            self._warnings.add(message)
            self._session.warn(message)


@contextlib.contextmanager
def layouts_by_benchmark(
    specs: Sequence[BenchmarkSpec],
    files_used: FilesUsed,
    builds: Sequence[Build],
    session: Session,
    asked_for: int | None,
) -> Iterator[dict[str, BenchmarkLayouts]]:
    """The layouts of each of these benchmarks. At the end, the builds are as they were made.

    One with nothing to relink has an entry too, which undoes the others' layouts while it runs.
    """
    # The plan may raise --blocks. The session warns of that when it measures.
    plan = plan_for(specs, session.settings, session.pacing, warn=lambda message: None)
    with contextlib.closing(Relinker(builds, session, asked_for, plan.blocks)) as relinker:
        layouts = {}
        for spec in specs:
            if spec.name in files_used:
                layouts[spec.name] = relinker.layouts_of(files_used[spec.name])
            else:
                layouts[spec.name] = BenchmarkLayouts(relinker)
        yield layouts


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _stable_names(side: BuildProducts) -> set[str]:
    """The names of all the functions in one side's products."""
    names = set()
    for product in side.products:
        names |= {placement.stable_name(function) for function in product.functions}
    return names


def _link_together(products: Sequence[Product], layout: int) -> None:
    """Link a layout of each product that lacks it, in parallel."""
    with ThreadPoolExecutor(_cores()) as pool:
        links = [pool.submit(product.link_layout, layout) for product in products]
    try:
        for link in links:
            link.result()
    except CannotVary as reason:
        raise AbstatError(
            f"a layout could not be linked: {reason}. With --layouts 1, nothing is relinked."
        ) from None
