"""What is relinked is the program that the build made, as dense and in the same groups."""

import collections
import shutil
import subprocess
from pathlib import Path

import pytest
from simulated import SimulatedMachine
from support import commit, lines, write

from abstat.machine import elf
from abstat.project.layouts import placement, recorder

pytestmark = pytest.mark.usefixtures("repository")

PRINTS_COST = '#include <stdio.h>\nint cost(void);\nint main(void) { printf("%d\\n", cost()); }\n'
COST = "int cost(void) {{ return {}; }}\n"
PRINTS_PLACE = """#include <stdio.h>
int cost(void);
int main(int argc, char **argv) {
    fprintf(fopen(argv[1], "a"), "%lu\\n", (unsigned long)cost % 4096);
    printf("%d\\n", cost());
}
"""


def suite(build, run, more=""):
    benchmark = f"run = '''{run}'''\nextract.cost = '(\\d+)'\n{more}"
    write("abstat.toml", f"build = '''{build}'''\n[benchmarks.run]\n{benchmark}")


@pytest.fixture
def check(as_json):
    return lambda *flags, **more: as_json("check", "HEAD~1", "HEAD", "--blocks", 8, *flags, **more)


@pytest.mark.parametrize("is_fix_off", [False, True])
def test_another_program_with_the_same_code_is_not_swapped_in(check, monkeypatch, is_fix_off):
    write("main.c", PRINTS_COST)
    write("ref.c", COST.format(100))
    steps = ["cc -c main.c"]
    for name in ("fast", "ref"):
        steps.append(f"cc -shared -fPIC -o lib{name}.so {name}.c")
        steps.append(f"cc main.o -L. -l{name} -Wl,-rpath,'$ORIGIN' -o {name}")
    suite(" && ".join(steps), "./fast")
    for cost in (100, 200):
        write("fast.c", COST.format(cost))
        commit()
    if is_fix_off:
        monkeypatch.setattr(elf, "contents_digest", lambda path, *_: elf.code_digest(path))
    outcome = check()
    assert outcome.code == 1 and outcome.comparison("cost")["change"] == 1
    assert ("layouts-given-up" in outcome.caveats) == is_fix_off


def test_a_section_that_is_changed_after_the_link_is_measured_as_built(check):
    table = 'volatile char table[1] __attribute__((section(".table"))) = {1};'
    write("main.c", f"{PRINTS_COST}{table} int cost(void) {{ return table[0]; }}")
    suite("cc main.c -o prog && objcopy --update-section .table=table prog", "./prog")
    for byte in "AB":
        write("table", byte)
        commit()
    outcome = check()
    assert outcome.comparison("cost", baseline_mean=65, candidate_mean=66)
    assert "changes it" in outcome.json["benchmarks"][0]["fixed_layout"]


def span_of_hot_code(program):
    """Bytes from the first function that the program calls to the last."""
    functions = placement.functions_in([Path(program)])
    addresses = [function.address for function in functions if function.name.startswith("hot")]
    return max(addresses) - min(addresses)


def check_by_span(on, revisions, *flags):
    """Check a program whose time grows with the span of its hot code, as misses in a cache do."""
    write("main.c", "int main(void) { return 0; }")
    write("abstat.toml", "build = 'cc -O1 -o a *.c *.s'\n[benchmarks.run]\nrun = './a'\n")
    for files in revisions:
        for old in Path().glob("*.s"):
            old.unlink()
        for number, text in enumerate(files):
            write(f"part{number:03}.s", f'{text}.section .note.GNU-stack,"",@progbits\n')
        commit()
    spans = {}

    def cost(job):
        status = Path(job.program).stat()
        key = (job.program, status.st_ino)
        if key not in spans:
            spans[key] = span_of_hot_code(job.program)
        return 0.03 * (1 + 0.29 * min(1, spans[key] / 200_000))

    arguments = "check", "HEAD~1", "HEAD", "--blocks", 8, "--no-explain", "--format", "json"
    return on(SimulatedMachine(cost))(*arguments, *flags), spans


def function(name, size, section=".text"):
    body = f"{name}: .skip {size}\n.size {name}, {size}\n"
    return f'.section {section},"ax"\n.p2align 4\n.globl {name}\n.type {name}, %function\n{body}'


