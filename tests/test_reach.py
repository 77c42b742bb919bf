"""A row is measured if it can meet a change, and only screened if it cannot."""

import shutil
import sys
from pathlib import Path

import pytest
from go_projects import benchmarks, module, needs_go
from support import commit, write
from test_environments import package  # noqa: F401

from abstat.machine.watching import watched
from abstat.measure.kernels import workers
from abstat.measure.scheduler import Scheduler
from abstat.model.pacing import Pacing
from abstat.project import listing
from abstat.project.sameness import selection

pytestmark = pytest.mark.usefixtures("repository")
QUICK = ("--max-time", "0.01s", "--layouts", 1, "--no-explain", "--no-slice")


class Proven(BaseException):
    """Carries the proof out of a check, before anything is timed."""


@pytest.fixture
def prove(abstat, monkeypatch):
    def stop(rows, proof, session):
        raise Proven(proof)

    def call():
        monkeypatch.setattr(selection, "screen", stop)
        with pytest.raises(Proven) as raised:
            print(abstat("check", "HEAD", *QUICK, pacing=Pacing(traced_time=9)))
        return raised.value.args[0]

    return call


def edit(file, old, new):
    with open(file) as source:
        text = source.read()
    assert old in text
    write(file, text.replace(old, new))


def assert_touches(proof, rows, touched):
    """The rows that are `touched` meet a change, and all the others are only screened."""
    short = {name.rpartition("/")[2].removeprefix("test_"): name for name in proof.doubts}
    assert short.keys() == set(touched.split()), proof
    assert set(short.values()) == proof.touched_by.keys(), proof
    assert len(proof.untouched | proof.identical) == rows - len(short)


C_SOURCE = """#include <stdlib.h>
#include <string.h>
#define STEP 3
struct pair { char a; int b; } pairs[9];
const int table[] = {1, 2, 3, 4};
int limit = 7;
static inline int twice(int n) { return 2 * n + 11; }
int by_macro(int n) { return n * STEP; }
int by_table(int n) { return table[n & 3]; }
int by_limit(int n) { return n < limit; }
int by_struct(int n) { return pairs[n].b; }
int by_inlining(int n) { return twice(n); }
int by_text(int n) { return strlen(getenv("NONE") ?: "text"); }
__attribute__((section("costs"), used)) static int cost = 13;
extern int __start_costs[] __attribute__((visibility("hidden")));
int by_section(int n) { return __start_costs[0]; }
"""
C_ROWS = ("macro", "table", "limit", "struct", "inlining", "text", "section")


@pytest.fixture(params=["lib.c", "-L. -llib -Wl,-rpath,$PWD"], ids=["program", "library"])
def c_project(request):
    write("lib.c", C_SOURCE)
    declared = "".join(f"int by_{row}(int);" for row in C_ROWS)
    calls = "".join(f"if (atoi(v[1]) == {n}) by_{row}(c);" for n, row in enumerate(C_ROWS))
    write("main.c", f"#include <stdlib.h>\n{declared} int main(int c, char **v) {{ {calls} }}")
    build = (
        f"cc -O2 -g -fPIC -shared lib.c -o liblib.so && cc -O2 -g main.c {request.param} -o prog"
    )
    rows = [f"[benchmarks.{row}]\nrun = './prog {n}'" for n, row in enumerate(C_ROWS)]
    write("abstat.toml", "\n".join([f"build = '{build}'", *rows]))
    commit()


@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("#define", "\n// Words.\nint unused(int n) { return n * 99; }\n#define", ""),
        ("STEP 3", "STEP 77", "macro"),
        ("+ 11", "+ 12", "inlining"),
        ('"text"', '"other"', "text"),
    ],
)
def test_compiled_code_is_compared_by_function(prove, c_project, old, new, touched):
    edit("lib.c", old, new)
    assert_touches(prove(), len(C_ROWS), touched)


