"""Builds are relinked into paired layouts, and the layout is the sample."""

import collections
import itertools
import random
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import SimulatedMachine, normal_noise
from support import commit, lines, text_of, write

from abstat.machine import elf
from abstat.machine.symbols import symbols_of
from abstat.measure.layouts import ALIGNED, LayoutCycle
from abstat.model.pacing import Pacing
from abstat.model.specs import CommandSpec, CommandVariant, Settings
from abstat.project.check import check as check_project
from abstat.project.layouts.count import LayoutCost, count_layouts
from abstat.project.layouts.matching import padding_to_match
from abstat.project.project import ProjectFlags
from abstat.render.documents import as_text, rendering_of
from abstat.session import Session

MAIN = """
#include <stdio.h>
int hot(int), shared(int);
int main(int argc, char **argv) {
    FILE *log = fopen(argv[1], "a");
    fprintf(log, "%s %lu %lu\\n", SIDE, (unsigned long)hot % 4096, (unsigned long)shared % 4096);
    printf("cost %d\\n", hot(argc) + shared(argc));
}
"""
HOT = "int hot(int x) { for (int i = 0; i < x * 99; i++) x ^= i * i % 7; return x * 0 + 50; }\n"
UNUSED = "int unused(int x) { return x * x * x + x / 3; }\n"
MAKEFILE = """
prog: main.c libhot.a libshared.so
\t$(CC) -DSIDE=\\"$$(cat side)\\" main.c -L. -lhot -lshared -Wl,-rpath,'$$ORIGIN' $(EXTRA) -o linked
\tstrip -o prog linked
libhot.a: hot.o
\tar rc $@ $^
libshared.so: shared.c
\t$(CC) -shared -fPIC -o $@ $^
"""


@pytest.fixture
def check(repository, as_json, scratch):
    write("main.c", MAIN)
    write("shared.c", "int shared(int x) { return 50; }")
    write("Makefile", MAKEFILE)
    run = f"run = './prog {scratch}/log'\nextract = {{ cost = '(\\d+)' }}\nwarmup = 0\n"
    write("abstat.toml", f"[benchmarks.run]\n{run}")
    for side, source in (("old", HOT), ("new", UNUSED + HOT)):
        write("side", side)
        write("hot.c", source)
        commit()
    return lambda build, *flags: as_json(
        "check", "HEAD~1", "HEAD", "--build", build, "--blocks", 8, "--seed", 1, *flags
    )


