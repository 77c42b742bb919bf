"""Whether a candidate remembers its answers, by the lines that its calls execute.

A cache does the baseline's work on its input once. A table is made once too, but from no input.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from abstat.model.cold import Executed, WorkDone

_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_CALLED = re.compile(rf"({_NAME.pattern})\(")
_BEFORE_A_VALUE = re.compile(r"(.*?)(?:(?<![=!<>])=(?![=>])|\b(?:in|of)\b)")
_NOT_VARIABLES = {"cls", "const", "else", "for", "if", "let", "not", "var", "while"}
_REMEMBERED_SHARE = 0.25  # of the saving. Many of a cache's lines do not name their input.


def lines_of(work: WorkDone) -> Counter[str]:
    """How often each line was executed, by its text."""
    counts: Counter[str] = Counter()
    for function in work:
        for text, count in function.lines:
            counts[text] += count
    return counts


def remembers(baseline: WorkDone, first: WorkDone, later: WorkDone) -> bool:
    """Whether much of what later calls save is the baseline's own work, done once on the input."""
    usual = lines_of(baseline)
    at_first = lines_of(first)
    repeated = lines_of(later)
    # A line that runs more often than the baseline needs is filling a table.
    once = [text for text in _done_once_on_input(first, repeated) if at_first[text] <= usual[text]]
    return sum(usual[text] for text in once) > _REMEMBERED_SHARE * (usual - repeated).total()


def _done_once_on_input(work: WorkDone, repeated: Collection[str]) -> set[str]:
    without_input: set[str] = set()  # the functions that are called, once, with constants
    while True:
        on_input = set()
        given_input = set()
        given_constants = set()
        for function in work:
            for text, has_input in _lines_by_input(function, function.name not in without_input):
                called = set(_CALLED.findall(text)) - {function.name}
                if has_input or text in repeated:
                    given_input |= called
                else:
                    given_constants |= called
                if has_input and text not in repeated:
                    on_input.add(text)
        if given_constants - given_input <= without_input:
            return on_input
        without_input |= given_constants - given_input


def _lines_by_input(function: Executed, has_input: bool) -> Iterator[tuple[str, bool]]:
    """Each line, and whether the line names a parameter or something that was made from one."""
    from_input = set(function.parameters) - _NOT_VARIABLES if has_input else set()
    for text, _ in function.lines:
        names_input = not from_input.isdisjoint(_NAME.findall(text))
        if names_input and (assigned := _BEFORE_A_VALUE.match(text)):
            from_input |= set(_NAME.findall(assigned[1])) - _NOT_VARIABLES
        yield text, names_input