@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("= 13", "= 14", "section"),
        ("3, 4}", "3, 5}", "table"),
        ("= 7", "= 8", "limit"),
        ("char a", "long a", "struct"),
    ],
)
def test_changed_data_touches_its_users(prove, c_project, old, new, touched):
    edit("lib.c", old, new)
    proof = prove()
    if proof.touched_by:
        assert_touches(proof, len(C_ROWS), touched)
    else:
        assert all("any program may read" in proof.doubts[row] for row in C_ROWS)


def test_a_constructor_touches_every_row(prove, c_project):
    edit("lib.c", "int limit", "__attribute__((constructor)) void f(void) { rand(); }\nint limit")
    assert_touches(prove(), len(C_ROWS), " ".join(C_ROWS))


@pytest.mark.parametrize(("flags", "why"), [("-flto", "link-time optimisation"), ("-s", "symbols")])
def test_a_program_that_hides_its_functions_is_measured(prove, flags, why):
    write("main.c", "int main(void) { return 0; }")
    write("abstat.toml", f"build = 'cc -O2 {flags} main.c -o prog'\n[benchmarks.b]\nrun = './prog'")
    commit()
    write("main.c", "int main(int count, char **words) { return count > 5; }")
    assert why in prove().doubts["b"]


GO_SOURCE = """package m

import (_ "embed"; "io"; "regexp")

const step = 3
var table = [4]int{1, 2, 3, 4}
//go:embed words.txt
var words string
var pattern = regexp.MustCompile("a+")
var calls, Sink int
var _ = pattern
type Source struct{}
func (Source) Read([]byte) (int, error) { return 0, io.EOF }
func (Source) WriteTo(io.Writer) (int64, error) { return 0, nil }
//go:noinline
func ByConstant(n int) int { return n * step }
//go:noinline
func ByTable(n int) int { return table[n&3] }
//go:noinline
func ByEmbedding(n int) int { return int(words[n&1]) }
func ByInlining(n int) int { return n + 11 }
//go:noinline
func ByMethod(n int) int { io.Copy(io.Discard, Source{}); return n }
//go:noinline
func ByMarker(n int) int { if _, ok := anything.(interface{ fast() }); ok { return 0 }; return n }
type Marked struct{}
func (Marked) fast() {}
var anything any = Marked{}
//go:noinline
func flush() { Sink += 13 }
//go:noinline
func ByRarity(n int) int { if calls++; calls%1000 == 0 { flush() }; return n }
"""
GO_ROWS = ("Constant", "Table", "Embedding", "Inlining", "Method", "Marker", "Rarity")


@pytest.fixture
def go_project():
    module()
    write("m.go", GO_SOURCE)
    write("words.txt", "ab")
    benchmarks(**{row: f"for i := range b.N {{ Sink += By{row}(i) }}" for row in GO_ROWS})
    commit()


@needs_go
@pytest.mark.parametrize(
    ("file", "old", "new", "touched"),
    [
        (
            "m.go",
            "type Source struct{}",
            "\ntype Source struct{}\nfunc (Source) More() { Sink++ }",
            "",
        ),
        ("m.go", "step = 3", "step = 77", "Constant"),
        ("m.go", "3, 4}", "3, 5}", "Table"),
        ("words.txt", "ab", "cd", "Embedding"),
        ("m.go", "+ 11", "+ 12", "Inlining"),
        ("m.go", "WriteTo", "writeTo", "Method"),
        ("m.go", "func (Marked) fast() {}", "", "Marker"),
        ("m.go", "+= 13", "+= 14", "Rarity"),
        ("m.go", "a+", "a*", " ".join(GO_ROWS)),
    ],
)
def test_go_is_compared_by_function(prove, go_project, file, old, new, touched):
    edit(file, old, new)
    assert_touches(prove(), len(GO_ROWS), touched)


