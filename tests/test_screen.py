"""Figures overturn a proof that both sides run the same bytes."""

import sys

import numpy as np
import pytest
from go_projects import benchmarks, module, needs_go
from support import commit, write

from abstat.analysis.reports import report_on
from abstat.analysis.screen import screening_of
from abstat.model import caveats
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Block, Conditions, Metric, Record, Variant
from abstat.project.sameness import files_used

pytestmark = pytest.mark.usefixtures("repository")
QUICK = ("--max-time", "0.01s", "--layouts", 1, "--no-explain")


def screened(ratios):
    """How a screen of these samples ends, and after how many."""
    for count in range(2, len(ratios) + 1):
        variants = []
        for name, times in (("a", np.ones(count)), ("b", ratios[:count])):
            blocks = [Block({"wall": (time,)}, round=index) for index, time in enumerate(times)]
            variants.append(Variant(name, tuple(blocks)))
        benchmark = Benchmark("row", tuple(variants), {"wall": Metric("s")})
        if (outcome := screening_of(benchmark, Plan(margin=0.02))) != "open":
            return outcome, count
    raise AssertionError("the screen did not end")


@pytest.mark.parametrize(
    ("ratio", "noise", "outcome", "most_samples"),
    [(1, 0.01, "passed", 3), (1, 0.2, "passed", 9), (2, 0.05, "overturned", 5)],
)
def test_a_screen_is_short_and_seldom_wrong(ratio, noise, outcome, most_samples):
    rng = np.random.default_rng(1)
    ends = [screened(ratio * np.exp(rng.normal(0, noise, 16))) for _ in range(200)]
    assert np.mean([each == outcome for each, _ in ends]) >= 0.95
    assert np.mean([count for _, count in ends]) <= most_samples


@pytest.mark.parametrize(("untouched", "codes"), [(True, []), (False, ["unsettled", "disturbed"])])
def test_only_a_measured_row_gets_caveats_about_its_times(untouched, codes):
    shared = Conditions(span=1.0, excluded=0.1)
    readings = {"wall": (1.0,), "cpu": (1.0,)}
    blocks = tuple(Block(readings, round=index, conditions=shared) for index in range(2))
    variants = (Variant("a", blocks), Variant("b", blocks))
    benchmark = Benchmark(
        "row", variants, {"wall": Metric("s")}, mode="commands", untouched=untouched
    )
    note = caveats.UNSETTLED.caveat("row", "b", warmup="0.1 s")
    report = report_on(Record((benchmark,), notes=(note,), plan=Plan(margin=0.02)))
    assert [each.code for each in report.caveats if each.benchmark] == codes


def test_a_module_that_the_trace_did_not_meet_fails(as_json):
    # Only the traced run is spared the file, as if it were read on every 1,000th call.
    write("bench.sh", "grep -q 'TracerPid:.0' /proc/self/status && cat rare/cost || echo 100")
    write("rare/cost", "100")
    write("abstat.toml", "[benchmarks.b]\nrun = 'sh bench.sh'\nextract.cost = '(\\d+)'")
    commit()
    write("rare/cost", "1000")
    outcome = as_json("check", "HEAD", *QUICK)
    assert outcome.code == 1 and outcome.json["not_identical"] == {
        "b": "its screen showed a slowdown"
    }


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_build_that_drops_its_bytecode_fails(as_json, monkeypatch, is_fixed):
    write("app.py", "import os\nprint(100 if os.path.exists(__cached__) else 200)")
    write("build.sh", f"{sys.executable} -m compileall -q app.py")
    write(".gitignore", "__pycache__")
    run = f"run = \"{sys.executable} -BS -c 'import app'\""
    write("abstat.toml", f"build = 'sh build.sh'\n[benchmarks.b]\n{run}\nextract.cost = '(\\d+)'")
    commit()
    write("build.sh", "true")
    if not is_fixed:
        monkeypatch.setattr(files_used.FilesUsedByBoth, "_unlike_bytecode", lambda *_: ())
    outcome = as_json("check", "HEAD", *QUICK)
    assert outcome.code == 1
    assert ("screen" in outcome.json["not_identical"]["b"]) != is_fixed


@needs_go
@pytest.mark.parametrize("flags", ["-trimpath", ""])
def test_a_header_outside_a_cgo_package_is_compiled_for_each_side(as_json, monkeypatch, flags):
    monkeypatch.setenv("CGO_ENABLED", "1")
    monkeypatch.setenv("CC", "cc")
    monkeypatch.setenv("GOFLAGS", flags)
    module()
    write("c/cost.h", "#define COST 1000\n")
    write("p/m.go", 'package m\n// #include "../c/cost.h"\nimport "C"\nvar Cost = int(C.COST)\n')
    benchmarks("p", F="costs(b, Cost)")
    commit()
    check = ("check", "HEAD", *QUICK, "--no-slice", "--builds", "../builds")
    if not flags:  # the kept builds have the same paths next time
        assert as_json(*check).code == 0
    write("c/cost.h", "#define COST 4000\n")
    assert as_json(*check).comparison()["change"] == pytest.approx(3)


def test_an_identical_row_that_takes_no_time_passes(as_json):
    write("abstat.toml", "[benchmarks.b]\nrun = 'sh bench.sh'\nresults = '-'")
    write("bench.sh", "echo BenchmarkNothing 9 0 ns/op")
    commit()
    write("README", "")
    outcome = as_json("check", "HEAD", *QUICK)
    assert "no-time" in outcome.caveats and outcome.code == 0
