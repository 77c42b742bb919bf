"""The same benchmark on both sides: one side takes the other's files, where those differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abstat.analysis.thresholds import THRESHOLDS
from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, SuiteRow
from abstat.project.building.builder import Builder
from abstat.project.building.builds import Revision
from abstat.project.building.sides import Sides
from abstat.project.project import Project
from abstat.project.survey.edited import EditedFiles, EditedPart
from abstat.project.survey.rows import lies_in, matched
from abstat.session import Session
from abstat.tools.known import tool_for
from abstat.tools.protocol import Listing, Tool

_BASELINE = 0
_CANDIDATE = 1
_GIVERS = {"candidate": (_CANDIDATE, _BASELINE), "baseline": (_BASELINE,), "own": ()}
_LONGEST_REASON = 200  # characters
_NO_WORK = 10  # times as quick, at which the baseline may lack what a new benchmark is for

Listings = dict[str, list[Listing]]
"""By the name of a spec, what each side lists."""


def with_same_benchmarks(
    sides: Sides,
    revisions: Sequence[Revision],
    builder: Builder,
    project: Project,
    session: Session,
) -> Sides:
    """The sides, after each tool's edited benchmarks have been given to both, where they can be."""
    compared = [spec for spec in sides.specs if spec.tool and len(spec.variants) > 1]
    for key in dict.fromkeys(spec.tool for spec in compared):
        tool = tool_for(key)
        specs = [spec for spec in compared if spec.tool == key]
        edited = EditedFiles(tool, _sources_of(tool, specs, revisions, project), sides.builds)
        if edited.parts:
            sides = _Sharing(tool, specs, edited, sides, builder, project, session).finished()
    return sides


def _sources_of(
    tool: Tool, specs: Sequence[BenchmarkSpec], revisions: Sequence[Revision], project: Project
) -> set[Path]:
    """The files that define the suite's benchmarks in either revision, from the top."""
    sources = set()
    for revision in revisions:
        sources.update(tool.sources(Files(project.repository, project.subfolder, revision.commit)))
    texts = [variant.text for spec in specs for variant in spec.variants]
    named = [path for text in texts for path in tool.named_paths(text)]
    named = [path for path in named if (project.folder / path).exists() and ".." not in path.parts]
    if named:
        sources = {source for source in sources if any(map(source.is_relative_to, named))}
    if named and not sources:
        for path in named:
            files = [project.folder / path, *(project.folder / path).rglob("*.py")]
            sources |= {file.relative_to(project.folder) for file in files if file.suffix == ".py"}
    return {project.subfolder / source for source in sources}


