"""The same bytes pass by proof, and any doubt means measuring."""

import os
import shutil
import sys

import pytest
from support import HURRIED, commit, write
from test_environments import lock, package  # noqa: F401

pytestmark = pytest.mark.usefixtures("repository")

BUILD = "cc -g -shared -fPIC -o libn.so n.c && cc -g main.c -L. -ln -Wl,-rpath,$PWD -o prog"
MAIN = """#include <stdio.h>
int n(void);
int main(void) { return puts(__FILE__) < 0 || fgetc(fopen("data", "r")) < n(); }
"""


def suite(benchmark, build=None):
    top = f"build = '''{build}'''\n" if build else ""
    write("abstat.toml", f"{top}[benchmarks.b]\n{benchmark}\n")
    write("README.md", "Words.\n")
    commit()
    write("README.md", "Other words, and more of them.\n")


@pytest.fixture
def check(as_json):
    def call(*flags):
        lenient = "--max-time", "0.01s", "--layouts", 1, "--no-explain"
        return as_json("check", "HEAD", *lenient, *flags, pacing=HURRIED)

    return call


@pytest.fixture
def is_proven(check):
    def call(*flags):
        return all(row.get("identical") for row in check(*flags).json["benchmarks"])

    return call


@pytest.fixture
def program():
    write("main.c", MAIN)
    write("n.c", "int n(void) { return 1; }\n")
    write("data", "a")
    suite('run = "./prog"', BUILD)


def test_a_docs_only_commit_passes_with_a_few_real_rounds(check, abstat, program):
    outcome = check("--max-slowdown", "900%", "--export", "../r.json")
    wall = outcome.comparison()
    assert outcome.code == 0 and wall["identical"] and 2 <= wall["n"] <= 16
    assert wall["baseline_mean"] > 0 and wall["difference_margin"] > 0
    assert wall["verdict"] == "inconclusive" and outcome.json["blind_spot"] is None
    again = abstat("report", "../r.json")
    assert again.code == 0 and "pass: b (time): identical" in again.text
    assert abstat("report", "../r.json", "--min-speedup", "1%").code == 1


@pytest.mark.parametrize("flags", [["--measure-identical"], ["--blocks", 2], ["--precision", "9%"]])
def test_those_who_want_figures_get_them(is_proven, program, flags):
    assert not is_proven(*flags)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("data", "b"),
        ("n.c", "int n(void) { return 2; }\n"),
        ("main.c", MAIN.replace("< 0", "< -1")),
        ("abstat.toml", f"build = '{BUILD}'\n[benchmarks.b]\nrun = './prog'\nenv.N = '2'\n"),
    ],
    ids=["data", "library", "program", "variable"],
)
def test_a_change_to_what_a_program_uses_is_measured(is_proven, program, file, text):
    write(file, text)
    assert not is_proven()


def relink():
    os.remove("link")
    os.symlink("two", "link")


