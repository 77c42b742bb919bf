"""pytest's and asv's suites as kernels, in real processes."""

import os
import sys
from pathlib import Path

import pytest
from simulated import codes
from support import HURRIED, lines, text_of, write

from abstat.errors import AbstatError
from abstat.machine.linux import Linux
from abstat.model.specs import Settings, WorkerSuiteSpec, WorkerVariant
from abstat.project.survey.rows import list_rows, specs_with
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


def measure(tool, files, *, only_new=None, blocks=2, pacing=HURRIED, **settings):
    for side, size in (("old", 10), ("new", 20_000)):
        write(f"{side}/lib.py", f"SIZE = {size}\ndef f():\n    return sum(range(SIZE))\n")
        for name, text in {**files, **(only_new or {} if side == "new" else {})}.items():
            write(f"{side}/{name}", text)
    variants = [
        WorkerVariant(
            text="bench", name=side, directory=os.path.abspath(side), python=sys.executable
        )
        for side in ("old", "new")
    ]
    spec = WorkerSuiteSpec(name="s", tool=tool, variants=variants)
    session = Session(Linux(), Settings(blocks=blocks, seed=1, **settings), pacing=pacing)
    rows, notes = list_rows([spec], session)
    return session.measure(specs_with(rows), notes)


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


def test_a_benchmark_that_the_projects_settings_deselect_is_listed():
    source = "def test_f(benchmark): benchmark(int)\ndef test_g(benchmark): benchmark(int)"
    report = measure(
        "pytest", {"bench/test_a.py": source, "pytest.ini": "[pytest]\naddopts = -k _f"}
    )
    notes = {note.text for note in report.caveats if note.code == "skipped"}
    assert [note.split()[0] for note in notes] == ["s/bench/test_a.py::test_g"]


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
    assert len(skipped) == 1 and "too large" in skipped[0]
    assert report.unmeasured == ("s/sums.mem_object",)
    assert Path("old/lib.py.cached").read_text() == "once\n"


FROZEN = """
import lib, pytest, sys, time

@pytest.fixture
def frozen(monkeypatch):
    real = time.perf_counter
    for module in list(sys.modules.values()):  # as freezegun does
        for name, value in list(getattr(module, "__dict__", {{}}).items()):
            if value is real:
                monkeypatch.setattr(module, name, lambda: 0.0)
    (loops,) = [each for name, each in sys.modules.items() if name.endswith(".loops")]
    {without_the_fix}

def test_f(benchmark, frozen):
    benchmark(lambda: sum(range(20_000 + 4 * lib.SIZE)))
"""


@pytest.mark.parametrize(
    ("without_the_fix", "caveat"),
    [
        ("", None),
        ("loops.clocks.wall = time.perf_counter", "no-time"),
        ("tick(loops.clocks)", "witness"),
    ],
)
def test_a_frozen_clock_does_not_pass(without_the_fix, caveat):
    source = FROZEN.format(without_the_fix=without_the_fix)
    source += "def tick(clocks, n=iter(range(10**9))): clocks.wall = lambda: next(n) * 1e-5\n"
    blocks = 4 if caveat == "witness" else 2  # an objection needs three samples of each kind
    report = measure("pytest", {"bench/test_a.py": source}, blocks=blocks, max_slowdown=0.5)
    if caveat:
        assert report.gate == "undecided" and {caveat, "unmeasured"} & set(codes(report))
    else:
        assert changes(report)["s/test_f"] > 1 and "no-time" not in codes(report)


AWKWARD = """
import asyncio, os, time, unittest, lib, pytest

async def later():
    await asyncio.sleep(0)
    return lib.f()

def test_async(benchmark):
    assert asyncio.run(benchmark(later)) == lib.f()

def test_generator(benchmark):
    assert list(benchmark(lambda: (lib.f() for _ in "a"))) == [lib.f()]

@pytest.mark.benchmark(group="g")
def test_marked():
    lib.f()

class Old(unittest.TestCase):
    @pytest.mark.benchmark
    def test_marked(self):
        for _ in range(9):
            lib.f()

def test_own_time(benchmark):
    delays = [0.3]
    benchmark(lambda: (time.sleep(delays.pop()) if delays and not started() else 0, lib.f()))
    assert benchmark.stats["mean"] == benchmark.stats["stats"]["mean"] < 0.3

def started():
    return os.path.exists("started") or open("started", "w").close()

@pytest.mark.parametrize("target", [lib.f, "lib.f"], ids=["itself", "name"])
def test_weave(benchmark, target):
    benchmark.weave(target, lazy=True)
    assert lib.f() == lib.f()

@pytest.mark.parametrize("path", [__file__])
def test_path(benchmark, path):
    benchmark(lib.f)

def test_asks(request):
    request.getfixturevalue("benchmark")(lib.f)

@pytest.fixture
def timer(request):
    return request.getfixturevalue("benchmark")

def test_its_fixture_asks(timer):
    timer(lib.f)

def test_asks_for_another(request):
    assert not request.getfixturevalue("tmp_path")
"""


