"""What a change does to the suite itself, which a reviewer must be told."""

import json
from collections.abc import Collection

from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.project.project import Project, ProjectFlags
from abstat.project.suite import Table, unchecked_table


def changes_since(
    commit: str, project: Project, flags: ProjectFlags
) -> tuple[set[str], list[Caveat]]:
    """The benchmarks that are new since a commit, and caveats on what is gone or has changed."""

    def read(name: str) -> bytes | None:
        return project.repository.file_at(commit, project.subfolder / name)

    old_table = unchecked_table(read)
    old_names = _benchmarks_in(old_table).keys()
    if flags.run or not old_names:
        return set(), []
    notes = []
    for name in old_names:
        is_wanted = not flags.filter or flags.filter.search(name)
        if is_wanted and name not in project.suite.definitions:
            notes.append(caveats.GONE.caveat(name))
    if changes := _changed_keys(old_table, project.suite.table):
        notes.append(caveats.SUITE_CHANGED.caveat(changes="; ".join(changes)))
    return project.suite.definitions.keys() - old_names, notes


def _benchmarks_in(table: Table) -> Table:
    benchmarks = table.get("benchmarks")
    return benchmarks if isinstance(benchmarks, dict) else {}


def _changed_keys(old: Table, new: Table) -> list[str]:
    """A phrase for each key that differs. Added and removed benchmarks have their own caveats."""
    common = _benchmarks_in(old).keys() & _benchmarks_in(new).keys()
    before = _flattened(_with_only(old, common))
    after = _flattened(_with_only(new, common))
    changes = []
    for key in before | after:
        if before.get(key) != after.get(key):
            changes.append(f"{key} from {before.get(key, 'unset')} to {after.get(key, 'unset')}")
    return changes


def _with_only(table: Table, names: Collection[str]) -> Table:
    """A suite with only these of its benchmarks."""
    benchmarks = _benchmarks_in(table)
    kept = {name: benchmarks[name] for name in sorted(names)}
    return {**table, "benchmarks": kept}


def _flattened(table: Table, prefix: str = "") -> dict[str, str]:
    """Each value as text, by its dotted key."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_flattened(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = json.dumps(value, default=str, ensure_ascii=False)
    return flat
