"""Choosing among the rows of a suite of pytest, asv or a harness, which only a build can list."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, SuiteRow, SuiteSpec
from abstat.project.builds import Build
from abstat.project.selection import share_of
from abstat.session import Session


class SelectedRows(NamedTuple):
    """Specs in which each suite lists the rows to measure."""

    specs: list[BenchmarkSpec]
    notes: list[Caveat]
    comparisons_elsewhere: int  # gated ones, of the rows that other shards measure


def select_rows(
    specs: Sequence[BenchmarkSpec],
    builds: Sequence[Build],
    session: Session,
    shard: tuple[int, int] | None = None,
) -> SelectedRows:
    """List each suite's rows, under the filter and the shard. An empty suite is dropped."""
    kept: list[BenchmarkSpec] = []
    notes: list[Caveat] = []
    elsewhere = 0
    for spec in specs:
        if not isinstance(spec, SuiteSpec):
            kept.append(spec)
            continue
        listed, skipped = _collect(spec, session)
        notes += [note for note in skipped if not _is_filtered_out(note, spec)]
        wanted = [row for row in listed if _is_wanted(row, spec)]
        own = share_of(wanted, shard)
        if len(spec.variants) > 1:
            rows_elsewhere = len(_on_every_side(wanted)) - len(_on_every_side(own))
            gated_metrics = max(1, len(spec.metric or session.settings.metric))
            elsewhere += rows_elsewhere * gated_metrics
        if edits := _edits(own, builds):
            notes.append(caveats.SUITE_CHANGED.caveat(changes="; ".join(edits)))
        if own:
            kept.append(spec.model_copy(update={"found": tuple(own)}))
    return SelectedRows(kept, notes, elsewhere)


def _collect(spec: SuiteSpec, session: Session) -> tuple[list[SuiteRow], list[Caveat]]:
    session.announce(f"collecting {spec.name}")
    return session.rows_of(spec)


def _is_wanted(row: SuiteRow, spec: SuiteSpec) -> bool:
    """True if --filter matches the row by any of its names."""
    if spec.rows is None:
        return True
    names = [row.name, f"{spec.name}/{row.name}"]
    names += [key for key in row.keys if key]
    return any(spec.rows.search(name) for name in names)


def _is_filtered_out(note: Caveat, spec: SuiteSpec) -> bool:
    """True of a note on a row that --filter does not match."""
    if spec.rows is None or note.benchmark is None:
        return False
    names = (note.benchmark, note.benchmark.removeprefix(f"{spec.name}/"))
    return not any(spec.rows.search(name) for name in names)


def _on_every_side(rows: Sequence[SuiteRow]) -> list[SuiteRow]:
    return [row for row in rows if all(row.keys)]


def _edits(rows: Sequence[SuiteRow], builds: Sequence[Build]) -> list[str]:
    """A phrase for each file that defines one of the rows, and differs between the sides."""
    old_tree = builds[0].tree
    new_tree = builds[-1].tree
    files = {Path(row.file) for row in _on_every_side(rows)}
    edits = []
    for file in sorted(files):
        if not file.is_relative_to(new_tree):
            continue
        path = file.relative_to(new_tree)
        old_file = old_tree / path
        if old_file.is_file() and not filecmp.cmp(old_file, file, shallow=False):
            edits.append(
                f"{path} is edited, and each side runs its own (carry gives both this one)"
            )
    return edits
