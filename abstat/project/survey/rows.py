"""Which rows exist: the one listing, which is then filtered and sharded."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.model import caveats
from abstat.model.metrics import LATENCY, SERVER_CPU
from abstat.model.plan import Shard
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, CommandSpec, Settings, SuiteRow, ToolRow, VariantSpec
from abstat.project.building.builds import Build
from abstat.project.suite.discovery import Discovery
from abstat.project.survey.kept import listings_of
from abstat.session import Session
from abstat.tools.known import tool_for
from abstat.tools.protocol import Listing

_DIGEST_LENGTH = 16  # hexadecimal digits


class SurveyedRow(NamedTuple):
    """A command or a kernel, or one row of a tool's suite."""

    spec: BenchmarkSpec
    in_suite: SuiteRow | None

    @property
    def name(self) -> str:
        """The name that the report gives the row."""
        return f"{self.spec.name}/{self.in_suite.name}" if self.in_suite else self.spec.name


def list_rows(
    specs: Sequence[BenchmarkSpec],
    session: Session,
    discovery: Discovery | None = None,
    listed: Mapping[str, Sequence[Listing]] | None = None,
    baseline: Build | None = None,
) -> tuple[list[SurveyedRow], list[Caveat]]:
    """The rows that --filter keeps, and notes on the benchmarks that cannot be rows."""
    rows = []
    notes = []
    errors = []
    for spec in specs:
        if not spec.tool:
            rows.append(SurveyedRow(spec, None))
            continue
        listings = list((listed or {}).get(spec.name) or listings_of(spec, baseline, session))
        if discovery:
            folder = Path(spec.variants[-1].directory)
            listings[-1] += tool_for(spec.tool).unbuilt(discovery.found[spec.name], folder)
        own_notes = _notes_on(listings, spec)
        in_suite = matched(listings, spec)
        if not in_suite and spec.name not in (listed or {}):
            errors.append(_nothing_listed(spec, own_notes))
        rows += [
            SurveyedRow(spec, row) for row in in_suite if spec.wants(row.name, *row.keys.values())
        ]
        notes += [note for note in own_notes if _is_wanted(note, spec)]
    # The user's own build need not make the programs of every tool that was found.
    if errors and (len(errors) == len(specs) or not (discovery and discovery.has_build)):
        raise errors[0]
    return rows, notes


def _is_wanted(note: Caveat, spec: BenchmarkSpec) -> bool:
    """False of a note on one of a spec's rows that --filter leaves out."""
    return note.benchmark is None or spec.wants(note.benchmark.removeprefix(f"{spec.name}/"))


def specs_with(rows: Sequence[SurveyedRow]) -> list[BenchmarkSpec]:
    """The specs that have any of these rows. Each suite holds just its own rows among them."""
    specs = {row.spec.name: row.spec for row in rows}
    with_rows = []
    for spec in specs.values():
        found = tuple(row.in_suite for row in rows if row.spec is spec and row.in_suite)
        with_rows.append(spec.model_copy(update={"found": found}))
    return with_rows


