import re
import shutil

import pytest
from local_revision import LocalRevision, figures, output_of

from abstat.errors import AbstatError
from abstat.model.specs import ToolRow
from abstat.tools.go.flags import parse_flags
from abstat.tools.harness import Work
from abstat.tools.known import TOOLS

GO = TOOLS["go"]
TEXT = "-tags extra ./... -short -args -size 7"
ROW = ToolRow(name="Parse", program="/p", directory="/", selector="BenchmarkParse")

# Each benchmark reports its own number as its time, which shows that the right one ran.
AWKWARD = """package m

import ("flag"; "fmt"; "testing")

var size = flag.Int("size", 0, "")
var kept []byte

func costs(ns float64) func(*testing.B) {
	return func(b *testing.B) { b.ReportMetric(ns, "ns/op") }
}

func Benchmark(b *testing.B) { costs(1)(b) }
func BenchmarkParse(b *testing.B) { costs(2)(b) }
func BenchmarkParseAll(b *testing.B) {
	b.Run("n", costs(3))
	b.Run("n-2", costs(4))
	b.Run("n", costs(5))
	b.Run("n/deeper", costs(6))
	b.Run("a b(c|[d]*\\\\$", costs(7))
	b.Run("", costs(8))
	b.Run("é//", costs(9))
}
func BenchmarkPrints(b *testing.B) { fmt.Print("Benchmarking 12"); costs(10)(b) }
func BenchmarkAllocates(b *testing.B) {
	for i := 0; i < b.N; i++ { kept = make([]byte, 64) }
	b.ReportMetric(float64(*size), "size")
	b.ReportMetric(float64(b.N), "n")
}
func BenchmarkLong(b *testing.B) { if testing.Short() { b.Skip("too long") } }
func BenchmarkUntimed(b *testing.B) { costs(0)(b) }
func TestFails(t *testing.T) { t.Fatal("tests must not run") }
"""
TAGGED = """//go:build extra
package util

import ("flag"; "os"; "testing")

var _ = flag.Int("size", 0, "")

func BenchmarkParse(b *testing.B) {
	data, err := os.ReadFile("cost")
	if err != nil { b.Fatal(err) }
	b.ReportMetric(float64(len(data)), "ns/op")
}
"""
NANOSECONDS = {
    "Benchmark": 1,
    "Parse": 2,
    "ParseAll/n": 3,
    "ParseAll/n-2": 4,
    "ParseAll/n#01": 5,
    "ParseAll/n/deeper": 6,
    "ParseAll/a_b(c|[d]*\\$": 7,
    "ParseAll/#00": 8,
    "ParseAll/é//": 9,
    "Prints": 10,
    "a/util:Parse": 11,
    "b/util:Parse": 12,
}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    files = {
        "go.mod": "module example.com/m\ngo 1.20\n",
        "m_test.go": AWKWARD,
        "a/util/util_test.go": TAGGED,
        "a/util/cost": "x" * 11,
        "b/util/util_test.go": TAGGED,
        "b/util/cost": "x" * 12,
        "untested/code.go": "package untested\n",
        "unmeasured/code_test.go": "package unmeasured\nvar wouldNotLink int = ``\n",
    }
    revision = LocalRevision(tmp_path_factory.mktemp("go") / "a b=c", files)
    revision.build(GO, TEXT)
    return revision


@pytest.fixture(scope="module")
def listing(module):
    return GO.list_rows(TEXT, module)


def listed_with(module, text):
    """The listing of the same programs under another text, which saves building them again."""
    built = re.search(r"\.abstat-go-\w+", GO.build_command(TEXT))[0]
    wanted = re.search(r"\.abstat-go-\w+", GO.build_command(text))[0]
    (module.folder / wanted).symlink_to(built)
    return GO.list_rows(text, module)


def test_every_sub_benchmark_of_every_package_is_a_row(listing):
    assert sorted(row.name for row in listing.rows) == sorted([*NANOSECONDS, "Allocates"])
    assert listing.skipped == {"Long": "too long"}
    assert listing.unmeasured == {"Untimed": "it reports no ns/op"}


@pytest.mark.parametrize("cores", ["1", "2"])
def test_each_row_runs_alone_in_its_own_folder(module, listing, monkeypatch, cores):
    monkeypatch.setenv("GOMAXPROCS", cores)
    rows = {row.name: row for row in listing.rows}
    for name, nanoseconds in NANOSECONDS.items():
        printed, results = module.measure(GO, rows[name], Work(0.01, iterations=3))
        assert printed.count(" ns/op") == 1
        assert figures(results, name)["wall"] == pytest.approx(nanoseconds * 1e-9)


