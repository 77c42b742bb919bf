"""Which Python code a change affects: what was edited, and all that uses a name that it binds.

Names are followed without regard to types, so an attribute that has changed affects each use of an
attribute of that name.
"""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from abstat.machine.python_calls import Place, PythonCalls
from abstat.project.building.builds import TREE, VENV, Build
from abstat.project.sameness.python_units import COMPUTED, Unit, units_of

_TESTS = re.compile(r"test_.*|.*_test|conftest|setup|conf|noxfile")
_NOT_THE_PRODUCT = re.compile(r"tests?|testing|docs?|examples?|bench\w*|scripts|tools")


class Unparsable(Exception):
    """abstat's own Python cannot read a module. The message names the module."""


class Module:
    """One side's copy of a Python file."""

    def __init__(self, path: Path, source: bytes) -> None:
        self.path = path  # from the build's root
        self.source = source

    @functools.cached_property
    def words(self) -> set[str]:
        """Every name in the file, which is far quicker to find than its units."""
        return set(re.findall(r"\w+", self.source.decode(errors="replace")))

    @functools.cached_property
    def units(self) -> list[Unit]:
        """The file's units, with each class's heading before its members."""
        try:
            return units_of(self.source)
        except (SyntaxError, ValueError, RecursionError):
            raise Unparsable(f"abstat cannot parse {self.path}") from None

    def units_at(self, line: int) -> list[Unit]:
        """The innermost units at a line."""
        around = [unit for unit in self.units if line in unit.lines]
        owners = {unit.owner for unit in around}
        return [unit for unit in around if unit not in owners]

    def title_of(self, unit: Unit) -> str:
        """What a report calls a unit."""
        parts = [part for part in self.path.with_suffix("").parts[1:] if part != "__init__"]
        for top in ("site-packages", "src"):
            if top in parts:
                parts = parts[parts.index(top) + 1 :]
        if unit.kind in ("function", "class"):
            return ".".join([*parts, unit.name])
        if unit.binds:
            return ".".join(filter(None, [*parts, unit.name, min(unit.binds)]))
        return f"line {unit.lines[0]} of {'.'.join(parts)}"


class PythonChanges:
    """The Python files that differ between two builds."""

    def __init__(self, builds: Sequence[Build], unlike: Collection[Path]) -> None:
        """`unlike` holds the paths of those files, from the builds' roots."""
        self.builds = builds
        self.unlike = set(unlike)
        self.module = functools.cache(self._module)
        self.edited = functools.cache(self._edited)
        self._parsed = functools.cache(Module)

    def _module(self, side: int, path: Path) -> Module:
        file = self.builds[side].root / path
        return self._parsed(path, file.read_bytes() if file.is_file() else b"")

    def modules_in_tree(self, side: int) -> Iterator[Module]:
        """All of a side's Python files, whether or not any row imports them."""
        for path in self.builds[side].sources:
            if path.suffix == ".py":
                yield self.module(side, Path(TREE, path))

    def _edited(self, side: int, path: Path) -> list[Unit]:
        """The units of a file that the other side lacks, or has in another order."""
        if path not in self.unlike:
            return []
        own = self.module(side, path).units
        others = self.module(1 - side, path).units
        surplus = Counter(unit.text for unit in own) - Counter(unit.text for unit in others)
        moved = _out_of_order(own, others)
        return [unit for unit in own if unit.text in surplus or unit in moved]

    def only_rewrites_functions(self) -> bool:
        """Whether each edit is within a function that both sides have.

        The sides then run alike until the baseline too has entered such a function.
        """
        for path in self.unlike:
            old, new = (self.edited(side, path) for side in (0, 1))
            if [unit.name for unit in old] != [unit.name for unit in new]:
                return False
            if any(unit.kind != "function" for unit in (*old, *new)):
                return False
        return True

    def edited_functions(self) -> set[str]:
        """The titles of the candidate's functions that are new or different, but for tests."""
        is_installed = any(path.parts[0] == VENV for path in self.unlike)
        titles = set()
        for path in self.unlike:
            is_test = _TESTS.fullmatch(path.stem) or _NOT_THE_PRODUCT.fullmatch(path.parts[1])
            if is_test or (is_installed and path.parts[0] != VENV):
                continue
            functions = [unit for unit in self.edited(1, path) if unit.kind == "function"]
            titles |= set(map(self.module(1, path).title_of, functions))
        return titles


def _out_of_order(own: Sequence[Unit], others: Sequence[Unit]) -> set[Unit]:
    """The units that have moved past others, among those that act as a module is imported."""
    acting = []
    for units in (own, others):
        acting.append([each for each in units if each.kind == "statement" or not each.is_plain])
    own_texts = [unit.text for unit in acting[0]]
    other_texts = [unit.text for unit in acting[1]]
    moved = set(acting[0])
    matcher = SequenceMatcher(None, own_texts, other_texts, autojunk=False)
    for start, _, size in matcher.get_matching_blocks():
        moved -= set(acting[0][start : start + size])
    return moved


