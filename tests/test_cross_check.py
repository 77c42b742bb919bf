"""Each trick is checked against the plain program, on the simulated machine."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from simulated import SimulatedMachine, Work, codes, normal_noise, simulate
from support import text_of, write

from abstat.analysis.reports import report_on
from abstat.machine.footprint import Footprint
from abstat.model.specs import CommandSpec, CommandVariant, Settings
from abstat.render.documents import as_text, rendering_of
from abstat.session import Session


class Relinked:
    """Each side's cost as built, and when relinked. Every layout has luck of its own."""

    paired, only_for_failures, why_fixed, layout = True, False, None, None

    def __init__(self, as_built, relinked, luck=0.02, seed=1):
        rng = random.Random(seed)
        self.costs = {None: as_built}
        for layout in range(48):
            shared = rng.gauss(1, luck)
            self.costs[layout] = [cost * shared * rng.gauss(1, luck / 4) for cost in relinked]

    def align(self):
        return False

    def prepare(self, seed):
        return 48

    def arrange(self, layout):
        self.layout = layout

    def exchange(self, used):
        return False


def drifting(seed, noise):
    """A speed that jumps by up to a fifth every second or so, with noise on top."""
    rng = random.Random(seed)
    speeds = [rng.uniform(1, 1.2) for _ in range(200)]
    return lambda time: speeds[int(time * 0.8) % 200] * rng.gauss(1, noise)


def check(layouts, seed=1, noise=None, sliced=False, **settings):
    programs = [
        lambda job, side=side: 0.03 * layouts.costs[layouts.layout][side] for side in (0, 1)
    ]
    machine = SimulatedMachine(*programs, noise=noise or normal_noise(seed, 0.01), seed=seed)
    variants = [CommandVariant(text=text, name=text[2:], base_env={}) for text in machine.programs]
    spec = CommandSpec(name="row", variants=variants, slice=sliced)
    settings = Settings(**{"seed": seed, "max_slowdown": 0.02, **settings})
    session = Session(machine, settings)
    return session.judge(session.record([spec], layouts={"row": layouts}))


@pytest.mark.parametrize(
    ("as_built", "relinked", "gate"),
    [
        ((1, 1.9), (1, 1), "fail"),  # another program was swapped in
        ((1, 1.2), (1.2, 1.2), "undecided"),  # a hot group was scattered
        ((1, 1), (3, 3), "pass"),  # both sides alike, so that their ratio shows nothing
        ((1, 1), (1, 1.2), "pass"),  # only the relinking made it slower
    ],
)
def test_layouts_are_given_up_when_a_side_is_not_itself(as_built, relinked, gate):
    report = check(Relinked(as_built, relinked))
    (benchmark,) = report.record.benchmarks
    assert report.gate == gate and benchmark.layouts is None
    assert report.comparisons[0].change == pytest.approx(as_built[1] - 1, abs=0.03)
    text = " ".join(text_of(report).split())
    assert "Layouts were given up, since" in text and "only moved" not in text


@pytest.mark.parametrize(("as_built", "gate"), [(1.3, "pass"), (1.9, "fail")])
def test_a_build_may_be_as_unlucky_as_some_layouts_are(as_built, gate):
    layouts = Relinked((1, as_built), (1, 1))
    rng = random.Random(1)
    for four in range(0, 48, 4):
        layouts.costs[four + rng.randrange(4)] = (1.3, 1.3)
    report = check(layouts)
    assert report.gate == gate
    assert ("only moved" in " ".join(text_of(report).split())) == (gate == "pass")


def test_an_objection_that_was_not_acted_on_withholds_the_pass():
    record = check(Relinked((1, 1), (1, 1)), blocks=30).record
    (benchmark,) = record.benchmarks

    def halved(block):
        return replace(block, readings={"wall": (0.015,)}) if block.role == "built" else block

    variants = [replace(v, blocks=tuple(map(halved, v.blocks))) for v in benchmark.variants]
    record = replace(record, benchmarks=(replace(benchmark, variants=tuple(variants)),))
    report = report_on(record)
    assert report.gate == "undecided" and report.findings[0].withheld_by.code == "witness"


def test_it_seldom_objects_to_sound_measurements(trials):
    objections = 0
    for seed in range(2 * trials):
        rng = random.Random(seed)
        as_built = [rng.gauss(1, 0.04) for _ in "ab"]
        layouts = Relinked(as_built, (1, 1), luck=0.04, seed=seed)
        report = check(layouts, seed, drifting(seed, 0.03), sliced=True, max_time=5)
        (benchmark,) = report.record.benchmarks
        objections += bool(benchmark.layouts_given_up or " reads " in (benchmark.unsliced or ""))
    assert objections <= 0.02 * 2 * trials


