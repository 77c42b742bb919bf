import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from local_revision import LocalRevision, figures, output_of
from support import ROOT, commit, write

from abstat.errors import AbstatError
from abstat.model.specs import ToolRow
from abstat.tools.catch2.xml_report import read_cases
from abstat.tools.harness import ShortcutFailed, Work
from abstat.tools.known import TOOLS

CATCH2 = TOOLS["catch2"]
VERSION_3 = Path(sys.prefix, "catch2")

AWKWARD = r"""
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
static int mix(int n) { int x = 1; while (n--) { x = x * 3 + 1; asm volatile("" : "+r"(x)); } return x; }
static void log(const char* name) { FILE* f = fopen("ran", "a"); fprintf(f, "%s\n", name); fclose(f); }

TEST_CASE("a failing test") { REQUIRE(1 == 2); }
TEST_CASE("visible") { log("visible"); std::puts("<noise"); BENCHMARK("one") { return mix(99); }; }
TEST_CASE("-a, \"b\" [c] ~d\\ <é>", "[!benchmark]") {
  log("odd");
  BENCHMARK("small") { return mix(99); };
  BENCHMARK_ADVANCED("large")(Catch::Benchmark::Chronometer meter) {
    meter.measure([] { return mix(999); });
  };
}
TEST_CASE("sizes", "[.][perf]") {
  log("sizes");
  int n = GENERATE(10, 20);
  SECTION("s") { BENCHMARK("each") { return mix(n); }; }
}
TEST_CASE("uneven", "[.]") {
  BENCHMARK("quick") { return mix(9); };
  BENCHMARK("slow") { usleep(20000); };
}
TEST_CASE("throws", "[!benchmark]") { BENCHMARK("x") { throw 1; return 1; }; }
TEST_CASE("fails first", "[!benchmark]") { REQUIRE(false); BENCHMARK("x") { return 1; }; }
TEST_CASE("harmful", "[.]") { std::abort(); }
"""
ODD = '-a, "b" [c] ~d\\ <é>'
CASES = {
    "visible/one": "visible",
    f"{ODD}/small": "odd",
    f"{ODD}/large": "odd",
    "sizes/s/each": "sizes",
    "sizes/s/each (2)": "sizes",
}
HEADS = {
    2: "#define CATCH_CONFIG_MAIN\n#define CATCH_CONFIG_ENABLE_BENCHMARKING\n"
    "#include <catch2/catch.hpp>\n",
    3: "#include <catch2/catch_test_macros.hpp>\n#include <catch2/benchmark/catch_benchmark.hpp>\n"
    "#include <catch2/generators/catch_generators.hpp>\n",
}
FLAGS = {
    2: [],
    3: [f"-I{VERSION_3}/include", f"-L{VERSION_3}/lib", f"-Wl,-rpath,{VERSION_3}/lib"],
}
LIBRARIES = {2: [], 3: ["-lCatch2Main", "-lCatch2"]}
HEADERS = {2: Path("/usr/include/catch2/catch.hpp"), 3: VERSION_3 / "include/catch2"}


def compiled(version):
    """The awkward program. Version 2 takes seconds to compile, so programs are kept in build/."""
    if not shutil.which("g++") or not HEADERS[version].exists():
        pytest.skip(f"needs g++ and Catch2 {version}")
    source = HEADS[version] + '#line 1 "awkward.cpp"' + AWKWARD
    program = ROOT / "build" / f"catch2-{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    if not program.exists():
        command = ["g++", "-x", "c++", "-", "-o", "made", *FLAGS[version], *LIBRARIES[version]]
        subprocess.run(command, input=source, text=True, check=True)
        program.parent.mkdir(exist_ok=True)
        shutil.move("made", program)
    return program


@pytest.fixture(params=[2, 3])
def built(request, scratch):
    shutil.copy(compiled(request.param), "tests")
    return LocalRevision(scratch)


def test_each_benchmark_is_a_row_that_runs_only_its_test_case(built):
    listing = CATCH2.list_rows("tests", built)
    assert [row.name for row in listing.rows] == list(CASES)
    assert set(listing.failed) == {"throws", "fails first"}
    assert "2 hidden test cases;" in listing.skipped["[.]"]
    assert [row.process for row in listing.rows] == [None, ODD, ODD, "sizes", "sizes"]
    for row in listing.rows:
        Path("ran").unlink()
        try:
            _, results = built.measure(CATCH2, row, Work(0.001, 3))
        except ShortcutFailed:  # a busy machine can interrupt the brief warm-up
            _, results = built.measure(CATCH2, CATCH2.plainer(row), Work(0.001, 3))
        assert set(Path("ran").read_text().split()) == {CASES[row.name]}
        assert list(results.benchmarks) == [row.name]
        assert 0 < figures(results, row.name)["wall"] <= results.iteration