def test_awkward_pytest_benchmarks_are_all_measured():
    options = "-p pytest_cov --cov=lib --cov-report term --cov-branch -n auto --timeout=1"
    files = {"bench/test_a.py": AWKWARD, "pytest.ini": f"[pytest]\naddopts = {options}"}
    files["pytest.ini"] += "\nfilterwarnings = error::pytest.PytestAssertRewriteWarning"
    report = measure("pytest", files)
    assert report.record.error is None
    found = changes(report)
    del found["s/test_generator/call"]
    assert len(found) == 10 and "s/test_path[bench/test_a.py]" in found
    assert min(found.values()) > 2


def test_a_plugin_that_looks_for_the_other_can_be_imported():
    looking = "import importlib.util\nimportlib.util.find_spec('pytest_benchmark')\n"
    files = {
        "pytest_codspeed.py": f"{looking}BenchmarkFixture = object",
        "bench/test_a.py": f"{CONFTEST}def test_f(benchmark): benchmark(int)",
    }
    assert list(changes(measure("pytest", files))) == ["s/test_f"]


USING_UP = """
import io, lib

def test_closure(benchmark):
    pending = list(range(5000))
    def drain():
        while pending:
            pending.pop()
    benchmark(drain)

def test_argument(benchmark):
    benchmark(sum, (n for n in range(50_000)))

def test_in_place(benchmark):
    benchmark([n * 7919 % 100_003 for n in range(100_000)].sort)

def test_unfinished(benchmark):
    benchmark.pedantic(lambda: (n for n in "a"), rounds=50)

def test_harmless_cache(benchmark):
    cache = {}
    benchmark(lambda: cache or cache.update(enumerate(range(50_000))))

def test_harmless_count(benchmark):
    count = [0]
    def counting():
        count[0] += 1
    benchmark(counting)

def test_harmless_advice(benchmark):
    benchmark.pedantic(list.clear, setup=lambda: ((list(range(5000)),), {}), rounds=50)
"""


def test_a_first_call_that_uses_up_its_input_does_not_pass():
    report = measure("pytest", {"bench/test_a.py": USING_UP})
    blocking = [c for c in report.caveats if c.code in ("used-up", "endless") and c.undermines]
    names = {caveat.benchmark.removeprefix("s/test_") for caveat in blocking}
    assert names == {"closure", "argument", "in_place", "unfinished"}
    assert "benchmark.pedantic" in blocking[0].text
    assert not any("init-each" in caveat.text for caveat in report.caveats)


SHARING = """
import os, lib

class A:
    def setup(self):
        lib.SIZE = 10
    def time_it(self):
        pass

class B:
    def time_it(self):
        lib.f()

def timeraw_import():
    return "import lib; [lib.f() for _ in range(100)]"

def track_folder():
    return int(os.path.isdir(os.environ["ASV_CONF_DIR"] + "/bench"))

def time_path(path):
    lib.f()
time_path.params = [__file__]
"""


def test_each_asv_benchmark_has_a_process_of_its_own():
    report = measure("asv", {"bench/all.py": SHARING})
    found = changes(report)
    del found["s/all.A.time_it"]
    assert set(found) == {
        "s/all.B.time_it",
        "s/all.timeraw_import",
        "s/all.time_path('bench/all.py')",
    }
    assert min(found.values()) > 5
    assert [c.baseline_mean for c in report.comparisons if c.metric == "value"] == [1]


@pytest.mark.parametrize("kind", ["time", "track"])
def test_an_asv_body_that_is_not_implemented_is_an_error(kind):
    report = measure("asv", {"bench/a.py": f"def {kind}_f():\n    raise NotImplementedError"})
    assert (
        "NotImplementedError" in report.record.error and f"a.{kind}_f failed" in report.record.error
    )


def test_a_row_that_cannot_be_measured_keeps_the_gate_from_passing_until_accepted():
    source = "def track_a(): return 1\ntrack_a.unit = 's'\ndef mem_b(): return []\n"
    source += "class C:\n    def setup(self): raise NotImplementedError\n    def time_c(self): pass"
    files = {"bench/a.py": source}
    report = measure("asv", files, max_slowdown=0.02)
    assert report.gate == "undecided" and "could not measure s/a.mem_b" in text_of(report)
    assert measure("asv", files, max_slowdown=0.02, accept="a.mem_b").gate == "pass"
    files["pympler/asizeof.py"] = "def asizeof(items): return 8 * len(set(map(id, items)))"
    report = measure("asv", files, max_slowdown=0.02)
    assert report.gate == "pass" and changes(report, "size") == {"s/a.mem_b": 0}
