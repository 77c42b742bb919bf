"""Small Go projects whose benchmarks report a figure of their own, so that no noise decides."""

import shutil

import pytest
from support import write

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
FEW_ROUNDS = ("--blocks", 3, "--no-slice", "--no-explain", "--layouts", 1, "--max-time", "1s")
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
