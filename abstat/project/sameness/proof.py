"""Which rows a change cannot have slowed: those that run none of it. Any doubt means measuring."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from abstat.machine import elf
from abstat.machine.footprint import Footprint, Footprints
from abstat.measure.kernels import sources
from abstat.model import caveats
from abstat.model.record import Reach, Record, owner_of
from abstat.model.specs import (
    BenchmarkSpec,
    CommandVariant,
    KernelSpec,
    SuiteRow,
    ToolRow,
    VariantSpec,
)
from abstat.project.building.builds import Build, shown
from abstat.project.building.sides import Sides
from abstat.project.sameness.changes import Changes
from abstat.project.sameness.files_used import FilesUsedByBoth
from abstat.project.sameness.javascript_changes import JavaScriptChanges
from abstat.project.sameness.python_changes import Affected, Unparsable, causes_by_row
from abstat.project.sameness.twins import Twins
from abstat.project.survey.rows import specs_with
from abstat.project.survey.survey import Survey
from abstat.project.survey.traces import Traces, named_files, programs_of
from abstat.tools.known import tool_for
from abstat.tools.protocol import Tool


@dataclass(kw_only=True)
class Proof:
    """What the survey shows of each row, by name."""

    identical: set[str] = field(default_factory=set)  # both sides run the same bytes
    untouched: set[str] = field(default_factory=set)  # they run no code that differs
    touched_by: dict[str, set[str]] = field(default_factory=dict)  # the changes that a row meets
    doubts: dict[str, str] = field(default_factory=dict)  # why each other row or spec is measured
    reach: Reach | None = None  # if it is known

    def overturned(self, doubts: Mapping[str, str]) -> "Proof":
        """The proof without these rows, each of which has the reason."""
        return replace(
            self,
            identical=self.identical - doubts.keys(),
            untouched=self.untouched - doubts.keys(),
            doubts={**self.doubts, **doubts},
        )

    def added_to(self, record: Record) -> Record:
        """The record, with what is known of each benchmark."""
        rows = {*self.identical, *self.untouched, *self.doubts}
        benchmarks = []
        for benchmark in record.benchmarks:
            row = owner_of(benchmark.name, rows)
            marked = replace(
                benchmark,
                identical=row in self.identical,
                untouched=row in self.untouched,
                touched_by=tuple(sorted(self.touched_by.get(row, ()))),
            )
            benchmarks.append(marked)
        return replace(
            record, benchmarks=tuple(benchmarks), not_identical=self.doubts, reach=self.reach
        )


def prove(survey: Survey, sides: Sides) -> Proof:
    """Compare the builds, and follow each of the survey's rows."""
    for note in survey.notes:
        # The commit changes what the builds do not show.
        if note.code == caveats.SUITE_CHANGED.code or (note.undermines and note.benchmark is None):
            names = [row.name for row in survey.rows]
            return Proof(doubts=dict.fromkeys(names, f"of the caveat {note.code}"))
    prover = _Prover(sides.builds, survey.traces)
    for spec in specs_with(survey.rows):
        if spec.name not in sides.external:
            prover.examine(spec)
    return replace(prover.proof, reach=prover.reach() if survey.is_whole else None)


