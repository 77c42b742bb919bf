"""--builds after an edit: only what changed is built again, and the result is that of a clean build."""

import os

import pytest
from go_projects import benchmarks, module, needs_go, product
from node_projects import edit
from support import commit, lines, write
from test_environments import package  # noqa: F401

pytestmark = pytest.mark.usefixtures("repository")


@pytest.fixture
def check(as_json):
    flags = "--blocks", 2, "--no-slice", "--no-explain", "--layouts", 1, "--builds", "../kept"
    return lambda: as_json("check", "HEAD", *flags)


def test_an_edit_reaches_the_installed_package_with_no_installing(package, check):  # noqa: F811
    installations = set()
    for cost in (2, 3, 4):
        write("lib/__init__.py", f"COST = {cost}")
        assert check().comparison("cost")["change"] == cost - 1
        installations.add(os.stat("../kept/new/venv/pyvenv.cfg").st_ctime_ns)
    assert len(installations) == 1


def test_an_edit_to_a_part_of_the_build_starts_clean(package, check):  # noqa: F811
    write("lib/__init__.py", "from lib._built import COST")
    check()
    with open("backend.py") as backend:
        doubling = backend.read().replace(
            '"accelerator").read_text()', '"accelerator").read_text() + "*2"'
        )
    write("backend.py", doubling)
    assert check().comparison("cost")["change"] == 1


def test_a_file_that_the_build_makes_from_a_source_is_made_again(package, check):  # noqa: F811
    edit("backend.py", '"accelerator").read_text()', '"lib/__init__.py").read_text().split("#")[1]')
    edit("abstat.toml", "import lib,", "import lib._built as lib,")
    write("lib/__init__.py", "#COST = 1")
    commit()
    for cost in (2, 3):
        write("lib/__init__.py", f"#COST = {cost}")
        assert check().comparison("cost")["change"] == cost - 1


@needs_go
def test_go_is_compiled_again_and_its_baseline_is_listed_once(check, scratch):
    module()
    product(100)
    listed = (
        f'if Cost == 100 && b.N == 1 {{ exec.Command("sh", "-c", "echo >> {scratch}/log").Run() }}'
    )
    benchmarks(imports='"os/exec";', A="costs(b, Cost)", Skipped=f"{listed}; b.Skip()")
    commit()
    product(200)
    assert check().comparison()["change"] == 1
    runs_at_first = len(lines(scratch / "log"))
    product(300)
    assert check().comparison()["change"] == pytest.approx(2)
    assert len(lines(scratch / "log")) < 2 * runs_at_first


RARELY = """import itertools
calls = itertools.count(1)
class Base:
    def flush(self): return 1
class Store(Base):
    def put(self):
        if next(calls) == 4: self.flush()
def other(): return 1
"""
ROWS = """import lib
def test_put(benchmark): benchmark(lib.Store().put)
def test_other(benchmark): benchmark(lib.other)
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("flush(self): return 1", "flush(self): return 2"),
        ("class Store(Base):", "class Store(Base):\n    def flush(self): return 2"),
    ],
    ids=["rewritten", "overridden"],
)
def test_a_kept_trace_still_shows_a_change_that_only_a_later_call_meets(package, abstat, old, new):  # noqa: F811
    write("lib/__init__.py", RARELY)
    write("bench/test_lib.py", ROWS)
    write("abstat.toml", "[benchmarks.b]\npytest = 'bench'")
    commit()

    def touched():
        listed = abstat("check", "HEAD", "--builds", "../kept", "--list").out.splitlines()
        return [line.split(":")[0] for line in listed if "lib." in line and line.startswith("b/")]

    edit("lib/__init__.py", "other(): return 1", "other(): return 2")
    assert touched() == ["b/test_other"]
    kept = set(os.listdir("../kept/old/survey"))
    write("lib/__init__.py", RARELY.replace(old, new))
    assert touched() == ["b/test_put"]
    assert len(kept) == 2 and set(os.listdir("../kept/old/survey")) == kept
