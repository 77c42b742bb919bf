"""Caveats weigh as much as they could explain, and the answer speaks of what was asked."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from bare import trial
from simulated import SimulatedMachine, Work, codes, normal_noise, simulate
from support import FIXTURES, QUICK, column, text_of, write

from abstat.analysis.reports import report_on
from abstat.formats import saved


def gated(baseline, candidate, noise=0.003, **settings):
    machine = SimulatedMachine(baseline, candidate, noise=normal_noise(1, noise))
    return simulate(machine, max_slowdown=0.02, **settings)


def disturbed(report, share):
    (benchmark,) = report.record.benchmarks

    def with_loss(variant):
        met = ((b, replace(b.conditions, lost=share * b.conditions.span)) for b in variant.blocks)
        return replace(variant, blocks=tuple(replace(b, conditions=c) for b, c in met))

    benchmark = replace(benchmark, variants=tuple(map(with_loss, benchmark.variants)))
    return report_on(replace(report.record, benchmarks=(benchmark,)))


def test_a_doubt_smaller_than_the_gain_does_not_block_a_pass():
    reports = {
        "slice-cache": gated(0.1, Work(0.073, rss=9_000_000), 0.06, slice=True, blocks=20),
        "disturbed": disturbed(gated(0.1, 0.075, blocks=20), 0.07),
        "floor": gated(0.00095, 0.0005, blocks=20),
    }
    assert all(r.gate == "pass" and codes(r) == [code] for code, r in reports.items())


@pytest.mark.parametrize(("times_the_floor", "gate"), [(1.5, "undecided"), (2.5, "pass")])
def test_a_kernel_near_the_floor_passes_if_its_own_work_is_the_most_of_it(times_the_floor, gate):
    record = gated(0.1, 0.1, blocks=20).record
    (benchmark,) = record.benchmarks
    benchmark = replace(benchmark, mode="kernels", floor=0.1 / times_the_floor)
    report = report_on(replace(record, benchmarks=(benchmark,)))
    assert "floor" in codes(report) and report.gate == gate


def test_a_doubt_widens_the_bound_and_the_last_line_names_it():
    clean = gated(0.1, 0.1, blocks=20)
    doubted = disturbed(clean, 0.07)
    widened = (1 + clean.comparisons[0].slowdown_at_most) / 0.93 - 1
    assert doubted.comparisons[0].slowdown_at_most == pytest.approx(widened, abs=1e-4)
    last = " ".join(text_of(doubted).rpartition("UNDECIDED")[2].split())
    assert (clean.gate, doubted.gate) == ("pass", "undecided")
    assert "(disturbed)" in last and last.endswith("choose another core with --cpu.")


def test_no_caveat_is_blamed_where_none_blocks_the_pass(abstat):
    # With no known direction, an interval that reaches below the margin leaves it undecided.
    old = write("old", "score\n100\n101\n99\n100\n")
    new = write("new", "score\n97\n99\n98\n98\n")
    outcome = abstat("report", old, new, "--max-slowdown", "2%")
    assert "neither proven nor ruled out" in outcome.text
    assert "a caveat undermines it" not in outcome.text


def test_measuring_stops_when_more_rounds_cannot_help():
    report = gated(0.0006, 0.0006)
    assert report.gate == "undecided" and report.comparisons[0].n < 12


def ageing_record():
    """A saved record whose old workers are 27% slower, and its variants, to be changed in place."""
    document = json.loads((FIXTURES / "91a210e/lives-ageing.json").read_text())
    return document, document["benchmarks"][0]["variants"]


def test_old_workers_are_paired_by_round_even_if_one_side_lacks_a_block():
    document, (_, candidate) = ageing_record()
    old = [block for block in candidate["blocks"] if block.get("aside") == "old"]
    candidate["blocks"].remove(old[-1])
    report = report_on(saved.read(document))
    assert codes(report) == ["ageing"]
    assert report.gate == "fail"


def test_a_long_life_is_judged_by_its_stretches_wherever_it_comes():
    document, variants = ageing_record()
    expected = report_on(saved.read(document)).comparisons[0]
    for variant in variants:
        for block in variant["blocks"]:
            if block.get("aside") == "old":  # between the seventh young life and the eighth
                block.update(life=7, stretch=block["group"] - 8)
            elif "group" in block:
                block["life"] = 8 if block["group"] == 7 else block["group"]
        variant["blocks"].sort(key=lambda block: block.get("life", -1))
    report = report_on(saved.read(document))
    assert codes(report) == ["ageing"]
    assert report.comparisons[0] == expected


def test_verdicts_against_one_baseline_hold_their_error_rate_together():
    def claims(seed):
        report = trial([[0.03] * 5], normal_noise(seed, 0.03), seed=seed, blocks=10)
        return any(c.verdict != "inconclusive" for c in report.comparisons)

    assert 0.02 < np.mean([claims(seed) for seed in range(800)]) <= 0.06


@pytest.mark.parametrize("direction", [(), ("--higher-is-better", "value")])
@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("old", [[9, 10, 11], [1, 10, 30], [0, 0, 0]])
def test_wide_intervals_are_put_plainly(abstat, old, form, direction):
    files = column("old", old), column("new", [1, 2, 60])
    text = abstat("report", *files, "--max-slowdown", "2%", "--format", form, *direction).text
    assert all(float(n) <= 100 for n in re.findall(r"-([\d.]+)%", text))
    assert "unbounded" not in text and "at least -" not in text


def test_the_answer_speaks_of_what_was_judged_and_asked(abstat):
    def go(name, allocations):
        rows = (
            f"Benchmark{b} 9 {t} ns/op {allocations} allocs/op\n" for b in "AB" for t in (9, 11)
        )
        return write(name, "".join(rows))

    flags = "--metric", "allocs/op", "--max-slowdown", "2%"
    text = abstat("report", go("old", 1), go("new", 3), *flags).text
    assert "2 benchmarks: 2 failed" in text and "A (allocs/op), B (allocs/op)" in text
    machine = SimulatedMachine(0.1, Work(0.1, rss=2_000_000), noise=normal_noise(1, 0.05))
    answer = text_of(simulate(machine, blocks=8, metric="rss")).rpartition("\n\n")[2]
    assert answer.startswith("b is 100.0% higher than a in peak memory")
    answer = text_of(simulate(machine, precision=0.001, max_time=3)).rpartition("\n\n")[2]
    assert "The precision of 0.1% was not reached" in answer


@pytest.fixture
def gate(as_json):
    return lambda *arguments: as_json("compare", *arguments, *QUICK, "--max-slowdown", "9999%")


@pytest.mark.parametrize("shell", [(), ("--shell", "bash")])
def test_no_variant_wins_by_a_failing_stage(gate, shell):
    def texts(outcome):
        assert outcome.json["gate"] != "pass"
        return " ".join(c["text"] for c in outcome.json["caveats"] if c["undermines"] == ["*"])

    write("dies", "#!/bin/sh\necho no module named x >&2; exit 1\n", executable=True)
    write("crashes", "#!/bin/sh\nkill -SEGV $$\n", executable=True)
    assert "no module named x" in texts(gate("echo | sort", "./dies | sort", *shell))
    assert "signal 11" in texts(gate("./crashes | sort", "./crashes | sort", *shell))
    assert gate("echo | wc", "gzipp | wc", *shell).refused("gzipp", "not found")
    assert "stage gave 1" in texts(gate("sh -c 'echo | sort'", "sh -c './dies | sort'"))


def test_sides_that_exit_differently_do_not_pass(gate):
    outcome = gate("true", "false", "--ok-exit", "0,1")
    assert outcome.json["gate"] != "pass" and "exits-differ" in outcome.caveats


@pytest.mark.parametrize("shell", [(), ("--shell", "bash")])
def test_stages_that_end_normally_still_work(gate, shell, monkeypatch):
    doubts = {"exits-differ", "stage-killed"}
    assert not doubts & gate(*["grep absent /dev/null | wc -l"] * 2, *shell).caveats
    assert not doubts & gate("yes | head", "echo | head", *shell).caveats
    unseen = "env | grep -c -e ABSTAT_STAGES -e LD_PRELOAD | grep -x 0"
    assert gate(unseen, unseen, *shell).code != 2
    kept = "env | grep -x LD_PRELOAD=libm.so.6"
    assert gate(kept, kept, "--env", "LD_PRELOAD=libm.so.6", *shell).code != 2