def take_shard(
    rows: Sequence[SurveyedRow], shard: tuple[int, int], check: object, settings: Settings
) -> tuple[list[SurveyedRow], Shard]:
    """One shard's rows, and its entry in the plan. `check` is equal in all shards of one check."""
    index, count = shard
    # The rows that a change touches tend to be neighbours, so the rows are dealt out in turn.
    own = list(rows[index - 1 :: count])
    others = [row for number, row in enumerate(rows) if number % count != index - 1]
    elsewhere = sum(_gated_comparisons(row, settings) for row in others)
    digest = hashlib.sha256(repr(check).encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return own, Shard(index, count, digest, elsewhere)


def _gated_comparisons(row: SurveyedRow, settings: Settings) -> int:
    spec = row.spec
    if len(spec.variants) == 1 or (row.in_suite and None in row.in_suite.sides):
        return 0
    judged = set(spec.metric or settings.metric)
    if not judged and isinstance(spec, CommandSpec):
        judged = set(spec.extract)
        if spec.mode == "servers":
            judged |= {SERVER_CPU, LATENCY}
    return len((judged or {"wall"}).union(spec.metric_margin, settings.metric_margin))


def matched(listings: Sequence[Listing], spec: BenchmarkSpec) -> list[SuiteRow]:
    """Every variant's rows, matched by name, but for those that broke in any variant."""
    latest = spec.variants[-1]
    latest_names = {_identity(row, latest): row.name for row in listings[-1].rows}
    by_name: dict[str, list[ToolRow | None]] = {}
    for index, (variant, listing) in enumerate(zip(spec.variants, listings, strict=True)):
        for row in listing.rows:
            name = row.name
            if variant.text != latest.text:  # a second package adds a label to the first's rows
                name = latest_names.get(_identity(row, variant), name)
            sides = by_name.setdefault(name, [None] * len(listings))
            if sides[index]:
                raise AbstatError(f"two benchmarks would be called {name!r}; rename one of them")
            sides[index] = row.model_copy(update={"name": name})
    broken = {name for listing in listings for name in listing.failed}
    return [
        SuiteRow(name=name, sides=tuple(sides))
        for name, sides in by_name.items()
        if not lies_in(name, broken)
    ]


def _identity(row: ToolRow, variant: VariantSpec) -> tuple[object, ...]:
    """What tells a row from the others, apart from its name, and is the same in every variant."""
    place = os.path.relpath(Path(row.directory, row.file), variant.directory or os.curdir)
    return place, row.selector or row.name, row.arguments


def lies_in(name: str, benchmarks: Collection[str]) -> bool:
    """Whether a row is one of these benchmarks, or a sub-benchmark of one."""
    return any(name == other or name.startswith(f"{other}/") for other in benchmarks)


def _notes_on(listings: Sequence[Listing], spec: BenchmarkSpec) -> list[Caveat]:
    """A note on each benchmark that is left out. Those that broke come last."""
    notes = []
    crashes = {}
    for variant, listing in zip(spec.variants, listings, strict=True):
        unmeasured = dict(listing.unmeasured)
        for name, unreached in listing.unreached.items():
            if changed := _first_changed(unreached.files, variant, spec):
                unmeasured[name] = f"{unreached.why}. No row runs {changed}, which has changed"
        for name, why in listing.skipped.items():
            if name not in unmeasured:
                notes.append(caveats.SKIPPED.caveat(name=f"{spec.name}/{name}", why=f" ({why})"))
        for name, why in unmeasured.items():
            notes.append(caveats.UNMEASURED.caveat(f"{spec.name}/{name}", why=why))
        for name, why in listing.failed.items():
            error = f"in {variant.label}, {why}"
            crashes[name] = caveats.CRASHED.caveat(f"{spec.name}/{name}", error=error)
    return [*dict.fromkeys(notes), *crashes.values()]


def _first_changed(files: Collection[Path], own: VariantSpec, spec: BenchmarkSpec) -> Path | None:
    """One of a variant's files that differs in another variant, from the repository's top."""
    for file in sorted(files):
        path = file.relative_to(own.tree)
        for variant in spec.variants:
            other = Path(variant.tree, path)
            if not other.is_file() or other.read_bytes() != file.read_bytes():
                return path
    return None


def _nothing_listed(spec: BenchmarkSpec, notes: Sequence[Caveat]) -> AbstatError:
    if notes and notes[-1].code == caveats.CRASHED.code:
        return AbstatError(f"{notes[-1].benchmark}: {notes[-1].text}")
    text = spec.variants[-1].text
    message = f"{spec.name}: {spec.tool} finds no benchmark{f' in {text!r}' if text else ''}."
    return AbstatError(f"{message} {notes[0].text}" if notes else message)