@pytest.mark.parametrize("is_fix_off", [False, True])
def test_a_lost_hot_attribute_does_not_pass(on, monkeypatch, is_fix_off):
    def files(section):
        return [function(f"hot{n}", 32, section) + function(f"other{n}", 4000) for n in range(60)]

    if is_fix_off:
        monkeypatch.setattr(placement, "_in_built_order", lambda patterns, linked: list(patterns))
        monkeypatch.setattr(placement, "_span_for", lambda anchor, size: 4096)
    outcome, _ = check_by_span(on, [files(".text.hot"), files(".text")])
    assert outcome.code == 1 and outcome.comparison()["change"] > 0.25
    assert ("layouts-given-up" in outcome.caveats) == is_fix_off


def test_functions_that_move_into_many_files_stay_dense(on):
    functions = [function(f"hot{n}", 48) for n in range(120)]
    in_four = ["".join(functions[start::4]) for start in range(4)]
    outcome, spans = check_by_span(on, [in_four, functions])
    assert outcome.code == 0 and outcome.json["benchmarks"][0]["layouts"] == "paired"
    assert max(spans.values()) < 8 * 4096


@pytest.fixture
def places(check, scratch):
    """The offsets at which a function lay, in a check of a program that is built and run so."""

    def call(build, run="./prog", more=""):
        write("main.c", PRINTS_PLACE)
        write("cost.c", COST.format(100))
        suite(build, f"{run} {scratch}/log", more)
        commit()
        commit()
        outcome = check()
        assert outcome.code == 0, outcome
        return set(lines(scratch / "log")), outcome.json["benchmarks"][0].get("fixed_layout")

    return call


@pytest.mark.parametrize(
    ("build", "run", "more"),
    [
        (
            "mkdir o; cc -c cost.c -o o/c.o; ar rcsT thin.a o/c.o; cc main.c thin.a -o prog",
            "./prog",
            "",
        ),
        ("cc *.c -o prog; mkdir stage", "cp prog stage/ && stage/prog", ""),
        ("cc *.c -o prog; mkdir stage", "stage/prog", "prepare = 'cp prog stage/'"),
    ],
)
def test_thin_archives_and_programs_that_are_copied_are_varied(places, build, run, more):
    offsets, why_fixed = places(build, run, more)
    assert len(offsets) > 4 and why_fixed is None


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_an_installed_program_keeps_its_run_path(places):
    write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.15)\nproject(p C)\nset(CMAKE_INSTALL_RPATH $ORIGIN)\n"
        "add_library(cost SHARED cost.c)\nadd_executable(prog main.c)\n"
        "target_link_libraries(prog cost)\ninstall(TARGETS prog cost DESTINATION .)\n",
    )
    build = (
        "cmake -B b -DCMAKE_C_COMPILER_WORKS=1 && cmake --build b && cmake --install b --prefix i"
    )
    _, why_fixed = places(f"{build} && rm b/libcost.so", "i/prog")
    assert "changes it" in why_fixed


def test_a_build_that_fails_only_when_recorded_is_measured_as_built(places):
    offsets, why_fixed = places('test -z "$COMPILER_PATH" && cc *.c -o prog')
    assert len(offsets) == 1 and "fails when its links are recorded" in why_fixed


def test_a_linker_that_lies_beside_its_compiler_is_found(scratch):
    write("llvm/ld.lld", "#!/bin/sh\necho beside", executable=True)
    shutil.copy("/bin/sh", "llvm/clang")
    command = f"{shutil.which('python3')} {recorder.__file__} {scratch} ld.lld; true"
    assert subprocess.check_output(["llvm/clang", "-c", command], text=True) == "beside\n"


def test_a_full_disk_is_the_reason_given(scratch, monkeypatch):
    (scratch / "store" / recorder.SHIMS).mkdir(parents=True)
    subprocess.run(["cc", "-c", write("a.c", "int main(void) { return 0; }")], check=True)
    Usage = collections.namedtuple("Usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: Usage(1 << 20))
    monkeypatch.setattr(
        "sys.argv", ["", str(scratch / "store"), shutil.which("cc"), "a.o", "-o", "a"]
    )
    with pytest.raises(SystemExit, match="0"):
        recorder.main()
    assert "under 1 GiB is free" in (scratch / "store" / recorder.TROUBLE).read_text()


@pytest.mark.skipif(not shutil.which("rustc"), reason="Rust is not installed")
def test_rusts_own_link_time_optimisation_is_relinked(as_json):
    write("prog.rs", 'fn main() { println!("100") }')
    suite("rustc -C lto -C panic=abort prog.rs", "./prog")
    commit()
    outcome = as_json("check", "HEAD", "HEAD", "--blocks", 2)
    assert outcome.json["benchmarks"][0]["layouts"] == "paired"