@pytest.mark.parametrize(("as_built", "luck"), [((1, 0.62), 0.5), ((1, 1.06), 0.3)])
def test_only_moved_is_not_said_while_the_layouts_leave_it_open(as_built, luck):
    layouts = Relinked(as_built, (1, 1))
    for layout in range(48):
        layouts.costs[layout] = (1, 1 + luck * (-1) ** layout)
    text = " ".join(text_of(check(layouts, blocks=8)).split())
    assert "only moved" not in text and "% to " in text.partition("as built ")[2].partition(";")[0]


def test_turns_are_given_up_when_they_slow_both_sides_alike():
    work = Work(0.03, when_sliced=lambda turn: Work(0.04))
    machine = SimulatedMachine(work, work, noise=normal_noise(1, 0.01))
    machine.footprint = lambda job: Footprint()
    report = simulate(machine, max_time=5)
    assert "in turns, and" in report.record.benchmarks[0].method
    assert report.comparisons[0].baseline_mean == pytest.approx(0.03, rel=0.02)


def test_short_blocks_are_given_up_when_they_hide_a_slowdown():
    def with_cold_start(cost):
        return lambda first, calls: 3e-4 + cost * calls

    machine = SimulatedMachine(kernels=[with_cold_start(1e-6), with_cold_start(1.1e-6)])
    report = simulate(machine, max_time=5)
    assert "in long blocks, since" in report.record.benchmarks[0].method
    assert report.comparisons[0].change == pytest.approx(0.1, abs=0.01)


def test_the_witness_of_workers_costs_little():
    machine = SimulatedMachine(kernels=[lambda first, calls: 1e-6 * calls] * 2)
    (benchmark,) = simulate(machine, max_time=5).record.benchmarks
    plain = [block for variant in benchmark.variants for block in variant.with_role("plain")]
    assert 0 < sum(block.runs * block.readings["wall"][0] for block in plain) < 0.05 * 5
    assert benchmark.method is None


@pytest.mark.parametrize("costs", [(1e-9, 1e-9), (1e-6, 1e-9)])
def test_no_more_than_the_empty_loop_never_passes(costs):
    kernels = [lambda first, calls, cost=cost: 0.99 * cost * calls for cost in costs]
    report = simulate(SimulatedMachine(kernels=kernels), blocks=8, max_slowdown=10)
    assert report.gate == "undecided" and "no-time" in codes(report)


def test_a_file_of_zeros_never_passes(abstat):
    files = [write(name, "BenchmarkA-4 10 0 ns/op\n" * 5) for name in ("old", "new")]
    outcome = abstat("report", *files, "--max-slowdown", "2%")
    assert outcome.code == 3 and "no time was measured" in outcome.text


def moody(seed, usual, chance=0.0, extra=0.0):
    rng = random.Random(seed)
    return lambda job: usual + extra * (rng.random() < chance)


def test_removing_a_rare_stall_seldom_fails(trials):
    def gate(seed):
        programs = moody(seed, 0.02, 0.03, 0.1), moody(seed, 0.021)
        machine = SimulatedMachine(*programs, noise=normal_noise(seed, 0.005))
        return simulate(machine, max_slowdown=0.02, seed=seed, max_time=20).gate

    assert np.mean([gate(seed) == "fail" for seed in range(trials)]) <= 0.1


def test_a_large_failure_does_not_wait_and_a_small_one_does():
    def rounds(slowdown):
        machine = SimulatedMachine(0.02, 0.02 * (1 + slowdown), noise=normal_noise(1, 0.005))
        report = simulate(machine, max_slowdown=0.02)
        assert report.gate == "fail"
        return report.comparisons[0].n

    assert rounds(0.2) == 8 and rounds(0.06) >= 150


def test_a_small_failure_that_was_cut_short_is_undecided(abstat):
    machine = SimulatedMachine(0.02, 0.0212, noise=normal_noise(1, 0.005))
    report = simulate(machine, max_slowdown=0.02, max_time=1)
    saved = json.loads(as_text(rendering_of(report), "json"))
    assert report.gate == "fail"
    saved["ended"] = "interrupted"
    assert abstat("report", write("new.json", json.dumps(saved))).code == 3


def test_a_large_slowdown_on_a_busy_core_keeps_its_turns_under_a_gate():
    noise = normal_noise(1, 0.2)
    machine = SimulatedMachine(0.3, 0.375, noise=noise, neighbour=lambda time: 0.7)
    machine.footprint = lambda job: Footprint()
    report = simulate(machine, max_slowdown=0.2)
    assert report.gate == "fail" and report.record.benchmarks[0].takes_turns
