"""The project's own tool is the reference. Each general defence also holds without its fix."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from go_projects import FEW_ROUNDS, benchmarks, gates, module, needs_go, noted, product
from simulated import codes
from simulated_harness import Formulas, HarnessMachine, check_harness, steady
from support import HURRIED, commit, needs_two_cores, write
from test_environments import package  # noqa: F401

from abstat.measure.harnesses import executor
from abstat.tools.cargo.building import CargoBuild
from abstat.tools.go.reference import PackageByGo

pytestmark = pytest.mark.usefixtures("repository")
needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")


@pytest.fixture
def check(as_json):
    return lambda *flags: as_json("check", "HEAD", *FEW_ROUNDS, *flags)


def without_nearer_ways(monkeypatch):
    monkeypatch.setattr(PackageByGo, "_nearer_ways", lambda *_: ())


@needs_go
@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_row_that_needs_its_siblings_data_does_not_pass(check, monkeypatch, is_fixed):
    module()
    product(1000)
    benchmarks(
        Codec="""size := 0
        b.Run("encode", func(b *testing.B) { size = Cost; costs(b, 100) })
        b.Run("decode", func(b *testing.B) { costs(b, 100 + size) })"""
    )
    commit()
    product(4000)
    if not is_fixed:
        without_nearer_ways(monkeypatch)
    outcome = check("--filter", "decode")
    if is_fixed:
        assert gates(outcome) == {"Codec/decode": "fail"}
        assert outcome.comparison()["change"] == pytest.approx(4100 / 1100 - 1)
    else:
        assert (
            outcome.code == 3 and "under its own tool" in noted(outcome, "unmeasured").popitem()[1]
        )


IN_PARALLEL = """b.Run("a", func(b *testing.B) { inParallel(b) }) }
var previous int
func inParallel(b *testing.B) {
    b.RunParallel(func(pb *testing.PB) { for pb.Next() {} })
    b.ReportMetric(float64(map[bool]int{true: 250, false: 100}[previous == 1 && b.N > 100]), "ns/op")
    previous = b.N"""


@needs_go
def test_run_parallel_is_not_left_to_size_its_batches_by_one_iteration(check):
    module()
    product(1)
    benchmarks(Shared=IN_PARALLEL)
    commit()
    assert check().comparison()["baseline_mean"] == pytest.approx(100e-9)


def check_words_alone(as_json, monkeypatch, body):
    """A change to the README of a project with one benchmark, which may use every core."""
    monkeypatch.delenv("GOMAXPROCS", raising=False)
    module()
    product(1000)
    benchmarks(imports='"runtime";', Shared=body)
    commit()
    write("README.md", "Words.")
    return as_json("check", "HEAD")


@needs_go
@needs_two_cores
def test_a_screen_leaves_run_parallel_its_cores(as_json, monkeypatch):
    body = """b.RunParallel(func(pb *testing.PB) { for pb.Next() {} })
    b.ReportMetric(float64(100 + 100 * min(runtime.NumCPU(), 2)), "ns/op")"""
    outcome = check_words_alone(as_json, monkeypatch, body)
    assert outcome.comparison()["baseline_mean"] == pytest.approx(300e-9)


@needs_go
@needs_two_cores
def test_a_parallel_row_that_is_only_screened_sends_for_no_run_of_the_suite(as_json, monkeypatch):
    body = "if runtime.NumCPU() > 1 { costs(b, 100) } else { costs(b, Cost) }"
    outcome = check_words_alone(as_json, monkeypatch, body)
    assert gates(outcome) == {"Shared": "pass"} and "confirming" not in outcome.json["phases"]


@needs_go
@needs_two_cores
@pytest.mark.parametrize("is_fixed", [True, False])
def test_rows_that_depend_on_the_cores_do_not_pass(check, monkeypatch, is_fixed):
    monkeypatch.delenv("GOMAXPROCS", raising=False)
    module()
    product(1000)
    benchmarks(
        imports='"runtime";',
        Scale="""b.Run("one", func(b *testing.B) { costs(b, 1000) })
        if runtime.GOMAXPROCS(0) > 1 { b.Run("many", func(b *testing.B) { costs(b, Cost) }) }""",
        NeedsTwo="if runtime.GOMAXPROCS(0) < 2 { b.Skip() }; costs(b, Cost)",
    )
    commit()
    product(4000)
    if not is_fixed:
        without_nearer_ways(monkeypatch)
    outcome = check()
    if is_fixed:
        assert gates(outcome) == {"Scale/one": "pass", "Scale/many": "fail", "NeedsTwo": "fail"}
    else:
        assert outcome.code == 3
        assert noted(outcome, "unmeasured").keys() == {"go/Scale/many", "go/NeedsTwo"}


@needs_go
def test_a_filter_keeps_other_benchmarks_out_of_the_reference_run(check, scratch):
    module()
    product(1000)
    benchmarks(
        imports='"os";',
        Small='b.Run("a", func(b *testing.B) { costs(b, Cost) })',
        Huge=f'os.WriteFile("{scratch}/ran", nil, 0o600)',
    )
    commit()
    assert gates(check("--filter", "Small/a")) == {"Small/a": "pass"}
    assert not (scratch / "ran").exists()


def crate(body, library=""):
    write("Cargo.toml", '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n')
    write(".gitignore", "target\n")
    write("src/lib.rs", library)
    bench = f"#[bench] fn a(b: &mut test::Bencher) {{ {body} }}"
    write("benches/a.rs", f"#![feature(test)]\nextern crate test;\n{bench}\n")
    write("abstat.toml", '[benchmarks.s]\ncargo = "--bench a"\nenv.RUSTC_BOOTSTRAP = "1"\n')


@needs_cargo
def test_what_cargo_says_about_a_package_is_no_change(as_json):
    crate("b.iter(|| (0..50).fold(0, |x, i| test::black_box(x + i)))")
    commit()
    manifest = Path("Cargo.toml").read_text()
    write("Cargo.toml", manifest.replace("[package]", '[package]\ndescription = "Words."'))
    assert as_json("check", "HEAD").comparison()["identical"]


@needs_cargo
@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_variable_that_cargo_gives_reaches_the_program(as_json, monkeypatch, is_fixed):
    crate("""let n: u64 = std::env::var("STEPS").map_or(50, |text| text.parse().unwrap());
        b.iter(|| (0..n).fold(0, |x, i| test::black_box(x + i)))""")
    write(".cargo/config.toml", '[env]\nSTEPS = "50"\n')
    commit()
    write(".cargo/config.toml", '[env]\nSTEPS = "10000"\n')
    if not is_fixed:
        monkeypatch.setattr(CargoBuild, "added_variables", lambda self: {})
    # Each of libtest's own runs may take seconds.
    outcome = as_json("check", "HEAD", *FEW_ROUNDS, pacing=replace(HURRIED, confirming_runs=1))
    assert outcome.code in (1, 3)
    if is_fixed:
        assert outcome.comparison()["change"] > 10
    else:
        assert noted(outcome, "unmeasured").keys() == {"s/a"}


@needs_cargo
def test_a_library_that_a_build_script_makes_is_found(check):
    crate("b.iter(|| unsafe { m::one() })", library='extern "C" { pub fn one() -> i32; }')
    write("one.c", "int one(void) { return 1; }")
    write(
        "build.rs",
        """fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let arguments = ["-shared", "-fPIC", "one.c", "-o", &format!("{out}/libone.so")];
            std::process::Command::new("cc").args(arguments).status().unwrap();
            println!("cargo:rustc-link-search=native={out}\\ncargo:rustc-link-lib=dylib=one");
        }""",
    )
    commit()
    assert check().comparison()["baseline_mean"] > 0


@pytest.mark.parametrize(
    ("runs", "is_measured"),
    [
        ([(1, 1)], True),
        ([(1, 2), (1, 2), (1, 1)], True),  # a suspicion that a later run clears
        ([(1, 1.4)], True),  # too small to tell from drift
        ([(1, 2)], False),
        ([(4, 4)], False),
        ([(0.25, 0.25)], False),
    ],
)
def test_only_a_gross_gap_that_every_run_confirms_is_an_objection(monkeypatch, runs, is_measured):
    made = {"a": 0, "b": 0}

    def run_as_author(self, text, rows, seconds, revision, alone=False):
        factors = runs[min(made[text], len(runs) - 1)]
        made[text] += 1
        # Alone, the row is as abstat measures it.
        return {"row": 1e-4 * (1 if alone else factors["ab".index(text)])}

    monkeypatch.setattr(Formulas, "run_as_author", run_as_author)
    rows = {"row": steady(1e-4), "other": steady(1e-4)}
    report = check_harness(HarnessMachine(rows, rows, layout_noise=0.005), max_slowdown=0.02)
    assert report.gate == ("pass" if is_measured else "undecided")
    assert ("unmeasured" in codes(report)) != is_measured


LEXER = """
class Lexer:
    def __init__(self): sum(range({cost}))
    def __iter__(self): return self
    left = 20_000
    def __next__(self):
        self.left -= 1
        if self.left < 0: raise StopIteration
