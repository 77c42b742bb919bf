"""One leap of its clock ends a run of libtest early, and no benchmark's verdict rests on it."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from local_revision import figures, output_of
from support import commit, git, lines, write

from abstat.machine.own_clock import preloading, with_own_clock
from abstat.machine.processes import Job
from abstat.model.specs import ToolRow
from abstat.tools.cargo import libtest
from abstat.tools.cargo.tool import Cargo
from abstat.tools.harness import ShortcutFailed, Work

# It reads the clock as often as libtest does in three batches, and prints what it saw.
READER = r"""
#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (argc > 1) execl(argv[0], "another", (char *)0);
    for (int i = 0; i < 3 + 3 * 202 + 1; i++) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        printf("%lld\n", t.tv_sec * 1000000000LL + t.tv_nsec);
    }
}
"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    (folder / "r.c").write_text(READER)
    subprocess.run(["cc", "-o", "r", "r.c"], cwd=folder, check=True)
    return str(folder / "r")


def leaping(argv, folder, after):
    command = libtest.command(ToolRow(name="a", program=argv[0]), Work(after), folder)
    return Job(argv[0], argv, preloading({**os.environ, **command.env}, command.preload, folder))


def seen_by(job):
    printed = subprocess.run(job.argv, env=job.env, capture_output=True, check=True).stdout
    return np.array(printed.split(), np.int64)


@pytest.mark.parametrize("has_own_clock", [False, True])
def test_only_the_ends_of_the_trial_and_of_one_batch_are_moved(reader, tmp_path, has_own_clock):
    job = leaping([reader], tmp_path, after=0)
    if has_own_clock:
        job = with_own_clock(job, tmp_path)
        (tmp_path / "clock").write_bytes(bytes(64))
    moved = seen_by(job) - np.fromfile(tmp_path / libtest.CLOCK_READINGS, np.int64)
    assert list(np.flatnonzero(moved)) == [2, 204]
    assert moved[2] >= 1e6 and moved[204] > 3e9


def test_there_is_no_leap_before_its_time(reader, tmp_path):
    seen = seen_by(leaping([reader], tmp_path, after=1000))
    assert list(seen[3:]) == list(np.fromfile(tmp_path / libtest.CLOCK_READINGS, np.int64)[3:])


def test_a_program_that_it_starts_does_not_leap(reader, tmp_path):
    seen = seen_by(leaping([reader, "start another"], tmp_path, after=0))
    assert (np.diff(seen) >= 0).all() and not (tmp_path / libtest.CLOCK_READINGS).exists()


def read_with(folder, samples, extra_readings=0, leaps=True, printed="100.00"):
    """What is made of a printed median of 100 ns, after a batch that ended with these samples."""
    steps = [1] * (4 + 100 + extra_readings)
    for sample in samples:
        steps += [1, sample]
    np.cumsum([*steps, 1, 1], dtype=np.int64).tofile(folder / libtest.CLOCK_READINGS)
    row = ToolRow(name="a", program="p", directory=".", selector="a")
    row = row if leaps else libtest.without_leap(row)
    return libtest.read(row, output_of(f"test a ... bench: {printed} ns/iter (+/- 0)\n"), folder)


def test_a_stall_in_one_sample_is_in_the_figure(tmp_path):
    results = read_with(tmp_path, [51_000] + [1000] * 49)
    assert figures(results, "a") == pytest.approx({"wall": 200e-9})


@pytest.mark.parametrize(("sample", "seconds", "step"), [(14, 2.8e-9, 0), (1000, 2e-9, 1e-9)])
def test_whole_nanoseconds_give_the_true_figure_or_are_coarse(tmp_path, sample, seconds, step):
    results = read_with(tmp_path, [sample] * 50, printed="2")
    assert figures(results, "a") == pytest.approx({"wall": seconds}, rel=1e-6, abs=0)
    assert results.benchmarks["a"].metrics["wall"].step == step


