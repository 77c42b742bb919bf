"""What works without Linux, tried by hiding the parts that only Linux has."""

import subprocess
import sys

import pytest
from support import FIXTURES, column

ELSEWHERE = """
import os, signal, sys
import numpy, scipy.special, tabulate, typer, pydantic, asyncio
sys.platform = "win32"
for module in ("abstat._chain", "abstat.workers._cloop", "fcntl", "resource"):
    sys.modules[module] = None
del signal.SIGHUP, signal.pthread_sigmask, os.sched_getaffinity
"""


def elsewhere(code, *arguments):
    command = [sys.executable, "-c", ELSEWHERE + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def abstat_elsewhere(*arguments):
    return elsewhere("from abstat.cli.main import main; main()", *arguments)


@pytest.mark.parametrize("command", ["ministat a b", "report a b", "history"])
def test_files_are_read(command, scratch):
    column("a", [1, 2, 4])
    column("b", [2, 3, 4])
    files = [FIXTURES / "history-v1.jsonl"] if command == "history" else []
    done = abstat_elsewhere(*command.split(), *files, "--export", "out.json")
    assert done.returncode == 0 and (scratch / "out.json").exists(), done.stderr


@pytest.mark.parametrize("command", ["compare a b", "kernel a b", "check", "clock", "doctor"])
def test_measuring_says_that_it_needs_linux(command):
    done = abstat_elsewhere(*command.split())
    assert done.returncode == 2 and "needs Linux" in done.stderr


def test_the_api_loads_and_does_not_measure():
    done = elsewhere("import abstat; abstat.load; abstat.compare(int, str)")
    assert done.stderr.endswith("AbstatError: abstat.compare needs Linux\n")
