"""Calls that are long take turns, where a trace shows that they cannot interfere."""

from dataclasses import replace

import pytest
from support import HURRIED, write

ANY_LENGTH = replace(HURRIED, shortest_call_in_turns=0.002, kernel_block=1e-4)
KERNEL = """
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
def short(): spin(0.02)
def long(): spin(0.03)
def sleeps(): time.sleep(0.02)
def writes():
    spin(0.02)
    open("shared", "w").close()
"""


@pytest.fixture
def kernel(as_json):
    write("k.py", KERNEL)

    def call(*names):
        kernels = [f"k.py:{name}" for name in names]
        return as_json("kernel", *kernels, "--blocks", 8, pacing=ANY_LENGTH)

    return call


def method_of(outcome):
    return outcome.json["benchmarks"][0].get("method", "")


def test_each_is_charged_only_for_its_own_turns(kernel):
    outcome = kernel("short", "long")
    assert "took turns" in method_of(outcome)
    assert outcome.comparison()["change"] == pytest.approx(0.5, abs=0.25)
    assert outcome.comparison()["baseline_mean"] < 0.035


@pytest.mark.parametrize("name", ["sleeps", "writes"])
def test_calls_that_wait_or_share_a_file_run_whole(kernel, name):
    assert "took turns" not in method_of(kernel(name, name))
