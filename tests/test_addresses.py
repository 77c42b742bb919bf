"""Both sides get the same addresses, and a forked worker is still its own side's."""

import json
import subprocess
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest
from simulated import SimulatedMachine, Work, simulate
from support import write

from abstat.machine import addresses
from abstat.machine.linux import Linux
from abstat.machine.processes import Job, Request
from abstat.measure.kernels.forking import parent_of
from abstat.measure.kernels.sources import START_PYTHON_WORKER

needs_addresses = pytest.mark.skipif(
    bool(addresses.why_unavailable()), reason="this system draws the addresses itself"
)
WHERE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
int main(void) {
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    printf("%p %p %p %lu", (void *)stdout, malloc(8), (void *)&stack, stack.rlim_cur);
}
"""


@needs_addresses
def test_jobs_share_their_addresses_and_each_draw_moves_them(scratch):
    write("where.c", WHERE)
    subprocess.run(["cc", "where.c", "-o", "where"], check=True)
    jobs = [
        Job("./where", ["where", *words], {}, stdout=f"out{len(words)}")
        for words in ([], ["longer", "arguments"])
    ]
    launcher = Linux().launcher()
    seen = []
    for draw in (123_456_789, 987_654_321):
        launcher.run(Request(addresses.at_same_addresses(jobs, draw, scratch)))
        assert Path("out0").read_text() == Path("out2").read_text()
        seen.append(Path("out0").read_text().split())
    launcher.close()
    (library, heap, _, limit), (other_library, other_heap, _, _) = seen
    assert library != other_library and heap != other_heap
    assert limit == subprocess.check_output("./where", text=True).split()[-1]


def test_moving_takes_none_of_a_limited_address_space(scratch):
    limited = "ulimit -v 500000; exec grep VmSize /proc/self/status"
    job = Job("/bin/sh", ["sh", "-c", limited], {"PATH": "/usr/bin:/bin"}, stdout="out")
    launcher = Linux().launcher()
    launcher.run(Request(addresses.at_same_addresses([job], 8191, scratch)))  # the furthest move
    launcher.close()
    assert int(Path("out").read_text().split()[1]) < 16_000


def drawn_addresses(machine):
    return [job.env.get(addresses.VARIABLE, "").rstrip("_") for job in machine.log]


def test_each_round_in_turns_has_its_own_draw_and_a_few_have_linuxs():
    machine = SimulatedMachine(0.02, 0.02)
    report = simulate(machine, slice=True, blocks=20)
    draws = list(filter(None, drawn_addresses(machine)))
    assert len(draws) == 40 and len(set(draws)) == 20
    assert len(report.record.benchmarks[0].variants[0].with_role("apart")) == 1


def test_where_the_system_refuses_nothing_changes_and_the_doctor_says_so(on):
    machine = SimulatedMachine(0.02, 0.02)
    machine.why_no_shared_addresses = lambda: "the system refuses it"
    report = simulate(machine, slice=True, blocks=20)
    assert report.record.benchmarks[0].takes_turns and not any(drawn_addresses(machine))
    assert "since the system refuses it" in on(machine)("doctor", "--max-time", "1s").text


@pytest.mark.parametrize("when_shared", [Work(0.02), Work(0.02, status=1)], ids=["hides", "fails"])
def test_addresses_that_change_the_answer_are_given_up(when_shared):
    def candidate(job):
        return when_shared if addresses.VARIABLE in job.env else 0.0212

    report = simulate(SimulatedMachine(0.02, candidate), slice=True, blocks=40)
    assert report.record.benchmarks[0].variants[0].with_role("abandoned") or when_shared.status
    assert report.comparisons[0].change == pytest.approx(0.06, abs=0.005)


KERNEL = """
import json, os, subprocess, sys, own
def f(): pass
about = {
    "package": own.SIDE, "pth": sys.from_pth, "prefix": sys.prefix, "variable": os.environ["SIDE"],
    "python": sys.executable, "path": sys.path, "flags": [sys.flags[:7], sys.flags.no_site],
    "for_children": subprocess._args_from_interpreter_flags(),
}
with open("log", "a") as log:
    print(json.dumps([os.getppid(), id(sys), about]), file=log)
"""


@pytest.fixture
def two_environments(scratch):
    write("k.py", KERNEL)
    for side in "ab":
        venv.create(side, symlinks=True)
        (site,) = Path(side).glob("lib/*/site-packages")
        write(site / "own.py", f"SIDE = {side!r}")
        write(site / "own.pth", f"import sys; sys.from_pth = {side!r}")
    flags = "--param", "s=a,b", "--python", f"{scratch}/{{s}}/bin/python", "--env", "SIDE={s}"
    return "kernel", "k.py:f", "--blocks", 2, *flags


def lives_in_log():
    """Each life's two entries: that of the trial, and then those that were timed."""
    entries = [json.loads(line) for line in Path("log").read_text().splitlines()]
    pairs = zip(entries[::2], entries[1::2], strict=True)
    return [sorted(pair, key=lambda entry: entry[2]["variable"]) for pair in pairs]


def test_a_forked_worker_is_what_its_own_interpreter_would_have_been(abstat, two_environments):
    assert abstat(*two_environments).code == 0
    trial, *timed = lives_in_log()
    assert [about["package"] + about["pth"] for _, _, about in trial] == ["aa", "bb"]
    assert trial[0][0] != trial[1][0] and len(timed) >= 2
    for first, second in timed:
        assert first[:2] == second[:2]
        assert [first[2], second[2]] == [trial[0][2], trial[1][2]]
    assert len({first[0] for first, _ in timed}) == len(timed)


@pytest.mark.parametrize("start", [["PYTHONOPTIMIZE=1", "PYTHONOPTIMIZE=2"], ["PYTHONPATH=x"] * 2])
def test_workers_that_would_start_otherwise_are_not_forked(start):
    argv = [sys.executable, "-c", START_PYTHON_WORKER]
    jobs = [Job(sys.executable, argv, {}, directory=side) for side in "ab"]
    assert parent_of(jobs)
    variables = [dict([text.split("=")]) for text in start]
    assert not parent_of([replace(job, env=env) for job, env in zip(jobs, variables, strict=True)])


def test_a_forked_worker_that_dies_is_reported_with_its_own_words(abstat):
    dies = "os.path.exists('tried') and (print('last words', file=sys.stderr), os._exit(7))"
    write("k.py", f"import os, sys\n{dies}\nopen('tried', 'w').close()\ndef f(): pass")
    assert abstat("kernel", "pass", "k.py:f", "--blocks", 2).refused("k.py:f", "7", "last words")


def test_each_forked_worker_has_a_clock_of_its_own(abstat):
    maps = "[line.split()[-1] for line in open('/proc/self/maps') if line.endswith('/clock\\n')]"
    write("k.py", f"import os\nassert {maps} == [os.environ['ABSTAT_CLOCK']]\ndef f(): pass")
    assert abstat("kernel", "k.py:f", "k.py:f", "--blocks", 2).code == 0
