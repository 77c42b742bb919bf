"""What a change does to the suite itself, which a reviewer must be told."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.model import caveats
from abstat.model.expansion import expand
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.steps import line_of
from abstat.project.project import Project, ProjectFlags
from abstat.project.suite.benchmarks import SelectedBenchmark
from abstat.project.suite.definition import Table, define, unchecked_table
from abstat.tools.known import tool_for


def changes_since(
    commit: str, project: Project, flags: ProjectFlags
) -> tuple[set[str], list[Caveat]]:
    """The benchmarks that are new since a commit, and caveats on what is gone or has changed."""
    old_table = _table_at(commit, project)
    old_names = _benchmarks_in(old_table).keys()
    if flags.run:
        return set(), []
    if not old_names and not project.discovery:
        return set(), _first_suite_caveats(commit, project)
    notes = []
    for name in old_names:
        is_wanted = not flags.filter or flags.filter.search(name)
        if is_wanted and name not in project.suite.definitions:
            notes.append(caveats.GONE.caveat(name))
    if old_names and (changes := _changed_keys(old_table, project.suite.table)):
        notes.append(caveats.SUITE_CHANGED.caveat(changes="; ".join(changes)))
    new_names = project.suite.definitions.keys() - old_names
    return {name for name in new_names if not _can_be_given(name, commit, project)}, notes


def _can_be_given(key: str, commit: str, project: Project) -> bool:
    """Whether a commit that has none of a tool's benchmarks could run those that were found."""
    if project.discovery is None or project.discovery.found[key].build:
        return False
    files = Files(project.repository, project.subfolder, commit)
    manifests = tool_for(key).manifests
    return any(map(files.has, manifests)) if manifests else bool(files.paths)


def _first_suite_caveats(commit: str, project: Project) -> list[Caveat]:
    """How a project's first suite differs from the one that abstat would have found without it."""
    found = project.discovery_in(commit)
    if not found.found:
        return []
    changes = _changed_keys(found.table(), project.suite.table)
    for name in sorted(_benchmarks_in(found.table()).keys() - project.suite.definitions.keys()):
        changes.append(f"it has no benchmarks.{name}")
    if not changes:
        return []
    text = f"beside the one that abstat finds without abstat.toml, {'; '.join(changes)}"
    return [caveats.SUITE_CHANGED.caveat(changes=text)]


def as_found_in_baseline(
    benchmarks: Sequence[SelectedBenchmark], commit: str, project: Project
) -> list[SelectedBenchmark]:
    """Where the suite was found and not written, the baseline runs the files that it has."""
    if project.discovery is None:
        return list(benchmarks)
    earlier = project.discovery_in(commit)
    texts = {key: found.value for key, found in earlier.found.items()}
    return [_with_baseline_text(each, texts.get(each.defined_as)) for each in benchmarks]


def _with_baseline_text(benchmark: SelectedBenchmark, text: str | None) -> SelectedBenchmark:
    spec = benchmark.in_baseline
    (variant,) = spec.variants
    if text is None or text == variant.text:
        return benchmark
    variants = (variant.model_copy(update={"text": text}),)
    return replace(benchmark, baseline_spec=spec.model_copy(update={"variants": variants}))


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
        old_text = None
        if line_of(spec) == failed_key:
            old_text = _earlier_text(spec, benchmark.defined_as, old_tables)
        changed.append(_with_baseline_text(benchmark, old_text))
        if changed[-1] is benchmark:
            continue
        change = f"the baseline does not build with {failed_key}, so it keeps {old_text!r}"
        notes.append(caveats.SUITE_CHANGED.caveat(changes=change))
    return changed, notes


def _earlier_text(spec: BenchmarkSpec, defined_as: str, old_tables: Table) -> str | None:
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

    table = unchecked_table(read)
    if not table and project.discovery:
        return project.discovery_in(commit).table()
    return table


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