@pytest.mark.parametrize("extra", [1, 2, 301, 602])
def test_readings_by_the_benchmark_leave_the_median_as_it_is(tmp_path, extra):
    with pytest.raises(ShortcutFailed):
        read_with(tmp_path, [51_000] + [1000] * 49, extra)
    results = read_with(tmp_path, [51_000] + [1000] * 49, extra, leaps=False)
    assert figures(results, "a") == pytest.approx({"wall": 100e-9})


def test_a_benchmark_that_never_iterates_is_named(tmp_path):
    np.arange(2, dtype=np.int64).tofile(tmp_path / libtest.CLOCK_READINGS)
    row = ToolRow(name="a", program="p", directory=".", selector="a")
    results = libtest.read(row, output_of("test a ... bench: 0.00 ns/iter (+/- 0.00)\n"), tmp_path)
    assert not results.benchmarks and "never calls Bencher::iter" in results.notes[0].text


# Each run logs its iterations, which differ too much for libtest to be content before 3 s.
BENCH = """#![feature(test)]
extern crate test;
use std::{io::Write, time::*};
#[bench] fn row(bencher: &mut test::Bencher) {
    let log = std::env::var("LOG").unwrap();
    let runs = std::fs::read_to_string(&log).unwrap().lines().count();
    let mut calls = 0;
    %s
    writeln!(std::fs::File::options().append(true).open(log).unwrap(), "{calls}").unwrap();
}
"""
UNSTEADY = """bencher.iter(|| {
    calls += 1;
    std::thread::sleep(Duration::from_millis(1 + calls % 2));
});"""
# It stands in for libtest's own readings, and so ends at once with or without a leap.
READS_THE_CLOCK = """
    let began = Instant::now();
    if runs < %d { for _ in 0..203 { Instant::now(); } }
    else if std::env::var("ABSTAT_LEAP_IN").is_ok() { %s }
    else { calls = 1; }"""
needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="Rust is not installed")


@pytest.fixture
def no_reference(monkeypatch):
    """libtest's own run takes seconds, and would be in the log."""
    monkeypatch.setattr(Cargo, "run_as_author", lambda *_: {})


def check_crate(as_json, scratch, body):
    log = scratch / "log"
    log.write_text("")
    write("Cargo.toml", '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n')
    write("src/lib.rs", BENCH % body)
    write(
        "abstat.toml",
        f"[benchmarks.s]\ncargo = ''\nenv = {{ RUSTC_BOOTSTRAP = '1', LOG = '{log}' }}",
    )
    commit()
    git("switch", "-c", "topic")
    write("src/lib.rs", BENCH % f"test::black_box(1); {body}")
    outcome = as_json("check", "--blocks", 3, "--no-slice", "--no-explain", "--layouts", 1)
    return outcome, lines(log)


@needs_cargo
def test_libtest_is_ended_after_one_batch(as_json, repository, scratch, no_reference):
    outcome, calls = check_crate(as_json, scratch, UNSTEADY)
    assert set(calls) == {str(1 + 50 + 50 * 5)}
    assert outcome.json["comparisons"][0]["baseline_mean"] > 0.001


@needs_cargo
@pytest.mark.parametrize("on_a_leap", ["", "panic!()"])
@pytest.mark.parametrize("first_run", [0, 8])
def test_a_row_that_reads_the_clock_starts_over_with_no_leap(
    as_json, repository, scratch, no_reference, first_run, on_a_leap
):
    outcome, calls = check_crate(as_json, scratch, READS_THE_CLOCK % (first_run, on_a_leap))
    assert outcome.code != 2 and outcome.json["comparisons"][0]["n"] == 3
    assert calls[:first_run] == ["0"] * first_run
    assert calls[-6:] == ["1"] * 6


def test_each_benchmark_of_a_reference_run_leaps_after_its_first_batch(reader, tmp_path):
    words = " ".join(libtest.brief_assignments(0, tmp_path))
    seen = seen_by(Job("sh", ["sh", "-c", f'env {words} "$1"', "sh", reader], os.environ))
    moved_back = np.flatnonzero(np.diff(seen) < -1e9)
    assert list(moved_back) == [204, 408]  # each has two readings for its trial, and one batch
