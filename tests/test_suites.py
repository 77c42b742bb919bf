"""pytest's and asv's suites as kernels, in real processes."""

import os
import sys
from pathlib import Path

import pytest
from support import FEW_LIVES, lines, text_of, write

from abstat.errors import AbstatError
from abstat.machine.linux import Linux
from abstat.model.specs import PythonSuiteSpec, PythonVariant, Settings
from abstat.session import Session

TESTS = """
import pytest, lib

def note(text):
    with open("log", "a") as log:
        print(text, file=log)

@pytest.fixture(scope="session")
def shared():
    yield [1, 2]
    note("torn down")

def test_not_a_benchmark():
    note("ran")

@pytest.mark.benchmark(group="g", disable_gc=True)
@pytest.mark.parametrize("n", [1, 2])
def test_sum(benchmark, shared, n):
    benchmark.extra_info["n"] = n
    assert benchmark(lambda target, self: lib.f() * 0 + target, target=n, self=0) == n
    assert benchmark.stats.stats.mean == benchmark.stats["mean"] > 0

def test_pedantic(benchmark):
    made, called, undone = [], [], []
    def setup():
        made.append(1)
        return ([3, 1],), {}
    def target(xs):
        assert xs.pop() == 1
        called.append(1)
        return "result"
    result = benchmark.pedantic(target, setup=setup, teardown=undone.append, rounds=3, warmup_rounds=1)
    assert result == "result" and len(made) == len(called) == len(undone) == 4

class TestCodspeed:
    def test_fixture(self, codspeed_benchmark):
        codspeed_benchmark(lib.f)

    @pytest.mark.benchmark
    def test_whole(self, shared):
        assert lib.f() >= len(shared)

@pytest.mark.skip(reason="needs a GPU")
def test_skipped(benchmark):
    pass
"""
CONFTEST = """
from pytest_codspeed import BenchmarkFixture
def pytest_benchmark_update_json(config, benchmarks, output_json):
    pass
"""
ASV = """
import lib

def setup(*args):
    lib.order = ["module"]

class Sums:
    params = ([1, 2], ["a"])
    def setup_cache(self):
        with open(lib.__file__ + ".cached", "a") as log:
            print("once", file=log)
        return "cache"
    def setup(self, cache, n, letter):
        assert cache == "cache" and lib.order == ["module"]
        if n == 2:
            raise NotImplementedError("too large")
    def time_sum(self, cache, n, letter):
        lib.f()

class Draining:
    def setup(self):
        self.items = [1, 2]
    def time_pop(self):
        assert self.items.pop() == 2

def peakmem_list():
    b"x" * (lib.SIZE * 2000)

def track_size():
    return lib.SIZE
track_size.unit = "bytes"

def track_score():
    return lib.SIZE

def mem_object():
    return []
"""


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def measure(tool, files, *, only_new=None, blocks=2, pacing=FEW_LIVES, **settings):
    for side, size in (("old", 10), ("new", 20_000)):
        write(f"{side}/lib.py", f"SIZE = {size}\ndef f():\n    return sum(range(SIZE))\n")
        for name, text in {**files, **(only_new or {} if side == "new" else {})}.items():
            write(f"{side}/{name}", text)
    variants = [
        PythonVariant(
            text="bench", name=side, directory=os.path.abspath(side), python=sys.executable
        )
        for side in ("old", "new")
    ]
    spec = PythonSuiteSpec(name="s", tool=tool, variants=variants)
    session = Session(Linux(), Settings(blocks=blocks, seed=1, **settings), pacing=pacing)
    rows, notes = session.rows_of(spec)
    return session.measure([spec.model_copy(update={"found": tuple(rows)})], notes)


def changes(report, metric="cpu"):
    return {c.benchmark: c.change for c in report.comparisons if c.metric == metric}


def test_a_pytest_suite_runs_unchanged(monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    options = (
        "--benchmark-skip --benchmark-min-rounds 5 --benchmark-sort=mean -n 2 --strict-markers"
    )
    files = {
        "bench/test_a.py": TESTS,
        "conftest.py": CONFTEST,
        "pytest.ini": f"[pytest]\naddopts = {options}",
    }
    report = measure("pytest", files)
    assert report.record.error is None
    found = changes(report)
    assert found.pop("s/test_pedantic") is not None
    assert set(found) == {
        "s/test_sum[1]",
        "s/test_sum[2]",
        "s/TestCodspeed::test_fixture",
        "s/TestCodspeed::test_whole",
    }
    assert min(found.values()) > 10
    assert {c.n for c in report.comparisons} == {2}
    assert set(lines("old/log")) == {"torn down"}
    text = " ".join(text_of(report).split())
    assert "s/test_skipped was skipped (needs a GPU)" in text and "long life" in text


@pytest.mark.parametrize(
    "body", ["assert benchmark(lib.f) == 45", "assert lib.SIZE == 10; benchmark(int)"]
)
def test_a_failing_test_is_an_error(body):
    report = measure(
        "pytest", {"bench/test_a.py": f"import lib\ndef test_f(benchmark):\n    {body}"}
    )
    assert report.record.ended == "failed"
    assert (
        "worker for new" in report.record.error
        and "test_a.py::test_f failed" in report.record.error
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("import absent", "No module named 'absent'"), ("def test_f(): pass", "finds no benchmark")],
)
def test_a_suite_that_gives_nothing_is_refused(text, cause):
    with pytest.raises(AbstatError, match=cause):
        measure("pytest", {"bench/test_a.py": text})


def test_a_very_long_test_id_runs():
    marker = f"@pytest.mark.parametrize('text', ['x'], ids=['{'x' * 5000}'])"
    source = f"import pytest\n{marker}\ndef test_f(benchmark, text): benchmark(len, text)"
    (name,) = changes(measure("pytest", {"bench/test_a.py": source}))
    assert len(name) > 5000


def test_rows_that_come_and_go():
    source = "import lib, pytest\ndef test_f(benchmark):\n    benchmark(int)\n"
    skipping = "@pytest.mark.skipif(lib.SIZE > 10, reason='slow')\ndef test_g(benchmark):\n    benchmark(int)\n"
    report = measure(
        "pytest",
        {"bench/test_a.py": source + skipping},
        only_new={"bench/test_b.py": source},
        max_slowdown=1e6,
    )
    assert list(changes(report)) == ["s/bench/test_a.py::test_f"]
    assert report.lacking == ("s/test_g",) and report.gate == "undecided"


def test_an_asv_suite_runs_unchanged():
    report = measure("asv", {"bench/sums.py": ASV}, max_slowdown=0.5)
    assert report.record.error is None
    assert changes(report)["s/sums.Sums.time_sum(1, 'a')"] > 10
    assert "s/sums.Draining.time_pop" in changes(report)
    assert changes(report, "rss")["s/sums.peakmem_list"] > 0.5
    gates = {c.benchmark: c.gate for c in report.comparisons}
    assert (gates["s/sums.track_size"], gates["s/sums.track_score"]) == ("fail", "undecided")
    skipped = [c.text for c in report.caveats if c.code == "skipped"]
    assert len(skipped) == 2 and "too large" in skipped[0]
    assert Path("old/lib.py.cached").read_text() == "once\n"
