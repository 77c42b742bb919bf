"""Paths, programs and small helpers that several test modules use."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from abstat.model.pacing import Pacing
from abstat.render.documents import rendering_of

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
ABSTAT = [sys.executable, "-m", "abstat"]
QUICK = ("--blocks", "2", "--runs-per-block", "1", "--warmup", "1")

SHORT_LIVES = Pacing(long_life=0.05)
# Without what only buys precision, which no test on the real machine looks at.
HURRIED = replace(
    SHORT_LIVES,
    fewest_samples=2,
    open_ended_budget=1.0,
    most_overtime=0.0,
    noticeable_overrun=1e6,
    explaining_time=0.1,
    load_watch=0.0,
    interrupt_polls=1,
    ramp_time=0.001,
    warmup_time=0.01,
    floor_runs=3,
    command_block=0.002,
    screen_budget=0.05,
    shortest_life=0.005,
    shortest_suite_life=0.005,
    shortest_kernel_trial=0.004,
    longest_kernel_block=0.005,
    plain_block=0.003,
    long_life=0.02,
    usual_layouts=8,
    profiled_time=0.02,
    # Nor may a busy machine's noise change the method. The simulated machine tests these guards.
    objection_tail=1e-30,
    proof_attempts=8,
)

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data is absent")
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core only")

WORK_SOURCE = r"""
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static long millions;
static void *spin(void *unused) {
    unsigned long x = 1;
    for (long i = 0; i < millions * 1000000; i++) { x = x * 3 + 1; __asm__ volatile("" : "+r"(x)); }
    return unused;
}
int main(int argc, char **argv) {
    millions = atol(argv[2]);
    if (!strcmp(argv[1], "orphan") && fork()) return 0;
    if (!strcmp(argv[1], "memory"))
        for (volatile char *p = malloc(16 << 20), *end = p + (16 << 20); p < end; p += 64) *p = 1;
    pthread_t thread;
    int threaded = !strcmp(argv[1], "threads");
    if (threaded) pthread_create(&thread, 0, spin, 0);
    spin(0);
    if (threaded) pthread_join(thread, 0);
    return 0;
}
"""


def write(name, text, executable=False):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    if executable:
        path.chmod(0o755)
    return str(name)


def column(name, values):
    return write(name, "".join(f"{value}\n" for value in values))


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def git(*arguments, cwd=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    local = ["-c", "protocol.file.allow=always"]
    command = ["git", *identity, *local, *arguments]
    return subprocess.run(
        command, cwd=cwd, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(message="change", cwd=None):
    git("add", "-A", cwd=cwd)
    git("commit", "--allow-empty", "-m", message, cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)


def text_of(report, verbose=False):
    return rendering_of(report, verbose=verbose).text()


def start(*arguments, program=ABSTAT, **settings):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*program, *arguments], **{**pipes, **settings})


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_all_end(pid_file):
    pids = lines(pid_file)
    assert pids
    wait_until(lambda: not any(map(is_alive, pids)), patience=20)
