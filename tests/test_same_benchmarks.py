"""Where a change edits benchmarks, both sides run the same ones."""

import os
import shutil

import pytest
from go_projects import FEW_ROUNDS, benchmarks, gates, module, needs_go, noted, product
from support import commit, write
from test_environments import package  # noqa: F401

pytestmark = pytest.mark.usefixtures("repository")


@pytest.fixture
def check(as_json):
    return lambda *flags: as_json("check", "HEAD", *FEW_ROUNDS, *flags)


@pytest.fixture
def go_project(repository):
    module()
    product(100, more="var Old = 1")
    benchmarks(Parse="costs(b, 10 * Cost * Old)", Other="costs(b, 1000)")
    commit()


def edit(cost, size, name="Old", **others):
    """The candidate's product, and a benchmark that reaches it through this name."""
    product(cost, more="var Old = 1" if name == "Old" else f"var {name} = 1")
    benchmarks(Parse=f"costs(b, {size} * Cost * {name})", **{"Other": "costs(b, 1000)", **others})


@needs_go
@pytest.mark.usefixtures("go_project")
class TestGo:
    def test_more_input_is_no_slowdown_and_less_is_no_gain(self, check, as_json):
        edit(cost=100, size=5)
        outcome = check("--export", "../r.json")
        assert outcome.code == 0 and outcome.comparison(benchmark="go/Parse")["change"] == 0
        assert "those of working tree: m_test.go" in noted(outcome, "same-benchmarks")[None]
        assert as_json("report", "../r.json", "--min-speedup", "3%").code == 1

    def test_less_input_hides_no_slowdown_and_a_new_benchmark_is_compared(self, check):
        edit(cost=200, size=2, Added="costs(b, 1000000 / Cost)")
        outcome = check()
        assert gates(outcome) == {"Parse": "fail", "Other": "pass", "Added": "pass"}
        assert outcome.comparison(benchmark="go/Parse")["change"] == pytest.approx(1)
        assert outcome.comparison(benchmark="go/Added")["change"] == pytest.approx(-0.5)

    def test_both_run_the_baselines_if_the_new_ones_do_not_build_there(self, check):
        edit(cost=200, size=2, Added="costs(b, New)")
        product(200, more="var Old, New = 1, 1000")
        outcome = check()
        assert gates(outcome) == {"Parse": "fail", "Other": "pass"}
        assert "undefined: New" in noted(outcome, "same-benchmarks")[None]
        assert noted(outcome, "new").keys() == {"go/Added"}

    @pytest.mark.parametrize(("size", "gate"), [(10, "pass"), (20, "undecided"), (5, "undecided")])
    def test_a_row_with_its_own_code_passes_only_if_it_stays(self, check, size, gate):
        edit(cost=100, size=size, name="Renamed")
        outcome = check()
        assert gates(outcome) == {"Parse": gate, "Other": "pass"}
        assert noted(outcome, "edited").keys() == {"go/Parse"}

    def test_a_new_row_that_fails_in_the_baseline_blocks_nothing(self, check):
        edit(cost=101, size=10, Added="if Cost == 100 { b.Fatal() }; costs(b, 1000)")
        outcome = check()
        assert outcome.code == 0 and noted(outcome, "new").keys() == {"go/Added"}

    @pytest.mark.parametrize(("cost", "gate"), [(100, "pass"), (200, "undecided")])
    def test_data_that_the_other_side_rejects_at_once_is_not_shared(self, check, cost, gate):
        body = """data, _ := os.ReadFile("testdata/format")
        if string(data) == Format { costs(b, 10 * Cost) } else { costs(b, 10) }"""
        benchmarks(imports='"os";', Parse=body)
        product(100, more='var Format = "1"')
        write("testdata/format", "1")
        commit()
        product(cost, more='var Format = "2"')
        write("testdata/format", "2")
        assert gates(check()) == {"Parse": gate}

    def test_a_new_benchmark_of_what_the_baseline_ignores_does_not_fail(self, check):
        edit(cost=101, size=10, Added="costs(b, 10 + 1000 * (Cost - 100))")
        outcome = check()
        assert outcome.code == 3 and noted(outcome, "edited").keys() == {"go/Added"}

    def test_a_row_that_is_removed_is_gone(self, check):
        benchmarks(Parse="costs(b, 10 * Cost * Old)")
        outcome = check()
        assert outcome.code == 3 and noted(outcome, "gone").keys() == {"go/Other"}

    @pytest.mark.parametrize(("side", "mean"), [("baseline", 1000), ("own", 3000)])
    def test_the_user_may_choose(self, check, side, mean):
        edit(cost=100, size=30)
        outcome = check("--benchmarks-from", side, "--filter", "Parse")
        assert outcome.comparison()["candidate_mean"] == pytest.approx(mean * 1e-9)

    def test_a_kept_baseline_does_not_keep_what_it_was_given(self, check):
        flags = ("--builds", "../builds", "--filter", "Parse")
        edit(cost=100, size=30)
        assert check(*flags).comparison()["baseline_mean"] == pytest.approx(3000e-9)
        edit(cost=200, size=10)
        assert check(*flags).comparison()["baseline_mean"] == pytest.approx(1000e-9)

    def test_each_package_falls_back_by_itself(self, check):
        product(100, "sub")
        benchmarks("sub", F="costs(b, 10 * Cost)")
        commit()
        benchmarks("sub", F="costs(b, 20 * Cost)")
        edit(cost=100, size=20, name="Renamed")
        outcome = check("--filter", "Parse|F")
        assert gates(outcome) == {"Parse": "undecided", "sub:F": "pass"}
        assert outcome.comparison(benchmark="go/sub:F")["baseline_mean"] == pytest.approx(2000e-9)


