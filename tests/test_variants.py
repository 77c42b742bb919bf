"""One variant, and many: rankings, sweeps, builds and run numbers."""

import math
from pathlib import Path

import pytest
from simulated import SimulatedMachine, normal_noise, simulate
from support import QUICK, lines, text_of


def noisy(*programs, seed=1):
    return SimulatedMachine(*programs, noise=normal_noise(seed, 0.01), seed=seed)


def size_of(job):
    return float(job.argv[1])


def test_a_ranking_shows_those_that_cannot_be_told_apart():
    report = simulate(noisy(0.03, 0.02, 0.01, 0.02), blocks=20)
    first, second, third, last = report.ranking.ranks
    assert (first.variant, {second.variant, third.variant}, last.variant) == ("c", {*"bd"}, "a")
    assert [rank.ties for rank in report.ranking.ranks] == [(), (3,), (2,), ()]
    assert last.behind.interval[0] < 2 < last.behind.interval[1]
    text = text_of(report)
    assert "slower than" not in text and text.splitlines()[-1].startswith("4. a: ")
    assert max(map(len, text.splitlines())) <= 80


def test_identical_variants_are_seldom_told_apart():
    reports = (simulate(noisy(*[0.02] * 5, seed=seed), blocks=10) for seed in range(60))
    assert sum(any(len(rank.ties) < 4 for rank in r.ranking.ranks) for r in reports) <= 6


def test_only_a_gate_speaks_of_regressions(on):
    def markdown(*flags):
        arguments = "compare", "./a", "./b", "./c", "--blocks", 8, "--format", "markdown", *flags
        return on(noisy(0.01, 0.02, 0.03))(*arguments).out.lower()

    assert "regression" not in markdown() and "regression" in markdown("--max-slowdown", "2%")


@pytest.mark.parametrize(
    "commands",
    [("./a {n}", "./b {n}", "-n", "p=a", "-n", "p=b"), ("./{p} {n}", "--param", "p=a,b")],
)
def test_a_sweep_says_where_the_order_changes(on, commands):
    machine = noisy(lambda job: 1e-5 * size_of(job) ** 2, lambda job: 5e-4 * size_of(job))
    flags = "--param", "n=10,20,50,100", "--blocks", 8, "--export", "out.html"
    outcome = on(machine)("compare", *commands, *flags)
    for text in (outcome.text, Path("out.html").read_text()):
        assert "p=a is faster at n=20, and p=b at n=100" in text and "time against n" in text


def test_a_sweep_claims_no_change_of_order_between_equals(on):
    machine = noisy(*[lambda job: 1e-3 * size_of(job)] * 2)
    outcome = on(machine)("compare", "./a {n}", "./b {n}", "--param", "n=10..20", "--blocks", 8)
    assert "No change of order is proven along n" in outcome.text


def test_a_lone_commands_interval_covers_its_mean():
    found = [
        simulate(noisy(0.02, seed=s), blocks=30).results[0].details.lone_mean for s in range(60)
    ]
    assert sum(abs(alone.mean - 0.02) < alone.half_width for alone in found) >= 54
    assert sum(bool(alone.drift) for alone in found) <= 3


def test_a_lone_commands_drift_is_named_and_widens_its_interval():
    machine = SimulatedMachine(0.02, noise=lambda time: 1 + 0.1 * math.sin(time))
    report = simulate(machine, blocks=300)
    assert "It drifted between" in " ".join(text_of(report).split())
    assert report.results[0].details.lone_mean.half_width > 0.03 * 0.02


def test_a_lone_kernel_is_timed_but_cannot_be_gated(on):
    run = on(SimulatedMachine(kernels=[lambda first, calls: 1e-5 * calls]))
    assert "a has a mean time of 10.0" in run("kernel", "a", "--blocks", 8).text
    assert run("kernel", "a", "--max-slowdown", "2%").refused("--max-slowdown", "two variants")


def test_extracted_figures_have_time_beside_them_and_alone_are_gated(as_json):
    def program(job):
        Path(job.stdout).write_text("100")
        return size_of(job)

    machine = SimulatedMachine(program, program)
    arguments = "compare", "./a 0.01", "./a 0.02", "--extract", r"size=(\d+)", "--blocks", 8
    outcome = as_json(*arguments, "--max-slowdown", "2%", machine=machine)
    assert outcome.code == 0 and outcome.comparison("size", gate="pass")
    assert outcome.comparison(gate=None)["change"] == pytest.approx(1, abs=0.01)
    assert as_json(*arguments, "--max-slowdown=2%", "--metric=wall", machine=machine).code == 1


def test_each_variant_is_built_once_before_everything(abstat):
    build = "echo built {n} >> log; cp /bin/true prog-{n}"
    flags = "--param", "n=1..3", "--build", build, "--setup", "echo setup >> log", *QUICK
    assert abstat("compare", "./prog-{n}", *flags).code == 0
    assert lines("log") == ["built 1", "built 2", "built 3", "setup"]


def test_builds_that_fail_or_overwrite_each_other_are_refused(abstat):
    assert abstat("compare", "true", "true", "--build", "exit 7").refused("--build", "7")
    outcome = abstat("compare", "./prog", "--param", "n=1,2", "--build", "make N={n}")
    assert outcome.refused("--build", "its own path")


@pytest.mark.parametrize("method", ["--slice", "--no-slice"])
@pytest.mark.parametrize("hooks", [(), ("--prepare", "echo $ABSTAT_RUN >> hooks")])
def test_each_run_has_its_number(abstat, method, hooks):
    commands = (f"echo $ABSTAT_RUN >> {side}" for side in "ab")
    flags = "--blocks", 3, "--runs-per-block", 4, "--warmup", 1, "--cpu", "0", method, *hooks
    assert abstat("compare", *commands, *flags).code == 0
    assert lines("a") == lines("b") == [str(n + 1) for n in range(len(lines("a")))]
    assert len(lines("a")) > 12
    assert not hooks or sorted(lines("hooks")) == sorted(2 * lines("a"))
