"""The estimate is the long-run mean cost, for programs that are not steady. All are simulated."""

import functools
import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
import simulated
from simulated import SimulatedMachine, Work, codes, normal_noise, steady
from support import text_of

from abstat.analysis.reports import report_on
from abstat.machine.processes import Run
from abstat.model.pacing import Pacing
from abstat.model.record import Benchmark, Block, Metric, Record, Variant

simulate = functools.partial(simulated.simulate, pacing=Pacing())  # with lives of full length


def moody(seed, usual, chance, rare):
    rng = random.Random(seed)
    return lambda job: rare if rng.random() < chance else usual


def pausing(seed, seconds, chance, pause):
    rng = np.random.default_rng(seed)
    return lambda first, calls: seconds * calls + pause * rng.binomial(calls, chance)


def every(period, seconds, pause):
    return lambda first, calls: (
        seconds * calls + pause * ((first + calls) // period - first // period)
    )


def busy(share):
    return lambda time: share * (time % 2 < 1)


UNSTEADY = {
    "computing": (lambda seed: moody(seed, 0.019, 0.2, 0.05), 0.26),
    "sleeping": (lambda seed: moody(seed, 0.019, 0.2, Work(0.019, sleep=0.03)), 0.25),
    "threads": (lambda seed: moody(seed, 0.02, 0.2, Work(0.02, 0.02, sleep=0.006)), 0.26),
}


def assert_covered(found, truth):
    assert np.mean([c.low <= truth <= c.high for c in found]) >= 0.92
    assert np.mean([c.change for c in found]) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("share", [0, 0.04, 0.5])
@pytest.mark.parametrize("kind", UNSTEADY)
def test_coverage_for_commands_that_are_sometimes_slow(kind, share, trials):
    candidate, truth = UNSTEADY[kind]

    def estimate(seed):
        machine = SimulatedMachine(0.02, candidate(seed), neighbour=busy(share), seed=seed)
        return simulate(machine, blocks=120, cpu="1", seed=seed, runs_per_block=1).comparisons[0]

    assert_covered([estimate(seed) for seed in range(trials)], truth)


@pytest.mark.parametrize("share", [0, 0.5])
def test_coverage_for_a_kernel_that_pauses(share, trials):
    def estimate(seed):
        kernels = steady(1e-5), pausing(seed, 0.8e-5, 0.001, 0.01)
        machine = SimulatedMachine(kernels=kernels, neighbour=busy(share), seed=seed)
        return simulate(machine, max_time=10, seed=seed, runs_per_block=400).comparisons[0]

    assert_covered([estimate(seed) for seed in range(max(trials, 25))], 0.8)


@pytest.mark.parametrize(
    ("kernel", "truth"),
    [
        (every(200_000, 0.15e-6, 0.26), 0.45),  # a flush
        (lambda first, calls: calls * (0.5e-6 if first < 100_000 else 1.3e-6), 0.2),  # a full heap
    ],
)
@pytest.mark.parametrize("plan", [{"max_time": 10}, {"blocks": 30}])
def test_a_cost_that_comes_with_age_is_judged_by_old_workers(kernel, truth, plan):
    machine = SimulatedMachine(kernels=[steady(1e-6), kernel], layout_noise=0.01)
    report = simulate(machine, max_slowdown=0.02, **plan)
    found = report.comparisons[0]
    assert report.gate != "pass" and codes(report) == ["ageing"] and found.change > 0
    assert found.low < truth < found.high
    assert "a worker lived for" in text_of(report) and "the oldest for" in text_of(report)


def test_an_unlucky_long_life_does_not_turn_a_slowdown_into_a_gain():
    """Most processes read +2%, and one in five is far off. So is the long one, which drifts too."""
    young = [1.02, 1.025, 0.93, 1.015, 1.02, 1.11, 1.03, 1.01, 1.02, 1.02] * 3
    old = [0.96, 0.93, 0.93, 0.93, 0.93, 0.93, 0.93, 0.93]
    levels = [{"life": life} for life in range(len(young))]
    levels += [{"life": 99, "stretch": 100 + part, "role": "old"} for part in range(len(old))]

    def variant(name, costs):
        blocks = [
            Block({"wall": (cost,)}, round=5 * number + offset, **level)
            for number, (cost, level) in enumerate(zip(costs, levels, strict=True))
            for offset in range(5)
        ]
        return Variant(name, tuple(blocks))

    sides = variant("a", [1.0] * len(levels)), variant("b", young + old)
    benchmark = Benchmark("k", sides, {"wall": Metric("s")}, mode="kernels")
    plan = simulate(SimulatedMachine(0.01, 0.01), blocks=2).record.plan
    report = report_on(Record((benchmark,), plan))
    assert "ageing" in codes(report) and report.comparisons[0].verdict == "inconclusive"


def test_steady_kernels_are_judged_by_young_workers():
    for seed in range(10):
        kernels, noise = [steady(1e-5)] * 2, normal_noise(seed, 0.05)
        machine = SimulatedMachine(kernels=kernels, layout_noise=0.03, noise=noise, seed=seed)
        report = simulate(machine, max_time=2, seed=seed)
        assert not report.caveats and report.record.benchmarks[0].variants[0].with_role("old")


def test_sets_weigh_as_much_as_their_calls():
    def variant(name, *sets):
        times = [(group, time) for group, own in enumerate(sets) for time in own]
        blocks = (Block({"wall": (t,)}, round=n, life=g) for n, (g, t) in enumerate(times))
        return Variant(name, tuple(blocks))

    variants = variant("a", [1] * 9, [1]), variant("b", [1] * 9, [11])
    record = Record((Benchmark("k", variants, {"wall": Metric("s")}, "kernels"),))
    assert report_on(record).comparisons[0].change == pytest.approx(1)


def test_a_variants_own_threads_are_not_other_work():
    machine = SimulatedMachine(0.02, UNSTEADY["threads"][0](1))
    report = simulate(machine, cpu="1", max_slowdown=0.02)
    assert report.gate == "fail" and "disturbed" not in codes(report)


def test_other_work_is_not_called_sleep_in_a_pipeline():
    pipeline = Work(0.001, threaded=0.05)
    machine = SimulatedMachine(pipeline, pipeline, neighbour=lambda time: 0.75)
    report = simulate(machine, cpu="1", blocks=20)
    assert set(codes(report)) == {"disturbed", "threads"}
    assert "Other work had the core" in report.caveats[0].text
    assert report.comparisons[0].baseline_mean == pytest.approx(0.051, rel=0.03)


def test_a_kernel_that_counts_nothing_does_not_turn_sleep_into_other_work():
    machine = SimulatedMachine(Work(0.002, sleep=0.01), Work(0.002, sleep=0.1))
    machine.distort = lambda run: run._replace(sleeps=0, preemptions=0, delay=0, ran=0)
    report = simulate(machine, blocks=8)
    assert set(codes(report)) == {"off-cpu"} and report.comparisons[0].change == pytest.approx(7.5)


def test_work_that_a_variant_sets_off_elsewhere_keeps_it_from_passing():
    machine = SimulatedMachine(0.02, 0.02, noise=normal_noise(1, 0.005))
    machine.neighbour = lambda time: 0.5 * bool(machine.log and machine.log[-1].argv == ["./b"])
    report = simulate(machine, max_slowdown=0.02)
    assert report.gate == "undecided" and "provoked" in codes(report)


def passes(candidate_for, trials):
    def outcome(seed):
        machine = SimulatedMachine(0.02, candidate_for(seed), noise=normal_noise(seed, 0.01))
        return simulate(machine, max_slowdown=0.02, seed=seed, max_time=20).gate

    return np.mean([outcome(seed) == "pass" for seed in range(trials)])


def test_a_gate_waits_for_rare_slow_runs(trials):
    assert passes(lambda seed: moody(seed, 0.02, 0.02, 0.1), trials) <= 0.1


def test_an_unchanged_command_still_passes(trials):
    assert passes(lambda seed: 0.02, trials) >= 0.9


@pytest.mark.parametrize(
    ("costs", "plan", "runs"),
    [
        ((0.02, 0.02), {}, range(150, 185)),
        ((0.2, 0.2), {}, range(24, 31)),  # a third of the budget
        ((0.02, 0.017), {}, range(8, 12)),
        ((0.02, 0.02), {"blocks": 10}, [10]),
    ],
)
def test_how_soon_a_gate_may_pass(costs, plan, runs):
    machine = SimulatedMachine(*costs, noise=normal_noise(1, 0.002))
    report = simulate(machine, max_slowdown=0.02, **plan)
    n = report.comparisons[0].n
    assert report.gate == "pass" and n in runs
    assert f"rarer than 1 in {n // 3} could have been missed" in " ".join(text_of(report).split())


def test_one_control_that_sleeps_is_followed_up_though_the_turns_show_no_sleep():
    hidden = Work(0.017)
    whole_runs = itertools.cycle([hidden, Work(0.017, sleep=0.01)])

    def candidate(job):
        return replace(next(whole_runs), when_sliced=lambda turn: hidden)

    machine = SimulatedMachine(0.02, candidate, noise=normal_noise(1, 0.002))
    report = simulate(machine, slice=True, max_slowdown=0.02, runs_per_block=1)
    assert report.gate == "fail"


def test_a_sleep_that_is_only_counted_in_turns_is_followed_up():
    """The first controls miss it, and in turns it passes while the other side has the core."""
    hidden = Work(0.017)
    sleeps = itertools.chain([0.0] * 3, itertools.cycle([0.01, 0.01, 0.0]))

    def candidate(job):
        sleep = next(sleeps)
        return Work(0.017, sleep=sleep, when_sliced=lambda turn: replace(hidden, sleep=sleep / 1e6))

    machine = SimulatedMachine(0.02, candidate, noise=normal_noise(1, 0.002))
    report = simulate(machine, slice=True, max_slowdown=0.02, runs_per_block=1)
    assert report.gate == "fail"


def test_a_stop_that_came_too_late_does_not_hide_a_sleep():
    run = Run(pauses=9, missed_stops=4, sleeps=7)
    assert not run.never_slept(sliced=True)
    assert run._replace(sleeps=6).never_slept(sliced=True)


def test_a_command_that_sleeps_in_half_its_runs_is_not_sliced():
    machine = SimulatedMachine(0.02, moody(2, 0.017, 0.5, Work(0.017, sleep=0.01)))
    assert simulate(machine, slice=True, blocks=30).record.benchmarks[0].takes_turns is False


def test_a_time_that_depends_on_the_run_before_gets_a_caveat():
    def tool(cost):
        def run(job):
            return cost if machine.log[-2:-1] and machine.log[-2].argv == job.argv else cost + 0.05

        return run

    machine = SimulatedMachine(tool(0.04), tool(0.03), noise=normal_noise(1, 0.02))
    report = simulate(machine, blocks=30)
    assert "carry-over" in codes(report) and "depends on what ran before" in text_of(report)