@needs_go
def test_other_dependencies_touch_every_row(prove, go_project):
    write("go.sum", "\n")
    edit("m.go", "step = 3", "step = 77")
    assert len(prove().doubts) == len(GO_ROWS)


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_rust_is_compared_by_function(prove):
    write("Cargo.toml", "[package]\nname = 'm'\nversion = '0.1.0'\nedition = '2021'")
    source = """
#[inline(never)] fn first(all: &[String]) -> usize { all[1].len() * 3 }
#[inline(never)] fn second(all: &[String]) -> usize { all[0].len() * 5 }
fn main() {
    let all: Vec<String> = std::env::args().collect();
    println!("{}", if all.len() > 1 { first(&all) } else { second(&all) });
}
"""
    write("src/main.rs", source)
    write(".gitignore", "target\nCargo.lock")
    rows = "[benchmarks.a]\nrun = 'target/release/m 1'\n[benchmarks.b]\nrun = 'target/release/m'"
    write("abstat.toml", f"build = 'cargo build --offline --release'\n{rows}")
    commit()
    unused = '#[used] static F: fn(&[u8]) -> String = |v| format!("{:?} and {}", v, v[9]);'
    write("src/main.rs", "// Words.\n" + source.replace("* 3", "* 77") + unused)
    assert_touches(prove(), 2, "a")


PYTHON_SOURCE = """import re
from dataclasses import dataclass
from math import floor as rounded
LIMIT = 7
PATTERN = re.compile("a+")
def make_table(): return [1, 2]
TABLE = make_table()
def logged(function): return function
class Base:
    size = 1
class Other:
    size = 2
class Child(Base):
    shape: int = 0
@dataclass
class Fields:
    field: int = 0
class Bag:
    def __iter__(self): return iter(range(9))
    def __contains__(self, item): return True
def by_constant(): return LIMIT
def by_pattern(): return PATTERN.match("a")
def by_table(): return len(TABLE)
def by_default(n: int = 3): return n
@logged
def by_decorator(): return 1
def by_base(): return Child()
def by_field(): return Fields()
def by_import(): return rounded(1.5)
def by_method(): return 5 in Bag()
def load(): return 17
class Limits:
    most_a = 21
def by_name(kind="a"): return getattr(Limits, "most_" + kind)
HANDLERS = []
def handler(function): HANDLERS.append(function); return function
@handler
def one(): pass
@handler
def two(): pass
def by_order(): return HANDLERS[0]
def by_subclass(): return Bag.__subclasses__()
def flush(): return 29
def by_rarity(calls=[]):
    calls.append(0)
    if len(calls) % 1000 == 0: flush()
OPTIONS = {}
alias = OPTIONS
alias.update(n=23)
"""
PYTHON_ROWS = (
    "constant",
    "pattern",
    "table",
    "default",
    "decorator",
    "base",
    "field",
    "import",
    "method",
    "name",
    "order",
    "subclass",
    "rarity",
)
SHARING = """
@pytest.fixture(scope="session")
def loaded(): return lib.load()
def test_first(benchmark, loaded): benchmark(int)
def test_second(benchmark, loaded): benchmark(int)
"""


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("n: int = 3): return n", "n: float = 3):\n 'Words.'\n return n\ndef more(): pass", ""),
        ("= 7", "= 8", "constant"),
        ("a+", "a*", "pattern"),
        ("[1, 2]", "[1, 2, 3]", "table"),
        ("= 3", "= 4", "default"),
        ("): return function", "): return lambda: function()", "decorator"),
        ("Child(Base)", "Child(Other)", "base subclass"),
        ("shape: int", "shape: float", ""),
        ("field: int", "field: float", "field subclass"),
        ("floor as", "ceil as", "import"),
        ("__contains__", "contains", "method"),
        ("17", "18", "first second"),
        ("21", "22", "name"),
        ("29", "30", "rarity"),
        ("OPTIONS = {}", "class New(Bag): pass\nOPTIONS = {}", "subclass"),
        ("one(): pass\n@handler\ndef two", "two(): pass\n@handler\ndef one", "order"),
        ("LIMIT = 7", "LIMIT = 7\n_ = re.purge()", " ".join([*PYTHON_ROWS, "first", "second"])),
        ("LIMIT = 7", "LIMIT = 7\n_NEW = re.compile('b')\ndef new(): return _NEW", ""),
        ("LIMIT = 7", "LIMIT = 7\nfor_tests = re.compile('b')", ""),
        ("23", "24", " ".join([*PYTHON_ROWS, "first", "second"])),
    ],
)
def test_python_is_compared_by_function_and_name(prove, old, new, touched):
    write("lib/__init__.py", PYTHON_SOURCE)
    write("test_lib.py", "from lib import for_tests")
    tests = [f"def test_{row}(benchmark): benchmark(lib.by_{row})" for row in PYTHON_ROWS]
    write("bench/test_a.py", "\n".join(["import lib, pytest", *tests, SHARING]))
    write("abstat.toml", "[benchmarks.b]\npytest = 'bench'")
    commit()
    edit("lib/__init__.py", old, new)
    assert_touches(prove(), len(PYTHON_ROWS) + 2, touched)


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize(
    ("added", "body", "is_measured"),
    [
        ("[tool.ruff]\nline-length = 9", "pass", False),
        ("[tool.pytest.ini_options]\nxfail_strict = true", "pass", True),
        ("[tool.ruff]\nline-length = 9", "open('pyproject.toml').close()", True),
        ("[tool.ruff]", "import os; os.system('python -c pass')", False),
        ("[tool.ruff]", "import os; os.system('python -m ast pyproject.toml')", True),
    ],
)
def test_settings_count_if_they_are_pytests_or_the_project_reads_them(
    prove, added, body, is_measured
):
    write("bench/test_a.py", f"def test_a(benchmark):\n    {body}\n    benchmark(int)")
    write("abstat.toml", "[benchmarks.b]\npytest = 'bench'")
    commit()
    write("pyproject.toml", f"{Path('pyproject.toml').read_text()}\n{added}\n")
    assert bool(prove().doubts) == is_measured