"""


def test_the_call_that_makes_an_iterator_is_judged_too(as_json, package):  # noqa: F811
    write("abstat.toml", '[benchmarks.pytest]\npytest = "test_a.py"')
    write("lexer.py", LEXER.format(cost=1))
    write("test_a.py", "import lexer\ndef test_new(benchmark): benchmark(lexer.Lexer)")
    commit()
    write("lexer.py", LEXER.format(cost=2000))
    outcome = as_json("check", "HEAD", "--blocks", 4, "--no-explain")
    assert outcome.comparison(benchmark="pytest/test_new/call")["change"] > 5
    assert outcome.code in (1, 3) and "(Lexer)" in noted(outcome, "drained")["pytest/test_new"]


@needs_go
def test_rows_that_share_a_program_share_its_copying(as_json, monkeypatch):
    copies = Counter()
    monkeypatch.setattr(executor, "move_to_fresh_pages", lambda program: copies.update([program]))
    module()
    product(1)
    benchmarks(**dict.fromkeys(["A", "B", "C"], "costs(b, Cost)"))
    commit()
    outcome = as_json("check", "HEAD", *FEW_ROUNDS)
    rounds = max(comparison["n"] for comparison in outcome.json["comparisons"])
    assert list(copies.values()) == [rounds, rounds]
