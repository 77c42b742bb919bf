"""Which changed JavaScript each row has run.

The code that is compared is what V8 compiled, so it is the same for a source, a bundle and the
output of any transform. Each row has a process of its own, whose trace includes the loading.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.machine.javascript_calls import RECORDINGS, JavaScriptCalls, ScriptRun
from abstat.project.building.builds import shown
from abstat.project.sameness.javascript_units import ENCODING, ParsedScript, ScriptUnit
from abstat.project.sameness.twins import Twins
from abstat.tools.benchmark_code import holds_no_product

_UP_TO_A_PACKAGE = re.compile(r".*node_modules/")
_PACKAGE = re.compile(r".*node_modules/((@[^/]+/)?[^/]+)")


class JavaScriptChanges:
    """The scripts of one traced run of each side."""

    def __init__(self, calls: Sequence[JavaScriptCalls], twins: Twins) -> None:
        self._calls = calls
        self._twins = twins
        self._edited_units = functools.cache(self._compare)
        self.edited: set[str] = set()  # the candidate's changed functions, of the rows so far
        self.has_changed_code = False

    def causes(self, key: str) -> set[str]:
        """The changes that a row meets, on either side."""
        old, new = (self._by_name(side.rows.get(key, {})) for side in self._calls)
        causes = set(map(_title_of_script, old.keys() ^ new.keys()))
        for name in old.keys() & new.keys():
            if old[name].text == new[name].text:
                continue
            edited = self._edited_units(name, old[name].text, new[name].text)
            for units, run in zip(edited, (old[name], new[name]), strict=True):
                causes |= {_title_of(name, unit) for unit in units if _has_run(unit, run)}
        return causes

    def _by_name(self, scripts: Mapping[str, ScriptRun]) -> dict[str, ScriptRun]:
        """The scripts under names that both sides share, but for those that abstat wrote."""
        named = {}
        for file, run in scripts.items():
            path = self._twins.own(file)
            if RECORDINGS not in file:
                named[str(shown(path)) if path else self._twins.as_in_new(file)] = run
        return named

    def _compare(self, name: str, old_text: bytes, new_text: bytes) -> list[list[ScriptUnit]]:
        """For each side, the units that the other lacks or has otherwise."""
        moved = self._twins.as_in_new(old_text.decode(ENCODING, errors="surrogatepass"))
        old_text = moved.encode(ENCODING, errors="surrogatepass")
        if old_text == new_text:
            return [[], []]
        old, new = ParsedScript(old_text), ParsedScript(new_text)
        sides = old.units(new.words), new.units(old.words)
        edited = []
        for own, others in (sides, sides[::-1]):
            codes = {key: unit.code for key, unit in others.items()}
            edited.append([unit for key, unit in own.items() if codes.get(key) != unit.code])
        self.has_changed_code |= any(edited)
        if not holds_no_product(Path(name)):
            self.edited |= {_title_of(name, unit) for unit in edited[1] if unit.name}
        return edited


def _title_of_script(script: str) -> str:
    """Of a script that only one side loads. A package may have hundreds."""
    package = _PACKAGE.match(script)
    return f"the package {package[1]}" if package else script


def _title_of(script: str, unit: ScriptUnit) -> str:
    script = _UP_TO_A_PACKAGE.sub("", script)
    return f"{script}:{unit.name}" if unit.name else f"the top level of {script}"


def _has_run(unit: ScriptUnit, run: ScriptRun) -> bool:
    """A function within the unit's can have run only if that has."""
    if unit.span is None:
        return True
    start, end = unit.span
    return any(start <= first and last <= end for first, last in run.ran)
