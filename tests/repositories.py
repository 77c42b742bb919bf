"""A git repository to check, for the tests that use these fixtures."""

import os

import pytest
from support import commit, git, write

# It prints its cost, so that what a check decides does not hang on the machine's noise.
SUITE = """
build = "cp cost built"
[benchmarks.{name}]
run = "sh bench.sh"
extract = {{ cost = '(\\d+)' }}
"""


@pytest.fixture
def repository(scratch, monkeypatch):
    (scratch / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    git("init", "-b", "main", "project")
    monkeypatch.chdir("project")
    yield
    assert not [name for name in os.listdir(scratch / "tmp") if name.startswith("abstat")]


@pytest.fixture
def project(repository):
    write("abstat.toml", SUITE.format(name="cost"))
    write("bench.sh", "cat built")
    write("cost", "100")
    base = commit()
    git("switch", "-c", "topic")
    return base


def change(cost):
    write("cost", str(cost))
    return commit()
