import math
import os

import numpy as np
import pytest
from bare import Clock, Times, judged, trial
from scipy import stats
from simulated import SimulatedMachine, Work, normal_noise, simulate
from support import column, write

from abstat.measure.scheduler import RowGroup
from abstat.model.plan import Plan


def suite(seed, slowdowns, **plan):
    costs = [(1 / 30, (1 + slowdown) / 30) for slowdown in slowdowns]
    plan = {"seed": seed, "margin": 0.02, "sequential": True, "blocks": 100, **plan}
    plan["stopping"] = "looks"
    return trial(costs, normal_noise(seed, 0.03), **plan)


def share(outcome, runs, slowdowns, **plan):
    return np.mean([suite(seed, slowdowns, **plan).gate == outcome for seed in range(runs)])


def test_fifty_benchmarks_at_the_margin_fail_no_more_often_than_one_would():
    assert share("fail", int(os.environ.get("ABSTAT_TEST_SUITES", "10")), [0.02] * 50) <= 0.05


def test_one_just_beyond_the_margin_rarely_passes():
    assert share("pass", 300, [0.0201]) <= 0.05


def test_six_percent_is_caught_alone_and_among_fifty():
    assert share("fail", 100, [0.06]) > 0.9
    assert share("fail", 10, [0.06] + [-0.05] * 49) > 0.9


def test_time_goes_to_the_undecided():
    clear, close = suite(1, [-0.3, 0.02], blocks=None, max_time=30).comparisons
    assert (clear.gate, close.gate) == ("pass", "undecided")
    assert clear.n < 12 and close.n > 400


def test_the_bounds_are_one_sided_with_the_lower_shared_across_the_suite():
    report = suite(1, [0.05, 0, 0, 0], sequential=False, blocks=20)
    a, b = (
        np.array([x.readings["wall"][0] for x in v.measured])
        for v in report.record.benchmarks[0].variants
    )
    found = report.comparisons[0]
    for bound, side, level in (
        (found.slowdown_at_least, "greater", 0.05 / 4),
        (found.slowdown_at_most, "less", 0.05),
    ):
        assert stats.ttest_1samp(b - (1 + bound) * a, 0, alternative=side).pvalue == pytest.approx(
            level
        )


def test_a_caveat_on_the_judged_metric_turns_a_pass_into_undecided():
    def outcome(metric):
        machine = SimulatedMachine(0.03, Work(0.03, clock=1.2))
        return simulate(machine, blocks=10, max_slowdown=0.02, metric=metric).gate

    assert (outcome("wall"), outcome("cycles")) == ("pass", "undecided")


@pytest.fixture
def gate(abstat):
    def call(old, new, *flags):
        return abstat(
            "report", column("old", old), column("new", new), "--max-slowdown", "2%", *flags
        )

    return call


STEADY = [100, 100.1, 99.9, 100.2]


def test_a_big_speed_up_passes_and_the_reverse_fails(gate):
    fast = [value / 10 for value in STEADY]
    assert gate(STEADY, fast).code == 0
    failed = gate(fast, STEADY)
    assert failed.code == 1
    assert "at least +8" in failed.text and failed.out.rpartition("\n\n")[2].startswith("FAIL")


@pytest.mark.parametrize(
    ("flags", "code"),
    [((), 3), *((("--undecided", k), v) for k, v in {"pass": 0, "fail": 1, "skip": 125}.items())],
)
def test_noise_too_large_to_decide(gate, flags, code):
    outcome = gate([80, 100, 120], [85, 100, 125], *flags)
    assert outcome.code == code and "UNDECIDED" in outcome.out


def test_higher_is_better_is_judged_the_right_way_round(gate):
    more = [value * 2 for value in STEADY]
    assert gate(STEADY, more, "--higher-is-better", "value").code == 0
    assert gate(more, STEADY, "--higher-is-better", "value").code == 1


def test_one_sample_never_passes(gate):
    assert gate([100], [50]).code == 3


def test_measuring_nothing_is_an_error(gate, abstat):
    assert gate(STEADY, STEADY, "--filter", "absent").refused("--filter")
    assert gate(STEADY, STEADY, "--metric", "rss").refused("--metric rss")
    assert abstat("report", "old", "--max-slowdown", "2%").refused("nothing was judged")
    assert abstat("compare", "true", "true", "--metric", "wal").refused("--metric wal")
    assert abstat("report", "old", "new", "--max-slowdown", "0.02").refused("2%")


def test_allocations_that_rise_from_zero_fail_with_absolute_values(abstat):
    old, new = (write(f"{n}.txt", f"BenchmarkA-4 10 50 ns/op {n} allocs/op\n" * 5) for n in (0, 3))
    flags = "--max-slowdown", "2%", "--metric", "allocs/op"
    outcome = abstat("report", old, new, *flags)
    assert outcome.code == 1 and "0 to 3.000" in outcome.text
    assert abstat("report", old, old, *flags).code == 0


def test_markdown_leads_with_the_outcome_and_goes_to_the_job_summary(abstat, monkeypatch, scratch):
    def results(name, slow):
        rows = (
            f"Benchmark{b} 1 {t * (slow if b == 'Slow' else 1)} ns/op\n"
            for b in ("Same", "Slow")
            for t in STEADY
        )
        return write(name, "".join(rows))

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", write("summary", "earlier\n"))
    page = abstat(
        "report", results("a", 1), results("b", 2), "--max-slowdown", "2%", "--format", "markdown"
    ).out
    assert page.startswith("**FAIL")
    assert (
        page.index("Regressions")
        < page.index("| Slow")
        < page.index("<details>")
        < page.index("| Same")
    )
    assert (scratch / "summary").read_text() == f"earlier\n{page}\n"


@pytest.mark.parametrize(("sign", "wrong"), [(-1, "fail"), (1, "pass")])
def test_skewed_differences_at_the_margin_seldom_give_a_verdict(sign, wrong):
    def gate(seed):
        rng = np.random.default_rng(seed)
        clock = Clock()
        times = Times("b", (0.03, 0.0306), lambda time: 1.0, clock)
        times.extra = lambda: 0.0006 * sign * (rng.lognormal() - math.exp(0.5))
        plan = Plan(seed=seed, margin=0.02, sequential=True, stopping="looks", max_time=30)
        return judged([RowGroup(times)], plan, clock).gate

    assert np.mean([gate(seed) == wrong for seed in range(50)]) <= 0.1


@pytest.mark.parametrize(
    ("rows", "accepted"),
    [
        (("sha", "sha-256", "sha/small"), ["sha", "sha/small"]),
        (("sha-8", "sha-256-8", "sha/small-8"), ["sha-8", "sha/small-8"]),
    ],
)
def test_accepting_a_name_covers_only_it_and_what_is_below_it(as_json, rows, accepted):
    def results(name, time):
        return write(name, "".join(f"BenchmarkHash/{row} 1 {time} ns/op\n" * 3 for row in rows))

    files = results("old", 100), results("new", 200)
    outcome = as_json(
        "report", *files, "--max-slowdown", "2%", "--accept", "sha", "--accept", "md5"
    )
    found = [c["benchmark"] for c in outcome.json["comparisons"] if c["accepted"]]
    assert outcome.code == 1 and found == [f"Hash/{row}" for row in accepted]
    assert "warning: accepting 'md5' has no effect" in outcome.err
