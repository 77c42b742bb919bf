"""Which set-ups are in force together, with real hooks."""

import contextlib
import json
import os
import shutil
import sys

import pytest
from support import assert_all_end, commit, is_alive, lines, write

from abstat.errors import AbstatError
from abstat.machine.linux import Linux
from abstat.machine.processes import Job
from abstat.measure.hooks import Hooks
from abstat.model.specs import VariantSpec

ONCE_EACH = ["up a", "up b", "down b", "down a"]
ONE_AT_A_TIME = ["up a", "down a", "up b", "down b", "up a", "down a"]


@pytest.fixture(scope="module", autouse=True)
def tracing():
    with contextlib.closing(Linux().launcher()) as launcher:
        if launcher.watch(Job("/bin/sh", ["sh", "-c", ":"], {}), 60, None) is None:
            pytest.skip("ptrace is refused")


@pytest.fixture
def hooks(scratch):
    with contextlib.closing(Hooks(Linux(), scratch)) as hooks:
        yield hooks


def side(name, setup=":", cleanup=":"):
    """A variant in a folder of this name, whose hooks log themselves in the folder above."""
    write(f"{name}/name", name)
    return VariantSpec(
        text="",
        directory=os.path.abspath(name),
        setup=f"echo up {name} >> ../log; {setup}",
        cleanup=f"echo down {name} >> ../log; {cleanup}",
    )


def visit(hooks, *variants):
    """Enter each in turn, leave, and return the log."""
    for variant in variants:
        hooks.enter(variant, None)
    hooks.leave()
    return lines("log")


@pytest.mark.parametrize(
    "setup",
    [
        "cp name copy",
        'mkdir -p "$PWD/deep/folder"',
        "file=$(mktemp -p ..); cp name $file; rm $file",
        "cp name ../scratch; mv ../scratch copy",
        "cat ../input > copy",
        "[[ -e name ]]",
        f"env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=.. {sys.executable} -S -c 'import library'",
    ],
)
def test_set_ups_that_keep_to_their_folders_run_once(hooks, setup):
    write("input", "shared")
    write("library.py", "")
    a = side("a", setup)
    b = side("b", setup)
    assert not hooks.can_coexist([a, b])
    assert visit(hooks, a, b, a, b) == ONCE_EACH
    assert hooks.can_coexist([a, b])


@pytest.mark.parametrize(
    "setup",
    [
        "cp name ../shared",
        "cp name ../plugin-$(cat name)",
        'ln -sf "$PWD/name" ../link',
        "rm -f ../cache",
        "cat name >> ../list; cat ../list",
        "flock name true",
    ],
)
def test_set_ups_that_reach_outside_are_in_force_one_at_a_time(hooks, setup):
    a = side("a", setup)
    b = side("b", setup)
    assert visit(hooks, a, b, a) == ONE_AT_A_TIME
    assert not hooks.can_coexist([a, b])


def test_only_the_entered_sides_server_is_running(hooks):
    setup = "sleep 300 & echo $! > pid"
    cleanup = "kill $(cat pid)"
    a = side("a", setup, cleanup)
    b = side("b", setup, cleanup)
    hooks.enter(a, None)
    for entered, left in (("b", "a"), ("a", "b")):
        hooks.enter({"a": a, "b": b}[entered], None)
        assert_all_end(f"{left}/pid")
        (server,) = lines(f"{entered}/pid")
        assert is_alive(server)
        assert "TracerPid:\t0" in lines(f"/proc/{server}/status")
    assert visit(hooks) == ONE_AT_A_TIME


@pytest.mark.parametrize("setup", ["cp name ../shared", "cat ../a/copy || true"])
def test_a_set_up_that_proves_a_rival_is_redone_alone(hooks, setup):
    a = side("a", "cp name copy", "rm -f copy ../shared")
    b = side("b", setup)
    assert visit(hooks, a, b) == ["up a", "up b", "down b", "down a", "up b", "down b"]
    assert not hooks.can_coexist([a, b])


def test_a_cleanup_with_no_set_up_runs_at_each_change_of_side(hooks):
    a = side("a").model_copy(update={"setup": None})
    b = side("b").model_copy(update={"setup": None})
    assert visit(hooks, a, b, a) == ["down a", "down b", "down a"]


def test_a_side_with_no_set_up_is_not_measured_under_anothers(hooks):
    bare = VariantSpec(text="", directory=side("b").directory)
    hooks.enter(side("a", "cp name ../shared"), None)
    hooks.enter(bare, None)
    assert lines("log") == ["up a", "down a"]


