"""Repositories of JavaScript for the tests, with the packages that .ci/run installs."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import commit, write

INSTALLED = Path(sys.prefix, "js")
NODE_22 = Path(sys.prefix, "node/bin")


def use_packages(folder, monkeypatch):
    """The node_modules of that name. Node.js 22 and the packages' programs go on the PATH."""
    modules = INSTALLED / folder / "node_modules"
    if not modules.is_dir() or not NODE_22.is_dir():
        pytest.skip("needs the JavaScript packages that .ci/run installs")
    monkeypatch.setenv("PATH", f"{NODE_22}:{modules}/.bin", prepend=os.pathsep)
    return modules


@pytest.fixture
def node_project(repository, monkeypatch):
    """Commits some files, and a suite with one key."""

    def make(packages, key, value, files):
        modules = use_packages(packages, monkeypatch)
        build = f"ln -s {modules} node_modules"
        write("abstat.toml", f"build = '{build}'\n[benchmarks.js]\n{key} = {json.dumps(value)}\n")
        for name, text in files.items():
            write(name, text)
        commit()

    return make


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write(name, text.replace(old, new))