def test_a_run_makes_the_iterations_asked_for_and_counts_allocations(module, listing):
    (row,) = [row for row in listing.rows if row.name == "Allocates"]
    found = figures(module.measure(GO, row, Work(0.04, iterations=1000))[1], "Allocates")
    assert next(iter(found)) == "wall"
    assert found["n"] == 1000
    assert found["size"] == 7
    assert found["allocs/op"] == 1
    assert found["B/op"] >= 64
    assert figures(module.measure(GO, row, Work(0.001))[1], "Allocates")["wall"] > 0


def test_bench_narrows_the_listing_and_each_count_of_cpus_is_a_row(module):
    rows = listed_with(module, "-tags extra ./... -bench 'All/n-2' -cpu 1,2").rows
    assert [row.name for row in rows] == ["ParseAll/n-2/cpu=1", "ParseAll/n-2/cpu=2"]
    printed, results = module.measure(GO, rows[1], Work(0.01, iterations=1))
    assert "BenchmarkParseAll/n-2-2" in printed
    assert figures(results, rows[1].name)["wall"] == pytest.approx(4e-9)


def test_a_suite_with_no_benchmark_is_an_error(module):
    with pytest.raises(AbstatError, match="finds no benchmark"):
        listed_with(module, "-tags extra ./... -bench Nothing")


def test_a_build_that_fails_stops(module):
    with pytest.raises(AbstatError, match="missing"):
        module.build(GO, "./missing")


def test_missing_go_and_a_missing_build_are_named(tmp_path):
    revision = LocalRevision(tmp_path)
    with pytest.raises(AbstatError, match="go is not on the PATH"):
        revision.build(GO, "./...", env={"PATH": str(tmp_path)})
    with pytest.raises(AbstatError, match="have not been built"):
        GO.list_rows("./...", revision)


def test_flags_go_to_the_build_or_the_run():
    flags = parse_flags("-C sub -ldflags '-s -w' --race ./a -test.skip=X -v -vet all -args -n 1")
    assert flags.chdir == ["-C", "sub"]
    assert flags.build == ["-ldflags=-s -w", "-race"]
    assert flags.vet == "all"
    assert flags.packages == ["./a"]
    assert flags.run == ["-test.skip=X", "-test.v"]
    assert flags.own == ["-n", "1"]


@pytest.mark.parametrize(
    ("text", "is_one"), [("", True), ("./a", True), ("./a ./b", False), ("./a/...", False)]
)
def test_only_the_text_decides_whether_names_hold_their_package(text, is_one):
    assert parse_flags(text).names_one_package == is_one


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-benchtime 1s", "remove -benchtime"),
        ("-test.count=5", "remove -count"),
        ("-cpuprofile p", "remove -cpuprofile"),
        ("-json", "remove -json"),
        ("-size 3", "put it after -args"),
        ("-args -test.benchtime=1s", "put it before -args"),
        ("-tags", "needs a value"),
        ("-cpu 0", "positive whole numbers"),
        ("a_test.go", "name the package"),
        ("'./a", "no closing quotation"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(text, message):
    with pytest.raises(AbstatError, match=message):
        GO.build_command(text)


def test_figures_are_read_past_what_a_benchmark_printed(tmp_path):
    printed = (
        "Unit hits better=higher\nBenchmarkParse-8   \tloading\n"
        "    5000\t      2417 ns/op\t  41.37 MB/s\t 3.000 hits\t 16 B/op\t 1 allocs/op\nPASS\n"
    )
    results = GO.read([ROW], output_of(printed), tmp_path)
    expected = {"wall": 2417e-9, "MB/s": 41.37e6, "hits": 3, "B/op": 16, "allocs/op": 1}
    assert figures(results, "Parse") == pytest.approx(expected)
    assert results.benchmarks["Parse"].metrics["hits"].higher_is_better


@pytest.mark.parametrize("printed", ["PASS\n", "BenchmarkParse \t       0\t NaN ns/op\nPASS\n"])
def test_a_row_that_skips_itself_is_absent_with_a_note(tmp_path, printed):
    results = GO.read([ROW], output_of(printed), tmp_path)
    assert not results.benchmarks
    assert [note.code for note in results.notes] == ["skipped"]


@pytest.mark.parametrize(
    "printed", ["BenchmarkParse \t--- FAIL: BenchmarkParse\nFAIL\n", "BenchmarkParse \t", ""]
)
def test_a_row_that_fails_or_ends_early_is_an_error(tmp_path, printed):
    with pytest.raises(AbstatError, match=r"^Parse (failed|ended)"):
        GO.read([ROW], output_of(printed), tmp_path)