@pytest.mark.parametrize("setup", ["grep -q 'TracerPid:.0' /proc/self/status", "../setuid"])
def test_a_set_up_that_tracing_could_change_is_redone_untraced(hooks, setup):
    shutil.copy(shutil.which("true"), "setuid")
    os.chmod("setuid", 0o4700)
    a = side("a", setup)
    b = side("b")
    assert visit(hooks, a, b) == ["up a", "down a", "up a", "down a", "up b", "down b"]
    assert not hooks.can_coexist([a, b])


def test_a_set_up_with_no_folder_of_its_own_is_never_traced(hooks):
    variant = VariantSpec(text="", setup="grep TracerPid /proc/self/status >> log")
    twin = variant.model_copy(update={"text": "other"})
    assert hooks.can_coexist([variant, twin])
    assert visit(hooks, variant, twin) == ["TracerPid:\t0"]


def test_set_ups_that_differ_in_one_folder_rerun_and_leave_the_other_folder_alone(hooks):
    a = side("a")
    other_a = a.model_copy(update={"env": {"MODE": "other"}})
    log = visit(hooks, side("b"), a, other_a, a)
    assert log == ["up b", *["up a", "down a"] * 3, "down b"]
    assert not hooks.can_coexist([a, other_a])


def test_every_cleanup_runs_though_one_fails(hooks):
    with pytest.raises(AbstatError, match=r"--cleanup .* status 3"):
        visit(hooks, side("a"), side("b", cleanup="exit 3"))
    assert lines("log") == ONCE_EACH


def test_a_set_up_that_fails_says_why_and_all_is_undone(hooks):
    with pytest.raises(AbstatError, match=r"(?s)--setup .* status 3.*No such file"):
        visit(hooks, side("a"), side("b", "LC_ALL=C cat absent; exit 3", "exit 4"))
    with pytest.raises(AbstatError, match="status 4"):
        hooks.leave()
    assert lines("log") == ["up a", "up b", "down b", "down a", "up b", "down b"]


@pytest.fixture
def check(repository, abstat, scratch, monkeypatch):
    """Check a benchmark between two commits, in which the file `cost` goes from 100 to 200."""
    monkeypatch.setenv("OUTSIDE", str(scratch))

    def run(**keys):
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        if "run" in keys:
            table += "extract = { cost = '(\\d+)' }\n"
        write("abstat.toml", f"[benchmarks.cost]\n{table}")
        for cost in ("100", "200"):
            write("cost", cost)
            commit()
        return abstat("check", "HEAD~1", "HEAD", "--blocks", 8, "--format", "json")

    return run


LOGGED = {
    "setup": "cp cost ready; echo up $(cat cost) >> $OUTSIDE/log",
    "cleanup": "rm ready; echo down $(cat cost) >> $OUTSIDE/log",
}


def assert_once_for_each_side(log):
    assert sorted(lines(log)[:2]) == ["up 100", "up 200"]
    assert sorted(lines(log)[2:]) == ["down 100", "down 200"]


def test_check_sets_a_command_up_once_for_each_side(check, scratch):
    write("reader.sh", "cat ready")
    assert check(run="sh reader.sh", **LOGGED).comparison("cost")["change"] == pytest.approx(1)
    assert_once_for_each_side(scratch / "log")


def test_check_sets_a_kernel_up_once_for_each_side(check, scratch):
    write("reader.py", "def read():\n    open('ready').close()\n")
    assert check(kernel="reader.py:read", **LOGGED).json["comparisons"]
    assert_once_for_each_side(scratch / "log")


def test_check_cleans_each_side_up_after_an_error(check, scratch):
    write("reader.sh", "grep 100 ready")
    outcome = check(run="sh reader.sh", **LOGGED)
    assert outcome.code != 0 and "status 1" in outcome.out + outcome.err
    assert_once_for_each_side(scratch / "log")


def test_check_gives_a_shared_file_to_the_side_that_is_measured(check):
    outcome = check(
        setup="cp cost $OUTSIDE/shared", run="cat $OUTSIDE/shared", cleanup="rm $OUTSIDE/shared"
    )
    assert outcome.code == 1
    assert outcome.comparison("cost")["change"] == pytest.approx(1)


def test_check_has_only_the_measured_sides_server_running(check):
    # The client reads the cost from each live server's folder, and keeps the lowest.
    outcome = check(
        setup="sleep 300 & echo /proc/$!/cwd/cost >> $OUTSIDE/servers; echo $! > pid",
        run="cat $(cat $OUTSIDE/servers) | fold -w 3 | sort | head -1",
        cleanup="pid=$(cat pid); kill $pid; while test -e /proc/$pid/cwd; do :; done",
    )
    assert outcome.code == 1
    assert outcome.comparison("cost")["change"] == pytest.approx(1)