@pytest.mark.parametrize(
    ("script", "change"),
    [
        (". ./one/inner.sh", lambda: write("one/inner.sh", "true; true")),
        (". ./vars.env", lambda: write("vars.env", "N=2")),
        ("test -e slow || true", lambda: write("slow", "")),
        ("test -s one/empty || true", lambda: write("one/empty", "a")),
        ("test -x vars.env || true", lambda: os.chmod("vars.env", 0o755)),
        ("echo one/*", lambda: write("one/more", "")),
        ("cat link/inner.sh", relink),
        ("cat input$((ABSTAT_RUN / 3))", lambda: write("input1", "longer")),
        ("cat $(ls two/*.in | head -1)", lambda: write("two/b.in", "longer")),
        ("cat two/a.in", lambda: write("two/inner.sh", "for a later iteration")),
        ("./by-own-shell", lambda: shutil.copy("/bin/true", "shell")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_all_that_is_read_listed_or_looked_up_counts(is_proven, script, change):
    for name in ("one/inner.sh", "two/inner.sh", "two/a.in", "two/b.in"):
        write(name, "true")
    for number in range(9):
        write(f"input{number}", "")
    write("one/empty", "")
    write("vars.env", "N=1")
    os.symlink("one", "link")
    shutil.copy("/bin/echo", "shell")
    write("by-own-shell", "#!./shell\n", executable=True)
    write("bench.sh", script)
    suite('run = "sh bench.sh"')
    assert is_proven()
    change()
    assert not is_proven()


@pytest.mark.parametrize(
    ("script", "keys"),
    [
        ("true", "setup = 'true'"),
        ("true", "prepare = 'true'"),
        ("true", "external = true"),
        (f"{sys.executable} -c 'import socket; socket.socket()'", ""),
        ("cat state; echo same > state", ""),
        ("sleep 9 &", ""),
    ],
    ids=["setup", "prepare", "external", "socket", "overwrites", "orphan"],
)
def test_any_doubt_means_measuring(is_proven, script, keys):
    write("state", "first")
    write("bench.sh", script)
    suite(f'run = "sh bench.sh"\n{keys}')
    assert not is_proven()


def test_a_run_that_cannot_be_traced_is_measured(is_proven, program, monkeypatch):
    monkeypatch.setattr("abstat.machine.watching.footprint_in", lambda log: None)
    assert not is_proven()


def test_a_file_that_a_run_makes_is_no_difference(is_proven):
    write("bench.sh", "date +%N > log; cat log")
    suite('run = "sh bench.sh"')
    assert is_proven()


def test_a_program_that_a_build_left_outside_is_still_refused(check, scratch):
    write("bench.sh", f"{scratch}/shared")
    suite('run = "sh bench.sh"', f"cp /bin/true {scratch}/shared")
    assert check().refused("same code")


def test_only_the_benchmark_that_changed_is_measured(check):
    for name in "bc":
        write(f"{name}/run.sh", "true")
    suite('run = "sh b/run.sh"\n[benchmarks.c]\nrun = "sh c/run.sh"')
    write("c/run.sh", "true; true")
    record = check().json
    assert [row.get("identical") for row in record["benchmarks"]] == [True, None]
    assert record["not_identical"] == {"c": "c/run.sh differs"}


@pytest.mark.parametrize(("script", "expected"), [("./prog", True), ("cat prog", False)])
def test_debugging_information_counts_where_a_program_is_read_as_data(is_proven, script, expected):
    write("main.c", "int main(void) { return 0; }")
    write("bench.sh", script)
    write("flags", "-g")
    suite('run = "sh bench.sh"', "cc @flags main.c -o prog")
    write("flags", "-g3")
    assert is_proven() == expected


def test_a_kernel_in_c_is_known_by_what_it_compiles_to(is_proven):
    write("n.h", "#define N 999\n")
    write("k.c", '#include "n.h"\nint f(void) { for (volatile int i = 0; i < N; i++); return 0; }')
    suite('kernel = "k.c:f"')
    assert is_proven()
    write("n.h", "#define N 9999\n")
    assert not is_proven()


@pytest.mark.usefixtures("package")
def test_a_python_suite_is_proven_until_a_package_or_its_lock_changes(is_proven):
    test = "import lib\ndef test_f(benchmark): benchmark(sum, range(999))\n"
    write("bench/test_a.py", test)
    suite('pytest = "bench"')
    assert is_proven()
    write("bench/test_a.py", test.replace("999", "998"))
    assert is_proven() and not is_proven("--benchmarks-from", "own")
    write("bench/test_a.py", test)
    lock(4)  # of a package that is installed, and never imported
    assert not is_proven()


def test_a_module_that_is_imported_only_now_and_then_counts(is_proven):
    write("lib/__init__.py", "def f(): return sum(range(999))")
    write("lib/rare/slow.py", "")
    suite('kernel = "lib:f"')
    assert is_proven()
    write("lib/rare/slow.py", "N = 2")
    assert not is_proven()


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_each_of_gos_packages_is_proven_by_itself(check):
    write("go.mod", "module m\n")
    for name in "pq":
        write(f"{name}/data/in", "a")
        body = 'for i := 0; i < b.N; i++ { os.ReadFile("data/in") }'
        imports = 'import ("os"; "testing")'
        write(
            f"{name}/a_test.go",
            f"package {name}\n{imports}\nfunc BenchmarkF(b *testing.B) {{ {body} }}\n",
        )
    suite('go = "./..."')
    write("q/data/in", "b")
    assert [row.get("identical") for row in check().json["benchmarks"]] == [True, None]