@pytest.mark.usefixtures("package")
def test_each_row_adds_to_the_time_that_a_trace_may_take(prove, monkeypatch):
    patiences = []

    def noted(job, log, patience):
        patiences.append(patience)
        return watched(job, log, patience)

    monkeypatch.setattr(workers, "watched", noted)
    tests = [f"def test_{n}(benchmark): benchmark(int)" for n in range(5)]
    write("bench/test_a.py", "\n".join(tests))
    write("abstat.toml", "[benchmarks.b]\npytest = 'bench'")
    commit()
    assert not prove().doubts
    assert set(patiences) == {5 * Pacing().survey_trace}


@pytest.fixture
def script():
    write("app.py", "import sys\ndef a(): return 100\ndef b(): return 100\n")
    rows = []
    for name in "ab":
        run = f"{sys.executable} -Bc 'import app; print(app.{name}())'"
        rows.append(f"[benchmarks.{name}]\nrun = \"{run}\"\nextract.cost = '(\\d+)'")
    write("abstat.toml", "\n".join(rows))
    commit()


def test_a_command_pays_for_its_imports(prove, script):
    edit("app.py", "import sys", "import sys, logging")
    assert_touches(prove(), 2, "a b")


def test_the_report_says_what_was_run_and_what_was_not(as_json, abstat, script):
    edit("app.py", "a(): return 100", "a(): return 200\ndef c(): pass")
    outcome = as_json("check", "HEAD", *QUICK, "--export", "../r.json")
    first, second = outcome.json["benchmarks"]
    assert outcome.code == 1 and first["touched_by"] == ["app.a"] and second["untouched"]
    assert outcome.json["reach"] == {"changed": 2, "not_run": ["app.c"]}
    for format in ("text", "markdown"):
        text = abstat("report", "../r.json", "--format", format).text
        assert "Changed code in a: app.a" in text and "untouched" in text
        assert "1 of the 2 changed functions is run by no benchmark: app.c" in text
    filtered = abstat("check", "HEAD", *QUICK, "--filter", "b").text
    assert "by no benchmark" not in filtered and "wherever changed code was seen" in filtered
    everything = as_json("check", "HEAD", *QUICK, "--measure-identical").json["benchmarks"]
    assert not any(row.get("untouched") for row in everything)


