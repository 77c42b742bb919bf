"""Small Go projects whose benchmarks report a figure of their own, so that no noise decides."""

import os
import shutil

import pytest
from support import write

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
# Under load, Go's start-up can make a hurried run seem parallel, and then the load blocks a pass.
_ONE_CORE = ("--cpu", min(os.sched_getaffinity(0)))
_BRIEF = ("--blocks", 3, "--max-time", "1s")
FEW_ROUNDS = (*_BRIEF, *_ONE_CORE, "--no-slice", "--no-explain", "--layouts", 1)
_TESTS = """package m

import ({imports} "testing")

func costs(b *testing.B, ns int) {{
	for i := 0; i < b.N; i++ {{ for j := 0; j < ns; j++ {{}} }}
	b.ReportMetric(float64(ns), "ns/op")
}}
"""


def module(folder=".", name="m"):
    write(f"{folder}/go.mod", f"module example.test/{name}\ngo 1.24\n")


def product(cost, folder=".", more=""):
    write(f"{folder}/m.go", f"package m\nvar Cost = {cost}\n{more}\n")


def benchmarks(folder=".", imports="", head="", **bodies):
    functions = [f"func Benchmark{name}(b *testing.B) {{ {bodies[name]} }}" for name in bodies]
    write(f"{folder}/m_test.go", head + _TESTS.format(imports=imports) + "\n".join(functions))


def gates(outcome):
    judged = [each for each in outcome.json["comparisons"] if each["gate"]]
    return {each["benchmark"].partition("/")[2]: each["gate"] for each in judged}


def noted(outcome, code):
    """The text of each caveat with this code, by its benchmark."""
    caveats = [each for each in outcome.json["caveats"] if each["code"] == code]
    return {each.get("benchmark"): each["text"] for each in caveats}