class Affected:
    """The units of one side that a change affects, given what that side ran as it imported."""

    def __init__(self, changes: PythonChanges, side: int, calls: PythonCalls) -> None:
        self._changes = changes
        self._side = side
        self._calls = calls
        root = changes.builds[side].root
        self._modules = {
            file: changes.module(side, Path(file).relative_to(root))
            for file in calls.modules
            if Path(file).is_relative_to(root)
        }
        self._causes: dict[Module, dict[Unit, str]] = defaultdict(dict)  # the edit behind each
        self._waiting: list[tuple[Module, Unit, str]] = []
        self._tainted: set[tuple[Module | None, str]] = set()  # None for a name in any module
        self._ran_under: dict[Place, set[Place]] = defaultdict(set)  # by a module's statement
        self.everywhere: set[str] = set()  # the edits that may have changed anything
        for code, statement in calls.under:
            self._ran_under[statement].add(code)
        self._follow_edits()

    def causes_of(self, places: Iterable[Place], *, with_imports: bool = False) -> set[str]:
        """The edits behind what ran at these places. `with_imports` if importing is timed too."""
        causes = set()
        for file, line in places:
            module = self._modules.get(file)
            if module is None or module not in self._causes:
                continue
            affected = self._causes[module]
            if line:
                units = module.units_at(line)
                # A class's own code is its body, which runs only as the class is made.
                units = [unit for unit in units if unit.kind != "class" or with_imports]
            elif with_imports:
                units = [unit for unit in affected if unit.kind != "function" or not unit.is_plain]
            else:
                continue
            causes |= {affected[unit] for unit in units if unit in affected}
        return causes

    def _follow_edits(self) -> None:
        for module in self._modules.values():
            for unit in self._changes.edited(self._side, module.path):
                self._affect(module, unit, module.title_of(unit))
                if self._is_call_for_effect(module, unit):
                    self.everywhere.add(module.title_of(unit))
        while self._waiting:
            while self._waiting:
                self._spread(*self._waiting.pop())
            for (file, line), ran in self._ran_under.items():
                if (causes := self.causes_of(ran)) and file in self._modules:
                    for unit in self._modules[file].units_at(line):
                        self._affect(self._modules[file], unit, min(causes))

    def _is_call_for_effect(self, module: Module, unit: Unit) -> bool:
        """Whether a module's statement makes a call, and binds only names that nothing uses."""
        if not unit.makes_calls or unit.owner or unit.is_main:
            return False
        if any(name.startswith("__") for name in unit.binds):  # Python itself uses those
            return False
        if any(unit.binds & other.names for other in module.units if other is not unit):
            return False
        public = {name for name in unit.binds if not name.startswith("_")}
        for other in self._changes.modules_in_tree(self._side):
            is_its_copy = other.source == module.source  # as where the package is installed
            if public & other.words and not is_its_copy:
                return False
        return True

    def _affect(self, module: Module, unit: Unit, cause: str) -> None:
        if unit not in self._causes[module]:
            self._causes[module][unit] = cause
            self._waiting.append((module, unit, cause))

    def _spread(self, module: Module, unit: Unit, cause: str) -> None:
        """Affect all that may use what an affected unit has made."""
        if unit.is_main or (unit.kind == "function" and unit.is_plain):
            return  # a row that uses a function is seen to run the function
        names = unit.binds
        if unit.is_for_effect:
            self.everywhere.add(cause)
        elif unit.kind == "class":
            self._taint(None, "__subclasses__", cause)
            for member in module.units:
                if member.owner is unit:
                    self._affect(module, member, cause)
        elif unit.kind == "statement" and unit.owner:
            is_special = any(name.startswith("__") for name in unit.binds)
            if is_special or not unit.owner.is_plain:  # as for a slot, a field or an enum's member
                self._affect(module, unit.owner, cause)
            if unit.owner in self._causes[module]:
                names = set()  # whatever has made an object of the class is affected
            else:
                self._taint(None, COMPUTED, cause)
        for name in names:
            self._taint(module, name, cause)
            if unit.owner or self._is_bound_on_both_sides(module, name):
                self._taint(None, name, cause)
        for altered_in, name in self._altered_by(module, unit):
            self._taint(altered_in, name, cause)
            self._taint(None, name, cause)

    def _is_bound_on_both_sides(self, module: Module, name: str) -> bool:
        """Code that uses a name that the other side lacks has changed itself."""
        other = self._changes.module(1 - self._side, module.path)
        return name == "*" or any(name in unit.binds for unit in other.units)

    def _altered_by(self, module: Module, unit: Unit) -> Iterator[tuple[Module, str]]:
        """What a statement changes through the functions that it runs."""
        file = str(self._changes.builds[self._side].root / module.path)
        for line in unit.lines:
            for other_file, other_line in self._ran_under.get((file, line), ()):
                if other := self._modules.get(other_file):
                    for function in other.units_at(other_line):
                        yield from ((other, name) for name in function.alters)

    def _taint(self, within: Module | None, name: str, cause: str) -> None:
        """Affect the users of a module's variable; or with None, of any attribute of this name."""
        if not name or (within, name) in self._tainted:
            return
        self._tainted.add((within, name))
        if name == "*":
            self.everywhere.add(cause)
        modules = [within] if within else list(self._modules.values())
        for module in modules:
            if name not in module.words:
                continue
            takes_all = any("*" in unit.binds for unit in module.units)
            for unit in module.units:
                is_variable = (within is not None or takes_all) and name in unit.names
                if is_variable or (within is None and name in unit.attributes):
                    self._affect(module, unit, cause)


def causes_by_row(
    affected: Affected, calls: PythonCalls, keys: Mapping[str, str]
) -> dict[str, set[str]]:
    """For the rows that have these keys in a worker, the edits that each can have met."""
    before_any_row = affected.everywhere | affected.causes_of(calls.timed[None], with_imports=True)
    in_imports = {code for code, _ in calls.under}
    before_any_row |= affected.causes_of(calls.ran[None] - in_imports)
    causes = {}
    for row, key in keys.items():
        in_children = affected.causes_of(calls.timed[key], with_imports=True)
        causes[row] = before_any_row | in_children | affected.causes_of(calls.ran[key])
    return causes
