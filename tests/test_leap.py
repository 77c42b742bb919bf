"""One leap of its clock ends a run of libtest early, and disturbs nothing else."""

import os
import subprocess

import pytest

from abstat.machine.own_clock import with_leap, with_own_clock
from abstat.machine.processes import Job

LEAP = 3.1
READER = r"""
#define _GNU_SOURCE
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#define IS(name) !strcmp(argv[1], name)
static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}
static double own(void) { return seconds(CLOCK_MONOTONIC); }
static double real(void) { return seconds(CLOCK_BOOTTIME); }
int main(int argc, char **argv) {
    if (IS("child")) execl(argv[0], "another", "seldom", (char *)0);
    double real_start = real(), start = own();
    if (IS("often")) while (real() < real_start + 1.2) own();
    for (int i = 0; i < (IS("set-up") ? 5 : 60); i++) { usleep(2000); own(); }
    double gained = own() - start;
    gained -= real() - real_start;
    double before = real();
    long long end = (own() + 0.02) * 1e9;
    struct timespec deadline = {end / 1000000000, end % 1000000000};
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT_BITSET, 0, &deadline, 0, ~0);
    printf("%f %f\n", gained, real() - before);
}
"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    (folder / "r.c").write_text(READER)
    subprocess.run(["cc", "-o", "r", "r.c"], cwd=folder, check=True)
    return str(folder / "r")


def leaping(reader, folder, mode, after=0.005):
    return with_leap(Job(reader, [reader, mode], dict(os.environ)), after, folder)


def leaps_and_wait(job):
    """How often its clock leapt, and the real seconds of a wait for 20 ms after that."""
    printed = subprocess.run(job.argv, env=job.env, capture_output=True, check=True).stdout
    gained, waited = map(float, printed.split())
    return round(gained / LEAP), waited


def test_the_clock_leaps_once_and_a_later_wait_keeps_its_length(reader, tmp_path):
    leaps, waited = leaps_and_wait(leaping(reader, tmp_path, "seldom"))
    assert leaps == 1
    assert 0.019 < waited < LEAP


def test_a_clock_of_its_own_leaps_once_too(reader, tmp_path):
    job = with_own_clock(leaping(reader, tmp_path, "seldom"), tmp_path)
    (tmp_path / "clock").write_bytes(bytes(64))
    assert leaps_and_wait(job)[0] == 1
    assert any((tmp_path / "clock").read_bytes())


@pytest.mark.parametrize(
    ("mode", "after"),
    [("set-up", 0.001), ("seldom", 1000), ("often", 1.0), ("child", 0.005)],
)
def test_there_is_no_leap_early_or_where_other_code_could_see_it(reader, tmp_path, mode, after):
    assert leaps_and_wait(leaping(reader, tmp_path, mode, after))[0] == 0
