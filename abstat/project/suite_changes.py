"""What a change does to the suite itself, which a reviewer must be told."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.model import caveats
from abstat.model.expansion import expand
from abstat.model.record import Caveat
from abstat.model.specs import HarnessSuiteSpec
from abstat.project.harness_builds import key_of
from abstat.project.project import Project, ProjectFlags
from abstat.project.selection import SelectedBenchmark
from abstat.project.suite import Table, define, unchecked_table


def changes_since(
    commit: str, project: Project, flags: ProjectFlags
) -> tuple[set[str], list[Caveat]]:
    """The benchmarks that are new since a commit, and caveats on what is gone or has changed."""
    old_table = _table_at(commit, project)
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


def with_earlier_arguments(
    benchmarks: Sequence[SelectedBenchmark], failed_key: str, commit: str, project: Project
) -> tuple[list[SelectedBenchmark], list[Caveat]]:
    """The benchmarks, with the baseline's own arguments in place of those that it cannot build.

    There is a caveat for each benchmark that this changes.
    """
    old_tables = _benchmarks_in(_table_at(commit, project))
    changed = []
    notes = []
    for benchmark in benchmarks:
        spec = benchmark.in_baseline
        (variant,) = spec.variants
        old_text = None
        if isinstance(spec, HarnessSuiteSpec) and key_of(spec) == failed_key:
            old_text = _earlier_text(spec, benchmark.defined_as, old_tables)
        if old_text is None or old_text == variant.text:
            changed.append(benchmark)
            continue
        old_variant = variant.model_copy(update={"text": old_text})
        old_spec = spec.model_copy(update={"variants": (old_variant,)})
        changed.append(replace(benchmark, baseline_spec=old_spec))
        change = f"the baseline does not build with {failed_key}, so it keeps {old_text!r}"
        notes.append(caveats.SUITE_CHANGED.caveat(changes=change))
    return changed, notes


def _earlier_text(spec: HarnessSuiteSpec, defined_as: str, old_tables: Table) -> str | None:
    """The arguments that an earlier suite gave to this benchmark's harness, if it gave any."""
    old_table = old_tables.get(defined_as)
    if not isinstance(old_table, dict) or spec.tool not in old_table:
        return None
    try:
        old_specs = expand(define(defined_as, old_table).spec)
    except AbstatError:
        return None
    texts = {old_spec.name: old_spec.variants[0].text for old_spec in old_specs}
    return texts.get(spec.name)


def _table_at(commit: str, project: Project) -> Table:
    def read(name: str) -> bytes | None:
        return project.repository.file_at(commit, project.subfolder / name)

    return unchecked_table(read)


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
