"""The real executors, scheduler and analysis, against a known truth."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest
from simulated import (
    SimulatedMachine,
    Work,
    by_metric,
    codes,
    laptop_ghz,
    normal_noise,
    simulate,
    steady,
)
from support import text_of

from abstat.errors import AbstatError
from abstat.machine.processes import Job, Request
from abstat.measure.rounds import draw_rounds

RUN = 0.4  # 30 rounds then span the laptop's first two long phases


def laptop(*programs, **settings):
    return SimulatedMachine(*programs, ghz=laptop_ghz, noise=normal_noise(3, 0.005), **settings)


def test_timing_all_of_a_then_all_of_b_reports_the_drift():
    launcher = laptop(RUN, RUN).launcher()
    a, b = (launcher.run(Request([Job(name, [name], {})], 30)) for name in ("./a", "./b"))
    assert sum(run.elapsed for run in b) / sum(run.elapsed for run in a) - 1 > 0.10


def test_alternating_reports_no_difference_and_no_caveat():
    report = simulate(laptop(RUN, RUN), blocks=30)
    assert {c.verdict for c in report.comparisons} == {"inconclusive"}
    assert not report.caveats
    assert "no difference found; any is between" in " ".join(text_of(report).split())


def test_an_inconclusive_run_says_what_would_narrow_it():
    text = text_of(simulate(SimulatedMachine(0.05, 0.05), blocks=100, warmup=0))
    assert "about 30 s more" in text and "--slice" in text


def test_a_true_two_percent_is_recovered():
    found = by_metric(simulate(laptop(RUN, 1.02 * RUN), blocks=30))
    for metric in ("wall", "cycles"):
        assert found[metric].verdict == "worse"
        assert found[metric].low < 0.02 < found[metric].high < 0.035


def test_a_variant_that_lowers_its_own_clock():
    report = simulate(laptop(RUN, Work(RUN, clock=0.87)), blocks=30)
    found = by_metric(report)
    assert found["wall"].change == pytest.approx(1 / 0.87 - 1, abs=0.015)
    assert found["cycles"].verdict == "inconclusive"
    assert codes(report) == ["clocks-differ"]


def test_the_text_fits_eighty_columns_and_ends_on_the_answer():
    text = text_of(simulate(laptop(RUN, 1.1 * RUN), blocks=30), verbose=True)
    assert max(map(len, text.splitlines())) <= 80
    assert text.rpartition("\n\n")[2].startswith("b is 10.")


@pytest.mark.parametrize("variants", [2, 3, 5])
def test_rounds_form_latin_squares_that_follow_the_seed(variants):
    def orders(seed):
        rounds = draw_rounds(variants, random.Random(seed))
        return [round.order for round in itertools.islice(rounds, 20 * variants)]

    for square in np.array(orders(1)).reshape(20, variants, variants):
        assert all(sorted(line) == list(range(variants)) for line in (*square, *square.T))
    assert orders(1) == orders(1) != orders(2)


def test_with_no_count_it_fills_the_budget_but_takes_at_least_eight_rounds():
    for seconds, rounds in ((0.05, 99), (10, 8)):
        report = simulate(SimulatedMachine(seconds, seconds), max_time=10, warmup=0)
        assert report.comparisons[0].n == rounds


def test_short_commands_are_repeated_to_fill_a_block():
    variants = simulate(SimulatedMachine(0.001, 0.003), blocks=4).record.benchmarks[0].variants
    assert {block.runs for variant in variants for block in variant.measured} == {10}


def test_a_slow_round_is_never_set_aside_for_its_value():
    costs = itertools.chain([50 * RUN], itertools.repeat(RUN))
    report = simulate(SimulatedMachine(RUN, lambda job: next(costs)), blocks=10, warmup=0)
    assert all(len(v.measured) == len(v.blocks) == 10 for v in report.record.benchmarks[0].variants)


def test_a_machine_that_is_always_busy_gets_a_caveat():
    report = simulate(laptop(RUN, RUN, neighbour=lambda time: 0.5), blocks=10)
    assert report.comparisons[0].n == 10
    assert codes(report) == ["disturbed"]


def test_two_clusters_get_a_caveat():
    rng = random.Random(1)
    machine = SimulatedMachine(RUN, RUN, noise=lambda time: rng.choice([1, 4]))
    assert set(codes(simulate(machine, blocks=30))) == {"clusters"}


def test_work_that_only_the_first_run_does_points_to_prepare():
    costs = itertools.chain([0.5], itertools.repeat(0.01))
    (caveat,) = simulate(SimulatedMachine(0.01, lambda job: next(costs)), blocks=3).caveats
    assert caveat.code == "clusters" and "--prepare" in caveat.text


def test_a_command_that_does_nothing_is_at_the_floor():
    assert codes(simulate(SimulatedMachine(0.0006, 0.0006), blocks=8)) == ["floor"]


def test_sleep_counts_in_time_and_not_in_cycles():
    report = simulate(SimulatedMachine(Work(0.002, sleep=0.01), Work(0.002, sleep=0.1)), blocks=8)
    found = by_metric(report)
    assert (found["wall"].change, found["cycles"].change) == pytest.approx((7.5, 0))
    assert set(codes(report)) == {"off-cpu"}


def test_a_parallel_command_is_not_pinned_unless_a_core_is_named():
    def compare(**settings):
        return simulate(SimulatedMachine(0.1, Work(0.001, threaded=0.1)), blocks=8, **settings)

    free, pinned = compare(), compare(cpu="1")
    assert codes(free) == ["several-cores"] and by_metric(free)["wall"].change < -0.45
    assert codes(pinned) == ["threads"] and by_metric(pinned)["wall"].change == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("error", "ended"), [(KeyboardInterrupt, "interrupted"), (AbstatError("x"), "failed")]
)
def test_an_unfinished_round_is_dropped_and_the_rest_kept(error, ended):
    def program(job):
        if len(machine.log) == 14:  # two runs look for a set time
            raise error
        return RUN

    machine = SimulatedMachine(program, program)
    report = simulate(machine, blocks=30, max_slowdown=0.02, warmup=0)
    assert (report.record.ended, report.comparisons[0].n, report.gate) == (ended, 5, "undecided")


def test_precision_stops_early_once_the_interval_is_that_narrow():
    machine = SimulatedMachine(0.03, 0.03, noise=normal_noise(1, 0.04))
    found = simulate(machine, precision=0.01, max_time=1000).comparisons[0]
    assert 0.007 < (found.high - found.low) / 2 <= 0.01
    assert found.method == "sequential paired t"


def test_kernels_are_sampled_by_sets_of_workers():
    machine = SimulatedMachine(kernels=[steady(1e-6), steady(1.05e-6)], layout_noise=0.02)
    report = simulate(machine, max_time=5)
    found, blocks = report.comparisons[0], report.record.benchmarks[0].variants[0].measured
    assert found.low < 0.05 < found.high < 0.065
    assert found.n == len({block.group for block in blocks}) < len(blocks) / 10


def test_every_worker_is_warmed_as_long_as_the_first_needed():
    def jit(first, calls):
        return 1e-5 * calls + 0.005 * len(range(first, min(first + calls, 5)))

    report = simulate(SimulatedMachine(kernels=[steady(1e-5), jit]), blocks=8, runs_per_block=1)
    assert codes(report) == ["first-call"] and report.comparisons[0].change == pytest.approx(0)


def test_page_faults_and_context_switches_are_shown_judged_and_tracked(on):
    run = on(SimulatedMachine(Work(0.1, faults=100), Work(0.1, sleep=0.01, faults=150)))
    compare = "compare", "./a", "./b", "--blocks", 4
    assert "page faults" not in run(*compare).text
    verbose = run(*compare, "--verbose").text
    assert "+ page faults 150" in verbose and "x context switches 1" in verbose
    for metric, change in (("page_faults", 0.5), ("context_switches", 1.0)):
        judged = run(*compare, "--metric", metric, "--max-slowdown", "5%", "--format", "json")
        assert judged.code == 1 and judged.comparison(metric, gate="fail")["change"] == change
    run("track", "./b", "--to", "perf.jsonl", "--blocks", 4)
    figures = json.loads(Path("perf.jsonl").read_text())["points"][0]["figures"]
    assert (figures["page_faults"]["mean"], figures["context_switches"]["mean"]) == (150, 2)
