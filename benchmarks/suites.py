"""A planted 10% in one benchmark of a real pytest-benchmark suite and of a real Go suite."""

import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import harness

PYTEST = """
def spin(steps):
    for _ in range(steps): pass
def test_same(benchmark): benchmark(spin, 2000)
def test_planted(benchmark): benchmark(spin, {steps})
"""
GO = """
package suite
import "testing"
var sink uint64
func spin(b *testing.B, steps int) {{
    x := sink | 1
    for i := 0; i < b.N*steps; i++ {{ x ^= x << 13; x ^= x >> 7 }}
    sink = x
}}
func BenchmarkSame(b *testing.B) {{ spin(b, 2000) }}
func BenchmarkPlanted(b *testing.B) {{ spin(b, {steps}) }}
"""
RUN_PYTEST = (
    f"{shlex.quote(sys.executable)} -m pytest --disable-plugin-autoload -p pytest_benchmark.plugin "
    "--benchmark-max-time=0.05 --benchmark-json=out.json {side}"
)

if __name__ == "__main__":
    harness.require("go")
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for side, steps in (("old", 2000), ("new", 2200)):
            Path(side).mkdir()
            Path(side, "test_suite.py").write_text(PYTEST.format(steps=steps))
            Path(side, "suite_test.go").write_text(GO.format(steps=steps))
            subprocess.run(
                ["go", "test", "-c", "-o", "bench", "suite_test.go"], cwd=side, check=True
            )
        for suite, command, results, seconds in (
            ("pytest-benchmark", RUN_PYTEST, "out.json", 60),
            ("Go", "{side}/bench -test.bench . -test.benchtime 20ms", "-", 5),
        ):
            flags = "--param", "side=old,new", "--results", results, "--max-time", f"{seconds}s"
            for c in harness.abstat("compare", command, *flags)["record"]["comparisons"]:
                change = f"{c['change']:+.1%} ({c['low']:+.1%} to {c['high']:+.1%})"
                rows.append([f"{suite}, {seconds} s", c["benchmark"], change, c["verdict"]])
    harness.keep_table("suites", ["suite", "benchmark", "change", "verdict"], rows)
