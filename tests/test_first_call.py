"""Input that a first call uses up, with the calls' times given rather than measured."""

import itertools

import numpy as np
import pytest

from abstat.workers.first_call import InputWatch
from abstat.workers.loops import clocks


def used_up_by_sorting(first_seconds, later_seconds):
    items = list(range(1000, 0, -1))
    watch = InputWatch(["items"], {"items": items})
    items.sort()
    return watch.used_up(first_seconds, later_seconds.__next__)


@pytest.mark.parametrize("slowed_calls", [0, 2, 5])
def test_other_work_that_slows_some_later_calls_does_not_hide_used_up_input(slowed_calls):
    later = itertools.chain([0.010] * slowed_calls, itertools.repeat(0.0012))
    assert used_up_by_sorting(0.025, later) == ["items"]


def test_input_is_not_used_up_if_later_calls_do_as_much_work():
    assert used_up_by_sorting(0.012, itertools.repeat(0.010)) == []


def test_a_long_call_is_repeated_only_twice():
    later = iter([5.0] * 10)
    assert used_up_by_sorting(5.0, later) == []
    assert len(list(later)) == 8


def test_a_call_that_keeps_its_core_is_repeated_only_twice(monkeypatch):
    monkeypatch.setattr(clocks, "cpu", itertools.count(step=0.010).__next__)
    later = iter([0.010] * 10)
    assert used_up_by_sorting(0.012, later) == []
    assert len(list(later)) == 8


@pytest.mark.parametrize("kind", [float, np.int32, complex])
def test_an_array_for_results_is_not_used_up(kind):
    numbers = np.arange(1000, dtype=kind)
    results = np.zeros(1000, dtype=kind)

    def call():
        np.add(numbers, numbers, out=results)
        return 0.001

    watch = InputWatch(["args"], {"args": (numbers, results, results[10:])})
    call()
    assert watch.used_up(0.030, call) == []
    assert (results == 2 * numbers).all()


@pytest.mark.parametrize("kind", [float, object])
def test_an_array_that_is_sorted_in_place_is_used_up(kind):
    numbers = np.arange(1000, 0, -1).astype(kind)

    def call():
        seconds = 0.001 if numbers[0] == 1 else 0.030
        numbers.sort()
        return seconds

    watch = InputWatch(["numbers"], {"numbers": numbers})
    assert watch.used_up(call(), call) == ["numbers"]
    assert list(numbers) == list(range(1, 1001))


def test_an_array_is_not_put_back_without_the_state_that_goes_with_it():
    table = {"cells": np.zeros(1000), "is_filled": False}

    def call():
        assert table["cells"].any() == table["is_filled"]
        seconds = 0.001 if table["is_filled"] else 0.030
        table["cells"][:] = 1
        table["is_filled"] = True
        return seconds

    watch = InputWatch(["table"], {"table": table})
    assert watch.used_up(call(), call) == ["table"]
    assert table["cells"].all()


def test_an_array_that_hidden_state_fills_only_once_is_used_up():
    cells = np.zeros(1000)
    watch = InputWatch(["cells"], {"cells": cells})
    cells[:] = 1
    assert watch.used_up(0.030, lambda: 0.001) == ["cells"]
    assert cells.all()


def test_an_array_that_every_call_changes_is_not_used_up():
    counts = np.zeros(1000)

    def call():
        seconds = 0.001 if counts.any() else 0.030
        counts[:] += 1
        return seconds

    watch = InputWatch(["counts"], {"counts": counts})
    assert watch.used_up(call(), call) == []
