"""--builds: a build that is reused is the one that would have been made."""

import os
import shutil
from pathlib import Path

import pytest
from repositories import SUITE, change
from support import commit, lines, write

from abstat.project.building import inventory
from abstat.project.layouts.products import Product

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def check(as_json):
    return lambda *flags: as_json("check", "--blocks", 2, "--builds", "../kept", *flags)


@pytest.fixture
def built(check, scratch):
    """The sides that a check builds."""

    def call(recipe="cp cost built"):
        (scratch / "log").unlink(missing_ok=True)
        outcome = check("--build", f"echo $PWD >> {scratch}/log; {recipe}")
        assert outcome.code in (0, 1), outcome
        sides = [Path(folder).parent.name for folder in lines(scratch / "log")]
        reused = [caveat for caveat in outcome.json["caveats"] if caveat["code"] == "reused"]
        assert len(reused) == 2 - len(set(sides))
        return sides

    return call


def test_kept_builds_are_reused_until_something_changes(abstat, built, monkeypatch):
    assert (built(), built()) == (["old", "new"], [])
    write("cost", "150")
    assert built() == ["new"] and lines("../kept/new/tree/built") == ["150"]
    monkeypatch.setenv("CFLAGS", "-O3")
    assert built() == built("cat cost > built") == ["old", "new"]
    write("mine/old/precious", "")
    assert abstat("check", "--builds", "mine").refused("--builds") and os.listdir("mine/old")


def test_any_variable_counts_but_those_of_one_ci_run_and_none_is_stored(check, built, monkeypatch):
    write("Makefile", "built:\n\t(cat cost; echo $(if $(DEBUG),0)) > built\n")
    commit()
    monkeypatch.setenv("DEBUG", "a secret")
    check("HEAD", "--build", "make")
    assert "a secret" not in Path("../kept/old/manifest.json").read_text()
    monkeypatch.delenv("DEBUG")
    write("cost", "113")
    outcome = check("HEAD", "--build", "make")
    assert outcome.code == 1 and outcome.comparison("cost", baseline_mean=100)
    built()
    for name in ("GITHUB_RUN_ID", "CI_JOB_ID", "BUILD_NUMBER"):
        monkeypatch.setenv(name, "77")
    assert built() == []


@pytest.mark.parametrize("file", ["new-file", "built"])
def test_both_sides_start_clean(check, file):
    write("bench.sh", f"echo >> {file}; expr $(cat cost) + $(wc -l < {file}) / 9 '*' 100")
    write("abstat.toml", SUITE.format(name="cost") + "warmup = 0\n")
    base = commit()
    for cost in (101, 102, 103, 104, 110):
        change(cost)
        outcome = check(base)
    assert outcome.comparison("cost", baseline_mean=100, candidate_mean=110)


def test_both_sides_get_the_dependencies_of_one_day(built, scratch):
    recipe = f"cp cost built; cp {write(scratch / 'newest', '1')} Cargo.lock"
    built(recipe)
    write(scratch / "newest", "2")
    write("cost", "101")
    assert built(recipe) == ["new", "old"] and lines("../kept/old/tree/Cargo.lock") == ["2"]


def test_a_build_that_was_half_deleted_is_made_again(built, monkeypatch):
    recipe = "cp cost built; mkdir -p locked/in; chmod a-w locked"
    built(recipe)
    os.remove("../kept/old/tree/built")
    assert built(recipe) == ["old"]
    with monkeypatch.context() as interrupted, pytest.raises(AssertionError, match="130"):
        interrupted.setattr(inventory, "remove", lambda path: signal_an_interrupt())
        built("true")
    assert built(recipe) == ["old"]


def signal_an_interrupt():
    raise KeyboardInterrupt


def test_read_only_folders_are_made_writable_before_they_are_removed(monkeypatch):
    write("root/locked/inner/file", "")
    for folder in ("root/locked/inner", "root/locked"):
        os.chmod(folder, 0o500)
    modes = []
    monkeypatch.setattr(shutil, "rmtree", lambda path: modes.extend(map(os.stat, path.glob("**"))))
    inventory.remove(Path("root"))
    assert len(modes) == 3 and all(status.st_mode & 0o200 for status in modes)