def test_a_list_marks_the_touched_rows(abstat, as_json, script):
    edit("app.py", "a(): return 100", "a(): return 200")
    rows = as_json("check", "HEAD", "--list").json["rows"]
    assert [(row["reach"], row["why"]) for row in rows] == [
        ("touched", "by app.a"),
        ("untouched", None),
    ]


@needs_go
def test_a_change_in_allocations_gets_a_line(abstat):
    module()
    write("m.go", "package m\nvar Sink *[16]byte\nfunc F() { Sink = nil }")
    body = 'b.ReportAllocs(); for range b.N { F() }; b.ReportMetric(9, "ns/op")'
    benchmarks(A=body, B=body)
    commit()
    edit("m.go", "nil", "new([16]byte)")
    text = " ".join(abstat("check", "HEAD", *QUICK).text.split())
    assert "Allocations changed in go/A (0 to 1 allocs/op)" in text


@pytest.mark.parametrize(
    ("line", "doubt"),
    [
        ("import threading; threading.Thread(target=int).start()", None),
        ("import sys; sys.settrace(None)", "it has a tracer of its own"),
        ("import pathlib; pathlib.Path(app.__file__).read_text()", "app.py differs"),
    ],
)
def test_a_script_is_followed_unless_it_hides_or_reads_code(prove, line, doubt):
    write("app.py", "def unused(): return 1")
    write("main.py", f"import app\n{line}")
    write("abstat.toml", f"[benchmarks.b]\nrun = '{sys.executable} -B main.py'")
    commit()
    edit("app.py", "1", "2")
    proof = prove()
    assert proof.doubts.get("b") == doubt and bool(proof.untouched) == (doubt is None)


@needs_go
@pytest.mark.parametrize(
    ("pattern", "rows"),
    [("Bytes/small", "small small-er"), ("^go/Bytes/small-/?er", "small-er"), ("Bytes/a/b", "a/b")],
)
def test_a_filter_runs_only_the_sub_benchmarks_that_can_match(as_json, tmp_path, pattern, rows):
    module()
    quick = "func(b *testing.B) { for range b.N {} }"
    huge = f'func(b *testing.B) {{ os.WriteFile("{tmp_path}/ran", nil, 0o600) }}'
    bodies = {
        "huge": huge,
        "sm": huge,
        "small": quick,
        "small-er": quick,
        "a/b": quick,
        "a/c": huge,
    }
    benchmarks(
        imports='"os";',
        Bytes="; ".join(f'b.Run("{name}", {body})' for name, body in bodies.items()),
    )
    commit()
    write("m.go", "package m\nfunc Unused() {}")
    outcome = as_json("check", "HEAD", "--list", "--filter", pattern)
    assert [row["benchmark"] for row in outcome.json["rows"]] == [
        f"go/Bytes/{row}" for row in rows.split()
    ]
    assert not (tmp_path / "ran").exists()


def test_an_interrupted_list_traces_nothing(abstat, script, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Scheduler, "_measure_until_settled", interrupt)
    monkeypatch.setattr(listing, "prove", lambda *arguments: pytest.fail("it went on"))
    edit("app.py", "a(): return 100", "a(): return 200")
    assert abstat("check", "HEAD", "--list").code == 130


def test_a_function_that_may_have_been_inlined_is_not_plainly_called_unused(prove, c_project):
    edit("lib.c", "static inline int twice", "static int twice")
    edit("lib.c", "int by_text", "int (*kept)(int) = twice;\nint by_text")
    commit()
    edit("lib.c", "+ 11", "+ 12")
    reach = prove().reach
    assert reach.not_run == ("twice",) and reach.may_be_inlined
