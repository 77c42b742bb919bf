"""Putting the functions of two aligned programs at the same addresses.

Alignment alone still lets an edit shift all later code against the runtime's, and that moved some
rows of Go's regexp by 3%.
"""

import collections
import difflib
import itertools
from collections.abc import Collection, Sequence

from abstat.machine import elf

Addresses = dict[str, int]
"""Functions by name, in the order in which they lie."""


def addresses_of(functions: Sequence[elf.Symbol], among: Collection[str]) -> Addresses:
    """The addresses of those that are among these names, and share theirs with no other."""
    uses = collections.Counter(function.name for function in functions)
    addresses = {}
    for function in sorted(functions, key=lambda function: function.address):
        if function.name in among and uses[function.name] == 1:
            addresses[function.name] = function.address
    return addresses


def padding_to_match(
    baseline: Addresses, candidate: Addresses
) -> tuple[dict[str, int], dict[str, int]]:
    """The bytes to put after functions of each, so that those in both come to lie alike."""
    names = list(baseline)
    matcher = difflib.SequenceMatcher(a=names, b=list(candidate), autojunk=False)
    in_the_same_order: list[str] = []
    for start, _, length in matcher.get_matching_blocks():
        in_the_same_order += names[start : start + length]
    in_baseline = {}
    in_candidate = {}
    for name, following in itertools.pairwise(in_the_same_order):
        growth = (candidate[following] - candidate[name]) - (baseline[following] - baseline[name])
        if growth > 0:
            in_baseline[name] = growth
        elif growth < 0:
            in_candidate[name] = -growth
    return in_baseline, in_candidate