def offsets(log):
    seen = collections.defaultdict(list)
    for side, *places in map(str.split, lines(log)):
        seen[side].append(tuple(map(int, places)))
    return seen["old"], seen["new"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_layouts_move_and_pair_archives_and_shared_libraries(check, scratch, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"there is no ld.{linker}")
    outcome = check(f"make CFLAGS=-O2 EXTRA=-fuse-ld={linker}", "--builds", scratch / "kept")
    assert (
        outcome.json["benchmarks"][0]["layouts"] == "paired"
        and outcome.comparison("cost")["n"] == 8
    )
    old, new = offsets(scratch / "log")
    moved = [places for places in old if places != old[0]]
    assert old[0] != new[0] and moved == [places for places in new if places != new[0]]
    assert sorted(hot % 64 for hot, _ in moved) == [0, 0, 16, 16, 32, 32, 48, 48]
    assert len({shared for _, shared in moved}) > 4
    subprocess.run([scratch / "kept/old/tree/prog", scratch / "log"], capture_output=True)
    assert offsets(scratch / "log")[0][-1] == old[0]  # what was built is put back


def test_the_recorded_seed_gives_the_same_layouts_again(check, as_json, scratch):
    def seed_and_offsets(*flags):
        (scratch / "log").unlink(missing_ok=True)
        build = "--build", "make", "--builds", scratch / "kept"
        outcome = as_json("check", "HEAD~1", "HEAD", *build, "--blocks", 2, *flags)
        return outcome.json["plan"]["seed"], offsets(scratch / "log")

    seed, first = seed_and_offsets()
    assert seed_and_offsets("--seed", seed)[1] == first
    assert seed_and_offsets("--seed", seed + 1)[1] != first


def test_benchmarks_that_share_a_program_each_get_their_own_layouts(check, scratch):
    def suite(*names):
        run = f"run = './prog {scratch}/{{0}}'\nextract.cost = '(\\d+)'\nwarmup = 0\n"
        write("abstat.toml", "".join(f"[benchmarks.{name}]\n{run.format(name)}" for name in names))

    suite("first", "second")
    commit()
    commit()
    suite("first", "second", "added")
    outcome = check("make")
    assert [b.get("layouts") for b in outcome.json["benchmarks"]] == ["paired", "paired", None]
    first, second, added = (offsets(scratch / log)[1] for log in ("first", "second", "added"))
    assert len(set(first)) == 1 + 8 and set(first) == set(second)
    assert set(added) == {first[0]}  # as built


def test_a_layout_that_no_longer_links_is_an_error(check, scratch):
    with open("abstat.toml", "a") as suite:
        suite.write(f"conclude = 'test $(wc -l < {scratch}/log) -lt 4 || rm -f libhot.a'\n")
    assert check("make").refused("a layout could not be linked", "-lhot")


@pytest.mark.parametrize(
    ("seconds", "megabytes", "asked_for", "expected"),
    [
        (0.1, 1, None, (48, None)),
        (1.5, 1, None, (12, None)),
        (30, 1, None, (8, None)),
        (60, 1, None, (0, "time")),
        (60, 1, 4, (4, None)),
        (10, 1, 100, (30, "time")),
        (0.1, 50, 100, (20, "disk")),
        (0.1, 200, None, (0, "disk")),
    ],
)
def test_time_and_disk_limit_the_layouts(seconds, megabytes, asked_for, expected):
    cost = LayoutCost(seconds, megabytes * 10**6)
    assert count_layouts(cost, 4 * 10**9, asked_for, Pacing()) == expected


@pytest.mark.parametrize(
    ("pacing", "warning", "pairing"),
    [
        (Pacing(), "using 2 of the 9 layouts asked for: --blocks leaves no rounds", "paired"),
        (Pacing(longest_linking=0), "using 1 of the 9 layouts asked for: relinking it", None),
    ],
)
def test_fewer_layouts_than_were_asked_for_get_one_warning(repository, pacing, warning, pairing):
    write("prog.c", "int main(void) { return 0; }")
    commit()
    warnings = []
    machine = SimulatedMachine(lambda job: 0.01)
    session = Session(machine, Settings(blocks=2, seed=1), warn=warnings.append, pacing=pacing)
    flags = ProjectFlags(build="cc -o a prog.c", run=["./a", "./a again"], layouts=9)
    report = check_project(["HEAD", "HEAD"], flags, session)
    (message,) = warnings
    assert warning in message
    assert [benchmark.layouts for benchmark in report.record.benchmarks] == [pairing, pairing]


@pytest.mark.parametrize("asked_for", [None, 8])
def test_new_layouts_take_the_place_of_the_old(repository, scratch, asked_for):
    write("prog.c", "int main(void) { return 0; }")
    commit()
    settings = Settings(max_time=6, seed=1)
    machine = SimulatedMachine(lambda job: 0.02, noise=normal_noise(1, 0.01))
    session = Session(machine, settings, pacing=Pacing(linking_time=0))
    builds = str(scratch / "kept")
    flags = ProjectFlags(build="cc -o a prog.c", run=["./a"], layouts=asked_for, builds=builds)
    layouts = check_project(["HEAD", "HEAD"], flags, session).comparisons[0].n
    assert layouts in ([8] if asked_for else range(17, 99))
    assert len(list(scratch.glob("kept/new/kept-layouts/*/*"))) <= 8


def test_one_layout_is_as_built(check, scratch):
    assert "layouts" not in check("make", "--layouts", 1).json["benchmarks"][0]
    assert len(set(offsets(scratch / "log")[0])) == 1


@pytest.mark.parametrize(
    ("build", "why"),
    [
        ("make CFLAGS=-flto EXTRA=-flto", "link-time optimisation"),
        (
            "echo 'SECTIONS {} INSERT AFTER .data;' > s.ld; make EXTRA=-Wl,-T,s.ld",
            "a script of its own",
        ),
        ("make; head -c 99999 /dev/zero >> prog", "adds to it"),
    ],
)
def test_a_link_that_cannot_be_varied_says_why(check, build, why):
    assert why in check(build).json["benchmarks"][0]["fixed_layout"]


def test_a_small_failure_in_one_layout_says_that_it_may_be_luck(on, repository):
    write("abstat.toml", "build = 'cc -o a prog.c'\n[benchmarks.run]\nrun = './a'\n")
    for version in (1, 2):
        write("prog.c", f"int main(void) {{ return {version}; }}")
        commit()
    machine = SimulatedMachine(lambda job: 0.106 if "/new/" in job.program else 0.1)
    outcome = on(machine)("check", "HEAD~1", "HEAD", "--layouts", 1)
    assert (
        outcome.code == 1 and "--layouts is 1. Building with -falign-functions=64" in outcome.text
    )


# It costs 1 more unless some functions of the runtime all start on cache lines.
GO_COST = """package main
import ("reflect"; "runtime")
func main() {
    var addresses uintptr
    for _, f := range []any{runtime.GC, runtime.Gosched, runtime.Goexit, runtime.Stack, runtime.Caller,
        runtime.Callers, runtime.GOMAXPROCS, runtime.ReadMemStats, runtime.SetFinalizer, main} {
        addresses |= reflect.ValueOf(f).Pointer()
    }
    println(COST + min(1, addresses%64))
}
"""


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_go_is_aligned_and_put_in_many_layouts_only_to_examine_a_small_failure(repository, as_json):
    write("go.mod", "module m\ngo 1.21\n")
    write(
        "abstat.toml",
        "build = 'go build -o prog'\n[benchmarks.run]\nrun = './prog'\nextract = { cost = '(\\d+)' }\n",
    )
    for cost in (110, 200, 220):
        write("main.go", GO_COST.replace("COST", str(cost)))
        commit()
    small, large = (
        as_json("check", *pair, "--blocks", 3) for pair in (("HEAD~1", "HEAD"), ("HEAD~2", "HEAD"))
    )
    assert (small.code, small.json["benchmarks"][0]["layouts"]) == (1, "unpaired")
    (benchmark,) = large.json["benchmarks"]
    assert large.code == 1 and "layouts" not in benchmark and benchmark["aligned"]
    for outcome, measured in ((small, 221), (large, 220)):  # only aligned functions give 220
        blocks = outcome.json["benchmarks"][0]["variants"][1]["blocks"]
        costs = {(block.get("aside"), *block["readings"]["cost"]) for block in blocks}
        assert ("built", 221) in costs
        assert {cost for aside, cost in costs if aside is None} == {measured}


GO_WHERE = """package main
import ("os"; "reflect"; "runtime"; "m/lib")
//go:noinline
func before(x int) int { MAIN; return x }
//go:noinline
func after() bool { pc, _, _, _ := runtime.Caller(0); return runtime.FuncForPC(pc).Name() == "main.after" }
func main() {
    runtime.GC()
    if !after() || before(1) != 1 || lib.Before(1) != 1 { os.Exit(1) }
    println("main", reflect.ValueOf(after).Pointer(), "lib", reflect.ValueOf(lib.After).Pointer())
    println("variable", reflect.ValueOf(&os.Args).Pointer() % 4096, len(lib.Table))
}
"""
GO_LIBRARY = """package lib
//go:noinline
func Before(x int) int { LIB; return x }
func After() {}
var Table = []string{TABLE}
"""


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_go_functions_and_variables_lie_alike_whichever_side_has_more_code(repository, as_json):
    write("go.mod", "module m\ngo 1.21\n")
    write(
        "abstat.toml",
        "build = 'go build -o prog'\n[benchmarks.run]\nrun = './prog'\n"
        "extract = { main = 'main (\\d+)', lib = 'lib (\\d+)', variable = 'variable (\\d+)' }\n",
    )
    unused = "; ".join(f"if x == {number} {{ println(x, {number}) }}" for number in range(2, 12))
    for in_main, in_library in ((unused, ""), ("", f"{unused}; {unused}")):
        table = '"a", ' * (40 if in_main else 4)
        write("main.go", GO_WHERE.replace("MAIN", in_main))
        write("lib/lib.go", GO_LIBRARY.replace("LIB", in_library).replace("TABLE", table))
        commit()
    (benchmark,) = as_json("check", "HEAD~1", "HEAD", "--blocks", 3).json["benchmarks"]

    def addresses(function, aside):
        blocks = [block for variant in benchmark["variants"] for block in variant["blocks"]]
        return {block["readings"][function][0] for block in blocks if block.get("aside") == aside}

    for function in ("main", "lib", "variable"):
        assert len(addresses(function, "built")) == 2 and len(addresses(function, None)) == 1
    flags = ("--blocks", 4, "--layouts", 4, "--seed", 1)
    (benchmark,) = as_json("check", "HEAD~1", "HEAD", *flags).json["benchmarks"]
    assert len(addresses("variable", None)) > 4  # each side has its own, in each layout


@given(st.lists(st.tuples(*[st.sampled_from([0, 64, 128, 640])] * 2), max_size=20))
def test_padding_lines_up_every_function_that_both_sides_have(sizes):
    def laid_out(side, padding):
        addresses, address = {}, 0
        for name, size in enumerate([(64, 64), *sizes]):
            if size[side]:
                addresses[name] = address
                address += size[side] + padding.get(name, 0)
        return addresses

    paddings = padding_to_match(laid_out(0, {}), laid_out(1, {}))
    baseline, candidate = map(laid_out, (0, 1), paddings)
    assert all(baseline[name] == candidate[name] for name in baseline.keys() & candidate.keys())


def test_elf_files_are_told_from_others_and_known_by_their_code(scratch):
    write("or.c", 'int f(int x) __asm__("_Zor1AS_"); int f(int x) { return x + STEP; }')
    build = (
        "cc -DSTEP=1 -fPIC -c or.c && ar rc or.a or.o && cc -shared or.o -o one && "
        "strip one -o stripped && cc -DSTEP=2 -fPIC -shared or.c -o two"
    )
    subprocess.run(build, shell=True, check=True)
    write("cut", (scratch / "one").read_bytes()[:30])
    binaries = {path.name for path in scratch.iterdir() if elf.is_binary(path)}
    assert binaries == {"one", "stripped", "two"}
    one, stripped, two = (elf.code_digest(scratch / name) for name in sorted(binaries))
    assert one == stripped != two
    (symbol,) = elf.code_symbols([scratch / "or.a"], demangle=True)
    assert (symbol.member, symbol.section, symbol.name) == ("or.o", ".text", "operator|(A, A)")
    assert "operator|(A, A)" in symbols_of(str(scratch / "stripped")).names
    assert not symbols_of(str(scratch / "cut")).names


class Luck:
    """Each layout has a speed that both sides share, and a smaller part that they do not."""

    count, paired, layout = 48, True, None
    only_for_failures, why_fixed = False, None

    def __init__(self, seed):
        rng = random.Random(seed)
        self.speeds = {None: (1, 1.06)}
        for layout in range(self.count):
            shared = rng.gauss(1, 0.04)
            self.speeds[layout] = shared * rng.gauss(1, 0.01), shared * rng.gauss(1, 0.01)

    def align(self):
        return False

    def prepare(self, seed):
        return self.count

    def arrange(self, layout):
        self.layout = layout

    def exchange(self, used):
        return False


class GoLuck(Luck):
    """Aligning removes the luck that the candidate has as built."""

    paired, only_for_failures = False, True

    def __init__(self, seed, as_built):
        super().__init__(seed)
        self.speeds = dict.fromkeys(range(ALIGNED, self.count), (1, 1))
        self.speeds[None] = (1, 1 + as_built)

    def align(self):
        return True


def over_layouts(seed, change, luck=None, **settings):
    luck = luck or Luck(seed)
    programs = (
        (lambda job: 0.03 * luck.speeds[luck.layout][0]),
        (lambda job: 0.03 * (1 + change) * luck.speeds[luck.layout][1]),
    )
    machine = SimulatedMachine(*programs, noise=normal_noise(seed, 0.002))
    spec = CommandSpec(
        name="b", variants=[CommandVariant(text=text, base_env={}) for text in machine.programs]
    )
    session = Session(machine, Settings(seed=seed, **settings))
    return session.judge(session.record([spec], layouts={"b": luck}))


def test_the_interval_covers_the_layouts_however_often_they_are_visited():
    found = [over_layouts(seed, 0, blocks=96).comparisons[0] for seed in range(60)]
    assert {c.n for c in found} == {48} and np.mean([c.low < 0 < c.high for c in found]) >= 0.9


@pytest.mark.parametrize(("change", "is_reexamined"), [(0.05, True), (4, False), (-0.08, True)])
def test_only_a_small_verdict_is_tried_over_layouts(change, is_reexamined):
    report = over_layouts(1, change, GoLuck(1, 0), min_speedup=0.03)
    assert report.gate == ("pass" if change < 0 else "fail")
    assert bool(report.record.benchmarks[0].layouts) == is_reexamined


@pytest.mark.parametrize(
    ("change", "settings", "heading"),
    [
        (-0.08, {}, "Faster in one layout"),
        (-0.5, {}, "Improvements"),
        (-0.08, {"min_speedup": 0.03}, "Improvements"),
    ],
)
def test_a_gain_that_one_layout_could_give_is_not_called_an_improvement(change, settings, heading):
    report = over_layouts(1, change, GoLuck(1, 0), max_slowdown=0.02, **settings)
    assert f"# {heading}" in as_text(rendering_of(report), "markdown")


@pytest.mark.parametrize("layouts", [48, 0])
def test_luck_at_the_margin_is_not_measured_for_the_whole_budget(layouts):
    luck = GoLuck(1, 0)
    luck.speeds[ALIGNED] = (1, 1.02)

    def prepare(seed):
        luck.why_fixed = None if layouts else "it cannot be relinked"
        return layouts

    luck.prepare = prepare
    report = over_layouts(1, 0, luck, max_slowdown=0.02, max_time=60)
    (benchmark,) = report.record.benchmarks
    in_one_layout = benchmark.variants[0].with_role("abandoned" if layouts else "measured")
    assert report.gate == ("pass" if layouts else "undecided")
    assert len(in_one_layout) < 30 if layouts else len(in_one_layout) > 300


@pytest.mark.parametrize(("has_more", "gate"), [(True, "pass"), (False, "undecided")])
def test_a_row_that_its_layouts_leave_open_gets_new_ones(has_more, gate):
    luck = Luck(1)
    luck.count = 8
    luck.speeds = {None: (1, 1)} | {each: (1, 1 + 0.03 * (-1) ** each) for each in range(99)}
    luck.exchange = lambda used: has_more
    assert over_layouts(1, 0, luck, max_slowdown=0.02, max_time=200).gate == gate


def test_a_row_that_ends_as_its_layouts_are_spent_is_profiled_in_them():
    luck = Luck(1)
    luck.count = 2
    luck.exchange = lambda used: True
    clock = itertools.count(step=1000)
    machine = SimpleNamespace(now=lambda: next(clock))
    context = SimpleNamespace(machine=machine, pacing=Pacing(), pin_self=lambda cores: None)
    cycle = LayoutCycle(luck, context)
    cycle.start(seed=1)
    for _ in range(luck.count):
        cycle.arrange(as_built=False)
        cycle.advance()
    cycle.arrange_for_profile(0)
    assert luck.layout == 0
    assert cycle.arrange(as_built=False) == 2


@pytest.mark.parametrize("luck", [0.05, 0.2])
def test_aligning_may_hide_the_luck_of_a_build(luck):
    report = over_layouts(1, 0, GoLuck(1, luck), max_slowdown=0.02)
    text = " ".join(text_of(report).split())
    assert report.gate == "pass" and "Functions were aligned" in text
    assert re.search(r"as built \+\d+\.\d% \(.*?\); aligned [-+]0\.\d+%", text)


@pytest.mark.parametrize(("margin", "gate"), [(0.02, "fail"), (0.5, "pass")])
def test_aligning_may_not_hide_a_large_slowdown_though_it_moves_each_side_little(margin, gate):
    luck = GoLuck(1, 0)
    luck.speeds[None] = (0.85, 1.19)
    report = over_layouts(1, 0, luck, max_slowdown=margin)
    assert report.gate == gate
    assert "layouts-given-up" in {caveat.code for caveat in report.caveats}
    assert report.comparisons[0].change == pytest.approx(0.4, abs=0.01)


def test_code_that_only_moved_passes_and_a_true_slowdown_fails():
    moved = over_layouts(1, 0, max_slowdown=0.02)
    text = " ".join(text_of(moved).split())
    assert (
        moved.gate == "pass"
        and re.search(r"as built \+[56]\.\d% \(.*?\); over 48 layouts", text)
        and "the code only moved" in text
    )
    assert over_layouts(1, 0.05, max_slowdown=0.02).gate == "fail"