def test_a_quick_benchmark_gets_long_samples_beside_a_slow_one(built):
    rows = CATCH2.list_rows("tests uneven", built).rows
    assert [row.length_control for row in rows] == ["seconds"] * 2
    built.run(CATCH2.command(rows, Work(0.01), built.scratch))
    (case,) = read_cases(built.scratch / "report.xml")
    assert case.timings["uneven/quick"].planned_sample >= 0.002
    assert case.timings["uneven/slow"].mean > 0.0199  # no moved reading has reached a sample

    write(case.source, "std::vector<int> inputs(meter.runs());")
    rows = CATCH2.list_rows("tests uneven", built).rows
    assert CATCH2.plainer(rows[0]) is None
    argv = CATCH2.command(rows, Work(0.01, 2), built.scratch).argv
    assert argv[argv.index("--benchmark-samples") + 1] == "100"


def test_the_users_filter_narrows_the_list_and_not_the_runs(built):
    rows = CATCH2.list_rows("tests visible,[perf] --rng-seed 5", built).rows
    assert [row.arguments for row in rows][:2] == [
        ("visible", "--rng-seed", "5"),
        ("sizes", "--rng-seed", "5"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tests harmful,visible", "crashed in 'harmful'"),
        ("tests --no-such-flag", "--no-such-flag"),
        ("tests -r console", "leave out -r"),
        ("tests [nothing]", "lists no benchmarks"),
    ],
)
def test_bad_text_is_refused(built, text, cause):
    with pytest.raises(AbstatError, match=cause):
        CATCH2.list_rows(text, built)


def test_the_study_of_the_clock_is_cut_short(built):
    """Catch2's own study keeps millions of readings."""
    (row,) = CATCH2.list_rows("tests visible", built).rows
    command = CATCH2.command([row], Work(0.001, 1), built.scratch)
    argv = ["/usr/bin/time", "-f", "%M", *command.argv]
    kilobytes = built.output(argv, env={"LD_PRELOAD": str(command.preload)}).stderr.text
    assert int(kilobytes) < 30_000


REPORT = """<Catch><TestCase name="a"><BenchmarkResults name="b" iterations="{}"
clockResolution="25"><mean value="5.5"/></BenchmarkResults><OverallResult success="true"/>
</TestCase></Catch>"""


def test_samples_too_short_to_time_bring_back_the_usual_warm_up(scratch):
    row = ToolRow(name="p/a/b", selector="a/b", length_control="iterations")
    write("report.xml", REPORT.format(4000))
    results = CATCH2.read([row], output_of(""), scratch)
    assert figures(results, "p/a/b")["wall"] == pytest.approx(5.5e-9)
    assert results.iteration == pytest.approx(22e-6)
    write("report.xml", REPORT.format(1))
    with pytest.raises(ShortcutFailed):
        CATCH2.read([row], output_of(""), scratch)
    warmed = CATCH2.plainer(row)
    assert CATCH2.read([warmed], output_of(""), scratch).benchmarks
    assert "100" in CATCH2.command([warmed], Work(1, 1), scratch).argv
    assert CATCH2.plainer(warmed) is None


def test_the_programs_that_any_build_makes_are_found(repository, as_json):
    write("awkward.cpp", 'TEST_CASE("sort") { BENCHMARK("a; b")\n  { return 1; };\n}')
    write("unbuilt.cpp", 'BENCHMARK("x") { return 1; };')
    write("google.cpp", "#include <benchmark/benchmark.h>\nBENCHMARK(a)->Apply([](auto* b) {});")
    write(".gitignore", "out")
    commit()
    build = f"mkdir out && cp {compiled(3)} out/tests && cp /bin/false out/other"
    flags = ["--build", build, "--filter", "sizes|cpp|gbench", "--no-explain", "--no-slice"]
    outcome = as_json("check", "HEAD", *flags, "--blocks", 2, "--layouts", 1)
    assert "gbench (1 file) and catch2 (2 files)" in outcome.err
    assert {row["benchmark"] for row in outcome.json["comparisons"]} == {
        "catch2/tests/sizes/s/each",
        "catch2/tests/sizes/s/each (2)",
    }
    skipped = [each["text"] for each in outcome.json["caveats"] if each["code"] == "skipped"]
    assert [text.split()[0] for text in skipped] == [
        "gbench/*",
        "catch2/tests/[.]",
        "catch2/unbuilt.cpp",
    ]


def test_a_program_whose_library_holds_the_benchmarks_is_found(scratch):
    for name, text in {
        "libcases.so.1": "17BenchmarkFunction",
        "main": "libcases.so",
        "x": "",
    }.items():
        write(f"out/{name}", Path("/bin/true").read_bytes() + text.encode(), executable=True)
    with pytest.raises(AbstatError, match=r"^main: main: Catch2 wrote no whole report[^\n]*$"):
        CATCH2.list_rows("out", LocalRevision(scratch))
