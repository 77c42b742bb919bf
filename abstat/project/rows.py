"""Choosing among the benchmarks of pytest's and asv's suites, which only a build can list."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from abstat.errors import AbstatError
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, PythonSuiteSpec, SuiteRow
from abstat.project.builds import Build
from abstat.session import Session

T = TypeVar("T")
_INSTALL = '\nName what the suite needs in its install key, as in install = [".[test]", "scipy"].'


class Chosen(NamedTuple):
    specs: list[BenchmarkSpec]
    notes: list[Caveat]
    elsewhere: int  # comparisons that other shards make


def share_of(items: Sequence[T], shard: tuple[int, int] | None) -> list[T]:
    index, count = shard or (1, 1)
    return list(items[(index - 1) * len(items) // count : index * len(items) // count])


def _is_wanted(row: SuiteRow, spec: PythonSuiteSpec) -> bool:
    names = (row.name, f"{spec.name}/{row.name}", *filter(None, row.keys))
    return spec.rows is None or any(map(spec.rows.search, names))


def _edited(rows: Sequence[SuiteRow], builds: Sequence[Build]) -> list[str]:
    old, new = builds[0].tree, builds[-1].tree
    files = {Path(row.file) for row in rows if all(row.keys)}
    paths = sorted(file.relative_to(new) for file in files if file.is_relative_to(new))
    return [
        f"{path} is edited, and each side runs its own (carry gives both this one)"
        for path in paths
        if (old / path).is_file() and not filecmp.cmp(old / path, new / path, shallow=False)
    ]


def with_rows(
    specs: Sequence[BenchmarkSpec],
    builds: Sequence[Build],
    session: Session,
    shard: tuple[int, int] | None = None,
) -> Chosen:
    """The specs, less the suites that a filter or a shard leaves empty."""
    kept, notes, elsewhere = list[BenchmarkSpec](), list[Caveat](), 0
    for spec in specs:
        if not isinstance(spec, PythonSuiteSpec):
            kept.append(spec)
            continue
        session.announce(f"collecting {spec.name}")
        try:
            rows, skipped = session.rows_of(spec)
        except AbstatError as error:
            raise AbstatError(
                f"{error}{_INSTALL if 'No module named' in str(error) else ''}"
            ) from None
        rows = [row for row in rows if _is_wanted(row, spec)]
        own = share_of(rows, shard)
        compared = sum(all(row.keys) for row in rows) - sum(all(row.keys) for row in own)
        if len(spec.variants) > 1:
            elsewhere += compared * max(1, len(spec.metric or session.settings.metric))
        notes += skipped
        if edited := _edited(own, builds):
            notes.append(caveats.SUITE_CHANGED.caveat(changes="; ".join(edited)))
        if own:
            kept.append(spec.model_copy(update={"found": tuple(own)}))
    return Chosen(kept, notes, elsewhere)