class _Prover:
    """Compares what each row runs and reads in two builds."""

    def __init__(self, builds: Sequence[Build], traces: Traces) -> None:
        self._builds = builds
        self._traces = traces
        self._twins = Twins(builds)
        self._changes = Changes(builds, self._twins)
        self._edited: set[str] = set()  # the changed functions that the rows could have run
        self._entered: set[str] = set()
        self._maybe_inlined: set[str] = set()  # into a changed function that was entered
        self._are_all_followed = True
        self.proof = Proof()

    def examine(self, spec: BenchmarkSpec) -> None:
        """Add a spec's rows to the proof."""
        try:
            doubt = self._doubt_before_running(spec) or self._trace(spec)
        except (OSError, elf.Unreadable) as error:
            doubt = f"a file could not be compared ({error})"
        except Unparsable as error:
            doubt = str(error)
        if doubt:
            self.proof.doubts[spec.name] = doubt
            self._are_all_followed = False

    def reach(self) -> Reach | None:
        """The changed functions that no row runs, if that is known."""
        if not self._edited or not self._are_all_followed:
            return None
        not_run = self._edited - self._entered
        return Reach(len(self._edited), tuple(sorted(not_run)), bool(not_run & self._maybe_inlined))

    # What can be seen with no run.

    def _doubt_before_running(self, spec: BenchmarkSpec) -> str | None:
        if any(map(_has_hooks, spec.variants)):
            return "it has hooks"
        texts = {repr(variant.model_dump(exclude={"name"})) for variant in spec.variants}
        if len(spec.variants) == 1 or len(set(map(self._twins.as_in_new, texts))) > 1:
            return "the sides are not run alike"
        if self._changes.other_dependency:
            return f"the sides have other versions of {self._changes.other_dependency}"
        if spec.tool:
            return None
        for file in sorted(named_files(spec, self._builds[-1])):
            path = self._twins.own(str(file))
            is_code = file.suffix == ".py" or elf.is_binary(file)
            is_code |= spec.mode == "kernels" and sources.language_of(f"{file}:f") != "python"
            if path and not is_code and not self._twins.are_alike(path):
                return f"{shown(path)} differs"
        return None if self._compiles_alike(spec) else "it compiles to other code"

    def _is_run_alike(self, row: SuiteRow, tool: Tool) -> bool:
        old, new = row.sides
        if old is None or new is None:
            return False
        return self._twins.as_in_new(_way_of(old, tool)) == _way_of(new, tool)

    def _compiles_alike(self, spec: BenchmarkSpec) -> bool:
        """abstat compiles a C kernel itself, so its sources are in no trace."""
        if not isinstance(spec, KernelSpec) or not sources.is_c_source(spec.variants[0].text):
            return True
        with tempfile.TemporaryDirectory(prefix="abstat-") as scratch:
            libraries = []
            for variant in spec.variants:
                program = sources.prepare(variant, Path(tempfile.mkdtemp(dir=scratch)))
                libraries.append(Path(program.library or ""))
            return self._twins.have_same_contents(*libraries)

    def _worth_tracing(self, spec: BenchmarkSpec) -> list[SuiteRow]:
        """A suite's rows, less those that must be measured whatever they run."""
        rows = []
        for row in spec.found:
            program = self._twins.own(row.latest.program)
            obstacle = program and self._changes.native.obstacles.get(program)
            if obstacle:
                self._doubt(f"{spec.name}/{row.name}", f"its program differs, and {obstacle}")
            elif not self._is_run_alike(row, tool_for(spec.tool)):
                self._doubt(f"{spec.name}/{row.name}", "the sides are not run alike")
            else:
                rows.append(row)
        return rows

    # What the traces show.

    def _trace(self, spec: BenchmarkSpec) -> str | None:
        """Follow each row. Gives a doubt that holds for them all, if there is one."""
        programs = {self._twins.own(str(file)) for file in programs_of(spec, side=-1)}
        self._changes.compare_linked_files(set(filter(None, programs)) if spec.tool else None)
        if spec.tool:
            spec = spec.model_copy(update={"found": tuple(self._worth_tracing(spec))})
            if not spec.found:
                return None
        traces = self._traces.of(spec, self._changes.watchlist())
        if not traces:
            return "its traced run failed"
        rows_by_trace: dict[int, list[str]] = {}
        for name, footprints in traces.items():
            rows_by_trace.setdefault(id(footprints), []).append(name)
        for names in rows_by_trace.values():
            self._follow(spec, names, traces[names[0]])
        return None

    def _follow(self, spec: BenchmarkSpec, names: Sequence[str], traces: Footprints) -> None:
        """Judge the rows that one run of each side has traced."""
        footprints = [footprint for footprint in traces if footprint]
        if len(footprints) < len(self._builds):
            for name in names:
                self._doubt(name, "it could not be traced")
            return
        causes = self._python_causes(spec, names, footprints)
        has_changed_scripts = self._add_javascript_causes(spec, causes, footprints)
        entered = self._entered_natively(footprints)
        files = FilesUsedByBoth(footprints, self._builds, self._twins, self._changes)
        is_compiled_here = sources.is_c_source(spec.variants[0].text)
        doubt = next(files.doubts(is_compiled_here=is_compiled_here), None)
        if files.has_changed_code and self._changes.other_lock:
            doubt = f"{shown(self._changes.other_lock)} differs"
        for name in names:
            if met := entered | causes[name]:
                self.proof.touched_by[name] = met
                self.proof.doubts[name] = f"it meets a change to {min(met)}"
            elif doubt:
                self.proof.doubts[name] = doubt
            elif files.has_changed_code or has_changed_scripts:
                self.proof.untouched.add(name)
            else:
                self.proof.identical.add(name)

    def _doubt(self, row: str, why: str) -> None:
        self.proof.doubts[row] = why
        self._are_all_followed = False

    def _entered_natively(self, footprints: Sequence[Footprint]) -> set[str]:
        """The changed functions of compiled code that either side entered."""
        loaded = {self._twins.own(path) for each in footprints for path in each.loaded}
        traps = set().union(*(each.entered for each in footprints))
        entered = set()
        for path, program in self._changes.native.compared.items():
            if path not in loaded:
                continue
            own = {program.traps[trap] for trap in traps & program.traps.keys()}
            inlined = set().union(*(program.inlined.get(name, ()) for name in own))
            entered |= own | (inlined & program.edited)
            self._edited |= program.edited
            if own and not program.tells_inlining:
                self._maybe_inlined |= program.edited
        self._entered |= entered
        return entered & self._edited or entered

    def _add_javascript_causes(
        self, spec: BenchmarkSpec, causes: Mapping[str, set[str]], footprints: Sequence[Footprint]
    ) -> bool:
        """Add the edits to JavaScript that each row has run. True if any script has been edited."""
        if not any(footprint.javascript.rows for footprint in footprints):
            return False
        changes = JavaScriptChanges([each.javascript for each in footprints], self._twins)
        for name, key in _keys_of(spec, list(causes)).items():
            causes[name].update(changes.causes(key))
        self._edited |= changes.edited
        self._entered.update(*causes.values())
        return changes.has_changed_code

    def _python_causes(
        self, spec: BenchmarkSpec, names: Sequence[str], footprints: Sequence[Footprint]
    ) -> dict[str, set[str]]:
        """The edits to Python code that each of these rows can have met, on either side."""
        causes: dict[str, set[str]] = {name: set() for name in names}
        if not any(footprint.python.modules for footprint in footprints):
            return causes
        self._edited |= self._changes.python.edited_functions()
        keys = _keys_of(spec, names)
        for side, footprint in enumerate(footprints):
            affected = Affected(self._changes.python, side, footprint.python)
            for name, own in causes_by_row(affected, footprint.python, keys).items():
                causes[name] |= own
        if any(causes.values()) and not all(causes.values()):
            self._add_what_rows_leave(spec, [name for name in names if causes[name]], causes, keys)
        self._entered.update(*causes.values())
        return causes

    def _add_what_rows_leave(
        self,
        spec: BenchmarkSpec,
        touched: Sequence[str],
        causes: Mapping[str, set[str]],
        keys: Mapping[str, str],
    ) -> None:
        """Changed code that runs only once, as in a shared fixture, touches each later row too."""
        by_name = {f"{spec.name}/{row.name}": row for row in spec.found}
        twice = tuple(by_name[name] for name in touched for _ in range(2))
        repeated = spec.model_copy(update={"found": twice})
        watchlist = self._changes.watchlist()._replace(repeats_rows=True)
        traces = self._traces.afresh(repeated, watchlist)
        names = list(causes)
        for side, footprint in enumerate(traces.get(touched[0], [None])):
            if footprint is None:
                raise OSError("its rows could not be traced again")
            affected = Affected(self._changes.python, side, footprint.python)
            for name in touched:
                left = affected.causes_of(footprint.python.once[keys[name]])
                for later in names[names.index(name) :]:
                    causes[later].update(left)


def _way_of(row: ToolRow, tool: Tool) -> str:
    """How a revision runs a row, as text."""
    describing = {name for name in row.variables if name.startswith(tool.describing_variables)}
    return repr(row.model_dump(exclude={"reference": True, "variables": describing}))


def _keys_of(spec: BenchmarkSpec, names: Sequence[str]) -> dict[str, str]:
    """What a worker calls each of these rows. A command or a kernel has the empty key."""
    if not tool_for(spec.tool).interpreter:
        return dict.fromkeys(names, "")
    return {f"{spec.name}/{row.name}": row.latest.selector for row in spec.found}


def _has_hooks(variant: VariantSpec) -> bool:
    if isinstance(variant, CommandVariant) and (variant.prepare or variant.conclude):
        return True
    return bool(variant.setup or variant.cleanup)