@needs_go
def test_a_projects_first_benchmarks_are_compared(check):
    module()
    product(1000)
    commit()
    product(2000)
    benchmarks(Parse="costs(b, Cost)")
    assert gates(check()) == {"Parse": "fail"}


@pytest.mark.skipif(not os.path.exists("/usr/include/benchmark"), reason="needs Google Benchmark")
def test_a_renamed_source_that_the_baseline_cannot_build_is_not_taken_for_shared(check):
    source = """#include <benchmark/benchmark.h>
    static void A(benchmark::State& s) {{ for (auto _ : s) s.SetIterationTime({}e-3); }}
    BENCHMARK(A)->UseManualTime();
    """
    build = "c++ $(cat source) -o program -lbenchmark_main -lbenchmark"
    write("abstat.toml", f'build = "{build}"\n[benchmarks.s]\ngbench = "program"\n')
    write("source", write("bench/old.cc", source.format(1)))
    commit()
    os.remove("bench/old.cc")
    write("source", write("bench/new.cc", source.format(2)))
    outcome = check()
    assert outcome.code == 3 and outcome.caveats >= {"edited"}


def test_a_renamed_python_module_is_compared(as_json, package):  # noqa: F811
    test = "def test_f(benchmark): benchmark(sum, range({}))"
    write("abstat.toml", '[benchmarks.s]\npytest = "bench"\n')
    write("bench/test_old.py", test.format(999))
    commit()
    os.remove("bench/test_old.py")
    write("bench/test_new.py", test.format(99))
    outcome = as_json("check", "HEAD", "--max-time", "0.01s")
    assert outcome.code == 0 and outcome.comparison(benchmark="s/test_f")["identical"]


def test_a_python_module_and_its_data_are_shared_and_the_product_is_not(as_json, package):  # noqa: F811
    track = "import lib, os\ndef track_cost(): return lib.COST * int(open({data}).read()) * {times}"
    data = "os.path.dirname(__file__) + '/size'"
    write("accelerator", "COST = 1")
    write("benchmarks/size", "10")
    write("benchmarks/cost.py", track.format(data=data, times=1))
    write("abstat.toml", '[benchmarks.s]\nasv = "benchmarks"\n')
    commit()
    write("accelerator", "COST = 2")
    write("benchmarks/size", "3")
    write("benchmarks/cost.py", track.format(data=data, times=7))
    (found,) = as_json("check", "HEAD", "--blocks", 2).json["comparisons"]
    assert (found["baseline_mean"], found["candidate_mean"]) == (21, 42)


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_a_source_that_holds_the_product_is_never_copied(check):
    library = """#![feature(test)]
    extern crate test;
    pub fn sum() -> u64 {{ (0..{steps}).fold(0, |x, i| test::black_box(x + i)) }}
    #[bench] fn a(b: &mut test::Bencher) {{ b.iter(sum) }}
    """
    write("Cargo.toml", '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n')
    write(".gitignore", "target\n")
    write("abstat.toml", '[benchmarks.s]\ncargo = ""\nenv.RUSTC_BOOTSTRAP = "1"\n')
    write("src/lib.rs", library.format(steps=50))
    commit()
    write("src/lib.rs", library.format(steps=10000))
    outcome = check()
    assert outcome.comparison()["change"] > 10
    assert not outcome.caveats & {"same-benchmarks", "edited"}