def test_a_system_file_that_is_newer_than_a_kept_build_is_not_one_of_its_products(check, scratch):
    tool = write(scratch / "tool", "#!/bin/sh\ncat built", executable=True)
    write("bench.sh", tool)
    base = commit()
    assert check(base).code == 0
    write(tool, "#!/bin/sh\ncat built # as on a fresh machine", executable=True)
    change(150)
    assert check(base).code == 1


def test_a_product_outside_the_builds_is_refused_when_they_are_reused_too(check, scratch):
    write("bench.sh", f"{scratch}/shared")
    base = commit()
    build = f'printf "#!/bin/sh\\necho $(cat cost)" > {scratch}/shared; chmod +x {scratch}/shared'
    for _ in range(2):
        assert check(base, "--build", build).refused("one of the builds wrote")


def test_builds_that_an_earlier_release_kept_are_replaced(check):
    for side in ("old", "new"):
        write(f"../kept/{side}/.abstat-build", "")
        write(f"../kept/{side}/stamp.json", '{"key": "0", "sources": [], "began": 0}')
        write(f"../kept/{side}/tree/built", "999")
    assert check().code == 0
    assert lines("../kept/old/tree/built") == lines("../kept/new/tree/built") == ["100"]


def test_yesterdays_candidate_is_todays_baseline(as_json, scratch):
    flags = "--blocks", 2, "--builds", "../kept", "--build", f"echo >> {scratch}/log; cp cost built"
    for day, cost in enumerate((200, 400, 800)):
        change(cost)
        outcome = as_json("check", "HEAD~1", "HEAD", *flags)
        assert outcome.comparison("cost")["change"] == 1
        assert len(lines(scratch / "log")) == 2 + day


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_hits_across_the_sides_and_from_one_check_to_the_next(as_json, scratch, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(scratch / "ccache"))
    monkeypatch.setenv("CCACHE_STATSLOG", str(scratch / "stats"))
    write("main.c", "int main(void) { return 0; }")
    commit()
    build = "ccache cc -g -c $PWD/main.c && cc main.o -o prog && cp cost built"
    for _ in range(2):
        assert as_json("check", "HEAD", "--blocks", 2, "--build", build).code == 0
    assert lines(scratch / "stats").count("cache_miss") == 1


def test_layouts_are_kept_with_their_builds(as_json, monkeypatch):
    write("main.c", '#include <stdio.h>\nint main(void) { puts("100"); }')
    write("bench.sh", "./prog")
    commit()
    linked = []
    link = Product._link
    monkeypatch.setattr(Product, "_link", lambda *call: (linked.append(call[1]), link(*call)))
    flags = "--blocks", 8, "--builds", "../kept", "--build", "cc main.c -o prog"
    for expected in (16, 2):  # the first is always linked, to see what that costs
        linked.clear()
        assert as_json("check", "HEAD", *flags).json["benchmarks"][0]["layouts"] == "paired"
        assert len(linked) == expected


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_an_edit_does_not_compile_cargos_dependencies_again(as_json, repository, scratch):
    package = "[package]\nname = '{}'\nversion = '0.1.0'\n"
    write(scratch / "dep/Cargo.toml", package.format("dep"))
    write(scratch / "dep/src/lib.rs", "")
    write("Cargo.toml", package.format("m") + f"[dependencies]\ndep.path = '{scratch}/dep'")
    write(".gitignore", "target")
    benchmark = "[benchmarks.b]\nrun = 'target/debug/m'\nextract.cost = '(\\d+)'"
    write("abstat.toml", f"build = 'cargo build --offline 2>> {scratch}/log'\n{benchmark}")
    write("src/main.rs", 'mod cost; fn main() { println!("{}", cost::COST) }')
    write("src/cost.rs", "pub const COST: u32 = 100;")
    commit()
    for cost in (200, 300):
        write("src/cost.rs", f"pub const COST: u32 = {cost};")
        flags = ("--blocks", 2, "--layouts", 1, "--no-explain", "--builds", "../builds")
        assert as_json("check", "HEAD", *flags).comparison("cost")["change"] == cost / 100 - 1
    assert (scratch / "log").read_text().count("Compiling dep") == 2
