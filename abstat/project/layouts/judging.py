"""Measuring a check's benchmarks in the layouts that their products allow."""

import contextlib
import secrets
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.analysis.reports import report_on
from abstat.machine import elf
from abstat.model.record import Benchmark, Caveat
from abstat.model.report import Report
from abstat.model.specs import BenchmarkSpec
from abstat.project import build_cache
from abstat.project.builds import Build
from abstat.project.layouts import links
from abstat.project.layouts.links import CannotVary
from abstat.project.layouts.relinking import Product, relink
from abstat.session import Session

Used = Mapping[str, Sequence[Collection[Path]]]
"""For each benchmark, the files that each side's run touches."""


class _Side:
    """One build's products, each replayed when it is first met."""

    def __init__(self, build: Build) -> None:
        self._build, self._links = build, links.recorded_links(build.links)
        self._by_code: dict[str, Product] = {}
        self._by_path: dict[Path, Product | str | None] = {}
        self.folder = build.root / "layouts"

    def _examine(self, path: Path) -> Product | None:
        if not elf.is_binary(path):
            return None
        if not (link := links.link_behind(path, self._links)):
            is_built = path.is_relative_to(self._build.tree) and (
                path.relative_to(self._build.tree) not in self._build.sources
            )
            if is_built:
                raise CannotVary("abstat did not see it being linked")
            return None
        if link.code_digest not in self._by_code:
            product = Product(link, self._build.root, self.folder / str(len(self._by_path)))
            product.replay()
            self._by_code[link.code_digest] = product
        self._by_code[link.code_digest].paths.append(path)
        return self._by_code[link.code_digest]

    def products(self, files: Collection[Path]) -> tuple[list[Product], list[str]]:
        """Those among the files that can be relinked, and why the others cannot."""
        own = sorted(
            {p for file in files if (p := file.resolve()).is_relative_to(self._build.root)}
        )
        for path in own:
            if path not in self._by_path:
                try:
                    self._by_path[path] = self._examine(path)
                except (CannotVary, elf.Unreadable) as why:
                    self._by_path[path] = f"for {path.name}, {why}"
        found = [self._by_path[path] for path in own]
        return [p for p in found if isinstance(p, Product)], [
            w for w in found if isinstance(w, str)
        ]


class InLayouts(contextlib.ExitStack):
    """`wanted` is the count that the user gave."""

    def __init__(
        self, builds: Sequence[Build], used: Used, session: Session, wanted: int | None
    ) -> None:
        super().__init__()
        self._session, self._wanted = session, wanted
        self._products: dict[str, list[list[Product]]] = {}
        self._fixed: dict[str, str] = {}  # why a benchmark's layout is not varied
        self._builds, self._used = builds, used

    def _survey(self) -> None:
        sides = [_Side(build) for build in self._builds]
        for build, side in zip(self._builds, sides, strict=True):
            self.enter_context(build_cache.manifest_hidden(build.root))
            self.callback(shutil.rmtree, side.folder, ignore_errors=True)
        for name, files in self._used.items():
            if self._wanted == 1:
                own = (f for f in files[0] if f.is_relative_to(self._builds[0].tree))
                if any(map(elf.is_binary, own)):
                    self._fixed[name] = "--layouts is 1"
                continue
            found = [side.products(own) for side, own in zip(sides, files, strict=True)]
            if reasons := [why for _, whys in found for why in whys]:
                self._fixed[name] = reasons[0]
            if all(products for products, _ in found):
                self._products[name] = [products for products, _ in found]

    def _is_paired(self, name: str) -> bool:
        return not any(product.link.is_go for side in self._products[name] for product in side)

    def _measure(
        self,
        session: Session,
        specs: Sequence[BenchmarkSpec],
        notes: Sequence[Caveat],
        varied: Collection[str],
    ) -> Report:
        if not varied:
            return session.measure(specs, notes)
        session.announce("relinking")
        sides = [
            list({id(p): p for name in varied for p in self._products[name][side]}.values())
            for side in range(len(self._builds))
        ]
        seed = secrets.randbits(32) if session.settings.seed is None else session.settings.seed
        try:
            relinked = relink(sides, seed, self._wanted, session.settings.blocks)
        except (CannotVary, elf.Unreadable) as why:
            self._fixed |= dict.fromkeys(varied, str(why))
            return session.measure(specs, notes)
        with relinked:
            return session.measure(specs, notes, dict.fromkeys(varied, relinked))

    def measure(self, specs: Sequence[BenchmarkSpec], notes: Sequence[Caveat]) -> Report:
        self._survey()
        # Unpaired layouts give wide intervals, so they only re-examine a failure.
        at_once = [name for name in self._products if self._wanted or self._is_paired(name)]
        report = self._measure(self._session, specs, notes, at_once)
        failed = {c.benchmark for c in report.comparisons if c.gate == "fail"}
        doubted = [
            spec
            for spec in specs
            if spec.name in self._products.keys() - at_once
            and any(_comes_from(name, spec.name) for name in failed)
        ]
        record = report.record
        if doubted and record.ended == "complete":
            budget = self._session.settings.max_time
            session = replace(self._session, on_checkpoint=None).with_settings(
                max_time=budget and budget * len(doubted) / len(specs)
            )
            again = self._measure(session, doubted, (), [spec.name for spec in doubted]).record
            redone = {b.name: b for b in again.benchmarks if b.name in failed}
            record = replace(
                record,
                benchmarks=tuple(redone.get(b.name, b) for b in record.benchmarks),
                notes=tuple(dict.fromkeys((*record.notes, *again.notes))),
                ended=again.ended,
                error=again.error,
            )
        if not self._fixed and record is report.record:
            return report
        return report_on(replace(record, benchmarks=tuple(map(self._explained, record.benchmarks))))

    def _explained(self, benchmark: Benchmark) -> Benchmark:
        reasons = (why for name, why in self._fixed.items() if _comes_from(benchmark.name, name))
        return replace(benchmark, fixed_layout=next(reasons, None))


def _comes_from(benchmark: str, spec: str) -> bool:
    return benchmark == spec or benchmark.startswith(f"{spec}/")
