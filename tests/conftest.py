import compileall
import functools
import gc
import json
import os
import random
import secrets
import subprocess
import sys
from typing import NamedTuple

import pytest
import typer
from hypothesis import HealthCheck, settings
from support import HURRIED, ROOT, SHORT_LIVES, WORK_SOURCE

from abstat.cli.main import run
from abstat.measure.reference import ApartFromTool

sys.dont_write_bytecode = False  # or each run would rewrite the asserts of every test module
pytest_plugins = ["repositories", "node_projects"]
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("ABSTAT_TEST_EXAMPLES", "25")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Building the parser takes longer than most of the thousands of command lines that are run here.
typer.main.get_command = functools.cache(typer.main.get_command)


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of a thousand child processes would compile abstat."""
    compileall.compile_dir(ROOT / "abstat", quiet=1)


def pytest_collection_finish():
    # Or the simulations spend their time in the collector.
    gc.freeze()
    gc.set_threshold(100_000)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        """Stdout with its wrapping undone."""
        return " ".join(self.out.split())

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def caveats(self):
        return {caveat["code"] for caveat in self.json["caveats"]}

    def comparison(self, metric="wall", **keys):
        wanted = {"metric": metric, **keys}.items()
        return next(c for c in self.json["comparisons"] if wanted <= c.items())

    def refused(self, *causes):
        """True of one clear message, naming each cause, with exit 2."""
        assert self.code == 2, self
        assert "Traceback" not in self.err
        assert all(cause in self.err for cause in causes), self.err
        return True


@pytest.fixture(scope="session")
def plain_pythons(tmp_path_factory):
    """A folder for PATH, since a version manager's shim takes longer than Python itself."""
    folder = tmp_path_factory.mktemp("pythons")
    for name in ("python", "python3"):
        (folder / name).symlink_to(os.path.realpath(sys.executable))
    return folder


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, plain_pythons):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "CI_", "GIT_", "PYTEST_XDIST")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_TEMPLATE_DIR", "")
    monkeypatch.setenv("PATH", str(plain_pythons), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return tmp_path


@pytest.fixture(autouse=True)
def seeded_plans(monkeypatch):
    """A plan with no --seed draws one, which would give each run of a test another order."""
    monkeypatch.setattr(secrets, "randbits", random.Random(1).getrandbits)


@pytest.fixture(autouse=True)
def hurried_rows_may_be_slow(monkeypatch):
    """A hurried run is as brief as a screen, so load can leave its rows far behind their tool."""
    create = ApartFromTool.__init__

    def create_leniently(self, runs, pacing, *, is_screen):
        is_hurried = pacing.objection_tail == HURRIED.objection_tail
        create(self, runs, pacing, is_screen=is_screen or is_hurried)

    monkeypatch.setattr(ApartFromTool, "__init__", create_leniently)


@pytest.fixture
def trials():
    """For the costlier simulations."""
    return int(os.environ.get("ABSTAT_TEST_TRIALS", "15"))


@pytest.fixture
def abstat(capfd):
    def call(*arguments, machine=None, pacing=None):
        capfd.readouterr()
        usual = HURRIED if machine is None else SHORT_LIVES
        code = run([str(argument) for argument in arguments], machine, pacing or usual)
        return Outcome(code, *capfd.readouterr())

    return call


@pytest.fixture
def on(abstat):
    """The command line, on a simulated machine."""
    return lambda machine: functools.partial(abstat, machine=machine)


@pytest.fixture
def as_json(abstat):
    return lambda *arguments, **settings: abstat(*arguments, "--format", "json", **settings)


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    """A C program: `work spin N`, `work threads N`, `work memory N` or `work orphan N`."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "work.c").write_text(WORK_SOURCE)
    subprocess.run(["cc", "-O1", "-pthread", "-o", "work", "work.c"], cwd=folder, check=True)
    return str(folder / "work")
