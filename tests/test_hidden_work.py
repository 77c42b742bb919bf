"""A command's time must measure its work."""

import pytest
from simulated import SimulatedLauncher, SimulatedMachine, codes, normal_noise, simulate
from support import write

from abstat.formats.printed import harness_figures_in

GATE = ("--max-slowdown", "2%", "--blocks", 6, "--runs-per-block", 1, "--warmup", 1, "--no-slice")


@pytest.mark.parametrize("is_set_time", [True, False])
def test_a_command_that_ends_by_the_clock_does_not_pass(monkeypatch, is_set_time):
    run = SimulatedLauncher._run

    def run_until_deadline(self, request, index, slowness):
        share = request.turn / (request.turn + request.stop) if is_set_time else 1
        return run(self, request, index, slowness * share)

    monkeypatch.setattr(SimulatedLauncher, "_run", run_until_deadline)
    report = simulate(SimulatedMachine(0.1, 0.1), max_slowdown=0.02)
    assert report.gate == ("undecided" if is_set_time else "pass")
    assert codes(report) == ["set-time"] * is_set_time


def test_a_real_command_that_ends_by_its_cpu_time_does_not_pass(as_json):
    write(
        "w.py", "from time import process_time as now\nend = now() + 0.15\nwhile now() < end: pass"
    )
    outcome = as_json("compare", "python -S w.py", "python -S w.py", *GATE, "--blocks", 2)
    assert outcome.code == 3 and "runs for a set time" in outcome.out


def test_noise_is_not_taken_for_a_set_time():
    for seed in range(100):
        machine = SimulatedMachine(0.1, 0.1, noise=normal_noise(seed, 0.2), seed=seed)
        assert "set-time" not in codes(simulate(machine, max_slowdown=0.02, blocks=2))


@pytest.mark.parametrize(("figure", "is_harness"), [("$$", True), ("5", False)])
def test_a_harness_under_a_gate_is_told_how_to_have_its_figures_judged(as_json, figure, is_harness):
    write("bench.sh", f"sleep 0.02; printf 'BenchmarkA 100 %s ns/op\\n' {figure}")
    outcome = as_json("compare", "sh bench.sh 1", "sh bench.sh 2", *GATE)
    assert ("set-time" in outcome.caveats) == is_harness
    assert ("--results" in outcome.out) == is_harness


@pytest.mark.parametrize(
    "line",
    [
        "BenchmarkMix-2   \t  500000\t      2417 ns/op",
        "test mix ... bench:       1,234.50 ns/iter (+/- 7.25)",
        "BM_Mix/min_time:0.050       1554 ns         1553 ns        45085",
        '      "real_time": 1.554e+03,',
        "mix                     time:   [1.5012 µs 1.5123 µs 1.5300 µs]",
        "test_mix     1.2500 (1.0)      9.1000 (1.0)",
        "mix: Mean +- std dev: 4.22 us +- 0.08 us",
        "  Time (mean ± σ):      1.2 ms ±   0.1 ms",
        "50000 loops, best of 5: 4.2 usec per loop",
        "mix x 4,161,532 ops/sec ±0.99% (59 runs sampled)",
        "                        100             1     2.1 ms ",
    ],
)
def test_each_harnesss_figures_are_known(line):
    assert harness_figures_in(f"Done in 12 ms\n{line}\n3 passed in 0.12s\n") == [line]


@pytest.mark.parametrize(
    ("ending", "is_doubted"),
    [("exit 1", True), ("kill -9 $$", True), ("kill -PIPE $$", False), ("exit 0", False)],
)
def test_a_gain_from_a_program_that_now_fails_does_not_pass(as_json, ending, is_doubted):
    for side, stage, cost in (("a", "true", 100), ("b", ending, 50)):
        write(f"{side}/stage.sh", stage)
        write(f"{side}/inner.sh", f"sh {side}/stage.sh | cat; grep -q none /dev/null; true")
        write(f"{side}/bench.sh", f"sh {side}/inner.sh; echo {cost}")
    outcome = as_json(
        "compare", "sh a/bench.sh", "sh b/bench.sh", "--extract", r"cost=(\d+)", *GATE
    )
    assert outcome.code == (3 if is_doubted else 0)
    assert ("sh stage.sh" in outcome.out) == is_doubted


def test_a_failure_with_new_arguments_is_not_hidden_by_a_usual_one(as_json):
    for side, pattern, cost in (("a", "(x)", 100), ("b", "(x", 50)):
        write(f"{side}.sh", f"grep -q y /dev/null; echo x | grep -E '{pattern}'; echo {cost}")
    outcome = as_json("compare", "sh a.sh", "sh b.sh", "--extract", r"cost=(\d+)", *GATE)
    assert outcome.code == 3 and "exited with status 2" in outcome.out
