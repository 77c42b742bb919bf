"""Outlines of Python's values, and where two of them differ."""

import dataclasses
import json
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abstat.analysis.answers import first_difference
from abstat.workers.values import Outliner

LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.binary()
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@dataclasses.dataclass
class Point:
    x: int
    _cached: int = 0


def difference(baseline, candidate, exactly=False):
    outlines = [Outliner().answer(value)["outline"] for value in (baseline, candidate)]
    return first_difference(*json.loads(json.dumps(outlines, allow_nan=False)), exactly=exactly)


@given(VALUES)
def test_a_value_equals_itself_and_differs_once_wrapped(value):
    assert not difference(value, value, exactly=True)
    assert difference([value], [value, value]) and difference({"a": value}, {"b": value})


@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [
        (0.1 + 0.2, 0.3),
        (f"sum {0.1 + 0.2}", "sum 0.3"),
        ([1, 2], (1, 2)),
        (np.arange(3), [0, 1, 2]),
        ({1: 2, 3: 4}, {3: 4, 1: 2}),
        (Point(1), Point(1, _cached=5)),
        ({"rows": [1]}, {"rows": iter([1])}),
    ],
)
def test_what_an_optimisation_may_change(baseline, candidate):
    assert difference(baseline, candidate) is None


@pytest.mark.parametrize(
    ("baseline", "candidate", "place"),
    [
        ([1], ["1"], "[0]"),
        (1.0, 1.00001, ""),
        ("v1.1", "v1.10", ""),
        ("$1234567890.12", "$1234567890.13", ""),
        (10**15, 10**15 + 1, ""),
        (10**30, 10**30 + 1, ""),
        (Decimal("1.00000000000000000001"), Decimal("1.00000000000000000002"), ""),
        ({"a": Point(1)}, {"a": Point(2)}, "['a'].x"),
        (SimpleNamespace(x=1, y=2), SimpleNamespace(x=1), ".y"),
        ([1, 2], [2, 1], "[0]"),
        ({"a": None}, {}, "['a']"),
        (np.zeros(5000), np.eye(1, 5000, 2500)[0], "[2500]"),
    ],
)
def test_what_is_another_answer(baseline, candidate, place):
    assert difference(baseline, candidate).place == place


def test_a_value_that_holds_itself_has_an_outline():
    loop = []
    loop += [loop, loop]
    assert Outliner().answer(loop)["partial"]