class _Sharing:
    """One tool's edited parts. Each goes to the baseline, else to the candidate, else nowhere."""

    def __init__(
        self,
        tool: Tool,
        specs: Sequence[BenchmarkSpec],
        edited: EditedFiles,
        sides: Sides,
        builder: Builder,
        project: Project,
        session: Session,
    ) -> None:
        self._tool = tool
        self._own_specs = specs
        self._edited = edited
        self._sides = sides
        self._builds = list(sides.builds)
        self._builder = builder
        self._project = project
        self._session = session
        self._givers: dict[EditedPart, int] = {}  # of the parts that both sides run alike
        self._reasons: dict[EditedPart, str] = {}  # why the first choice did not work
        self._in_place: list[Sequence[EditedPart] | None] = [[], []]  # None after a failed build
        self._given: list[list[Path]] = [[], []]  # the files of those parts
        self._listings: Listings = {}  # with just the parts in `_givers`
        self._cannot_run: dict[tuple[str, int], set[str]] = defaultdict(set)  # by spec and side
        self._own_rows: dict[str, list[SuiteRow]] = {}  # by spec, before any side took anything

    def finished(self) -> Sides:
        """The sides, with their rows listed and with notes on what was done."""
        choice = self._project.suite.settings.benchmarks_from
        if choice == "own":
            names = ", ".join(part.name for part in self._edited.parts)
            note = caveats.OWN_BENCHMARKS.caveat(files=names)
            return replace(self._sides, notes=[*self._sides.notes, note])
        self._list_own()
        for giver in _GIVERS[choice]:
            self._give_all(
                [part for part in self._edited.parts if self._can_give(part, giver)], giver
            )
        for side in (_BASELINE, _CANDIDATE):
            self._put_in_place(side, self._taken_by(side))
        specs = self._specs()
        listings = self._listings or {spec.name: self._as_far_as_listed(spec) for spec in specs}
        notes = self._notes_on_parts()
        for spec in specs:
            listings[spec.name], own_notes = self._settled(spec, listings[spec.name])
            notes += own_notes
        by_name = {spec.name: spec for spec in specs}
        return replace(
            self._sides,
            builds=self._builds,
            specs=[by_name.get(spec.name, spec) for spec in self._sides.specs],
            listings={**self._sides.listings, **listings},
            notes=[*self._sides.notes, *notes],
        )

    def _list_own(self) -> None:
        """Only each side's own files can show which rows the change adds and removes."""
        for spec in self._own_specs:
            self._own_rows[spec.name] = matched(self._as_far_as_listed(spec), spec)

    def _as_far_as_listed(self, spec: BenchmarkSpec) -> list[Listing]:
        try:
            return self._listed(spec)
        except AbstatError:  # as when the suite names a file that only the candidate has
            alone = spec.model_copy(update={"variants": spec.variants[_CANDIDATE:]})
            return [Listing(), *self._session.listings_of(alone)]

    def _listed(self, spec: BenchmarkSpec) -> list[Listing]:
        """Each side's listing, in which the rows of the edited parts have all been run."""
        listings = []
        for side, listing in enumerate(self._session.listings_of(spec)):
            untried = []
            for row in listing.rows:
                is_edited = any(part.holds(row, self._builds[side]) for part in self._edited.parts)
                if is_edited and not row.reference and spec.wants(row.name, row.selector):
                    untried.append(SuiteRow(name=row.name, sides=(row,)))
            if untried:
                alone = {"variants": (spec.variants[side],), "found": tuple(untried)}
                listing = listing.updated_by(self._session.tried(spec.model_copy(update=alone)))
            listings.append(listing)
        return listings

    def _can_give(self, part: EditedPart, giver: int) -> bool:
        """A file that the candidate has removed stays removed."""
        is_left = part not in self._givers and not part.is_mixed
        return is_left and part.is_in(giver) and part.is_in(_CANDIDATE)

    def _taken_by(self, side: int) -> list[EditedPart]:
        return [part for part, giver in self._givers.items() if giver != side]

    def _give_all(self, parts: Sequence[EditedPart], giver: int) -> None:
        """Try the parts together, and then each by itself."""
        if not parts:
            return
        try:
            self._give(parts, giver)
        except AbstatError as error:
            if len(parts) == 1:
                self._reasons.setdefault(parts[0], " ".join(str(error).split())[:_LONGEST_REASON])
                return
            for part in parts:
                self._give_all([part], giver)

    def _give(self, parts: Sequence[EditedPart], giver: int) -> None:
        """Have both sides run the giver's parts. Raises if the other side cannot."""
        receiver = 1 - giver
        self._listings = {}  # a listing may leave a recording, which must be of the final files
        self._put_in_place(giver, self._taken_by(giver))
        self._put_in_place(receiver, [*self._taken_by(receiver), *parts])
        listings = {}
        for spec in self._specs():
            listings[spec.name] = self._listed(spec)
            self._check_rows(spec, listings[spec.name], receiver)
        self._givers |= dict.fromkeys(parts, giver)
        self._listings = listings

    def _put_in_place(self, side: int, parts: Sequence[EditedPart]) -> None:
        if self._in_place[side] == parts:
            return
        own_tree = self._builds[side].tree
        other_tree = self._builds[1 - side].tree
        self._builder.take_back(self._builds[side], self._given[side])
        files: dict[Path, bytes | None] = {}
        for part in parts:
            for file, contents in part.sides[1 - side].items():
                # Two sources may define the same name, as after one is renamed.
                if contents is not None or part.is_package or file in part.sources:
                    files[file] = contents
                files |= self._tool.manifest_edits(file, other_tree, own_tree)
        self._in_place[side] = None
        self._given[side] = list(files)
        is_compiled = self._tool.interpreter is None
        self._builds[side] = self._builder.give(self._builds[side], files, rebuild=is_compiled)
        self._in_place[side] = list(parts)

    def _specs(self) -> list[BenchmarkSpec]:
        """Where the suite was found, each side's key names the files that the side now has."""
        if self._project.discovery is None:
            return list(self._own_specs)
        specs = []
        for spec in self._own_specs:
            variants = []
            for own, other in zip(spec.variants, reversed(spec.variants), strict=True):
                text = self._tool.text_for_either(own.text, other.text, Path(own.directory))
                variants.append(own.model_copy(update={"text": text}))
            specs.append(spec.model_copy(update={"variants": tuple(variants)}))
        return specs

    def _check_rows(self, spec: BenchmarkSpec, listings: Sequence[Listing], receiver: int) -> None:
        """Raise if the receiver cannot run a row that both sides have. Note any new such row."""
        own = listings[receiver]
        others = listings[1 - receiver]
        for name in own.unmeasured.keys() - others.unmeasured.keys():
            raise AbstatError(f"{name}: {own.unmeasured[name]}")
        shared = {row.name: row for row in matched(listings, spec)}
        failures = dict(own.failed)
        for name, row in shared.items():
            if row.sides[receiver] and row.references and receiver not in row.references:
                failures[name] = "its tool gives no figure for it"
        listed = {row.name for row in own.rows}
        given = {row.name for row in others.rows}
        for row in self._own_rows[spec.name]:
            if len(row.keys) == 1 or row.name not in given:
                continue
            for name, why in failures.items():
                if lies_in(row.name, [name]):
                    raise AbstatError(f"{name}: {why}")
            if row.name not in listed:
                raise AbstatError(f"{row.name} does not run")
            if row.name in shared and _skips_work(row, shared[row.name], receiver):
                raise AbstatError(f"{row.name} ends so soon that it may not do its work")
        self._cannot_run[spec.name, receiver] |= failures.keys()

    def _notes_on_parts(self) -> list[Caveat]:
        notes = []
        for giver, build in enumerate(self._builds):
            given = [part for part in self._givers if self._givers[part] == giver]
            if plain := [part.name for part in given if part not in self._reasons]:
                files = ", ".join(plain)
                notes.append(caveats.SAME_BENCHMARKS.caveat(name=build.name, files=files, why=""))
            for part in filter(self._reasons.__contains__, given):
                why = f", since the baseline cannot run the new ones ({self._reasons[part]})"
                notes.append(
                    caveats.SAME_BENCHMARKS.caveat(name=build.name, files=part.name, why=why)
                )
        return notes

    def _settled(
        self, spec: BenchmarkSpec, listings: Sequence[Listing]
    ) -> tuple[list[Listing], list[Caveat]]:
        """The listings without the rows that are gone, and notes on those and on edited rows."""
        listings = [
            listing.without(self._cannot_run[spec.name, side])
            for side, listing in enumerate(listings)
        ]
        compared = {row.name: row for row in matched(listings, spec) if len(row.keys) > 1}
        gone = set()
        notes = []
        for row in self._own_rows[spec.name]:
            name = f"{spec.name}/{row.name}"
            if not spec.wants(row.name, *row.keys.values()):
                continue
            if not row.sides[_CANDIDATE]:
                gone.add(row.name)
                notes.append(caveats.GONE.caveat(name))
            elif row.name not in compared and not row.sides[_BASELINE]:
                notes.append(caveats.NEW.caveat(name, base=self._builds[_BASELINE].name))
            elif not row.sides[_BASELINE] and _is_far_slower(compared[row.name]):
                notes.append(caveats.UNLIKE_NEW.caveat(name, base=self._builds[_BASELINE].name))
            elif row.name in compared and (part := self._edit_in(compared[row.name])):
                notes.append(caveats.EDITED.caveat(name, files=part.name))
        return [listing.without(gone) for listing in listings], notes

    def _edit_in(self, row: SuiteRow) -> EditedPart | None:
        """A part that each side runs its own of, and in which the row's own code differs."""
        for part in self._edited.parts:
            if part in self._givers or not part.holds(row.latest, self._builds[_CANDIDATE]):
                continue
            is_on_both_sides = part.is_in(_BASELINE) and part.is_in(_CANDIDATE)
            if is_on_both_sides and self._edited.has_edited_code(part, row.latest.selector):
                return part
        return None


def _skips_work(own: SuiteRow, shared: SuiteRow, receiver: int) -> bool:
    """Whether a side is far quicker with the other's files than either side is with its own.

    Code that meets input in a format that it does not know may return at once.
    """
    seconds = shared.references.get(receiver)
    usual = [own.references.get(receiver, 0.0), shared.references.get(1 - receiver, 0.0)]
    return seconds is not None and THRESHOLDS.far_from_tool * seconds < min(usual)


def _is_far_slower(row: SuiteRow) -> bool:
    baseline = row.references.get(_BASELINE)
    return baseline is not None and row.references.get(_CANDIDATE, 0.0) > _NO_WORK * baseline
