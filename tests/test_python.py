"""abstat.compare and abstat.load, and what Python kernels return and allocate."""

import asyncio

import numpy as np
import pytest
from simulated import SimulatedMachine
from support import FIXTURES, write

import abstat as api
from abstat.history.steps import find_commit_steps, find_steps
from abstat.model.specs import CommandSpec, CommandVariant, KernelSpec, KernelVariant, Settings
from abstat.session import Session


def test_arguments_fresh_input_and_a_gate():
    seen = set()

    def f(xs, n, *, key):
        seen.add((xs.pop(), n, key))
        return bytes(10)

    def g(xs, n, *, key):
        return bytes(100_000)

    result = api.compare(
        f,
        g,
        args=(2,),
        kwargs={"key": 3},
        init_each=lambda: [1],
        metric="allocation",
        max_slowdown=0.5,
        blocks=8,
    )
    assert seen == {(1, 2, 3)} and result.gate == "fail" and not result
    sizes = [
        row["value"]
        for row in result.samples
        if (row["metric"], row["variant"]) == ("allocation", "g")
    ]
    assert sizes == pytest.approx([100_000] * 8, rel=0.01)
    assert "<table>" in result._repr_html_() and "<style>body" not in result._repr_html_()
    again = api.load(write("record.json", result.to_json()))
    assert (again.samples, again.comparisons, again.gate) == (
        result.samples,
        result.comparisons,
        "fail",
    )


def test_load_opens_old_records_and_refuses_missing_ones():
    assert api.load(FIXTURES / "record-v1.json").samples
    with pytest.raises(api.AbstatError, match="cannot open"):
        api.load("absent.json")


def test_async_callables_inside_a_running_loop():
    async def f():
        await asyncio.sleep(0)

    async def cell():
        result = api.compare(f, f, blocks=8)
        await asyncio.sleep(0)
        return result

    assert asyncio.run(cell()).comparisons[0].n == 8


def test_await_in_a_statement(as_json):
    init = "async def f(n): return sum(range(n))"
    outcome = as_json("kernel", "--init", init, "await f(1)", "x = await f(20000)", "--blocks", 8)
    assert outcome.comparison("cpu")["change"] > 10


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (lambda: {"a", "b"}, lambda: {"b", "a"}, True),
        (lambda: map(str, range(3)), lambda: ["0", "1", "2"], True),
        (lambda: [np.arange(3)], lambda: [np.arange(3.0)], True),
        (lambda: np.zeros(9999), lambda: np.eye(1, 9999, 5000)[0], False),
        (lambda: np.zeros(3), lambda: 0, False),
        (lambda: [1, 2], lambda: [2, 1], False),
    ],
)
def test_same_output_compares_values(a, b, same):
    if same:
        assert api.compare(a, b, same_output=True, blocks=8).comparisons
    else:
        with pytest.raises(api.AbstatError, match="not equal"):
            api.compare(a, b, same_output=True, blocks=8)


def test_same_output_across_workers(abstat):
    assert abstat("kernel", "sum([1, 2])", "4", "--same-output").refused(": 3", ": 4")
    assert abstat("kernel", "x = 1", "x = 2", "--same-output").refused("return nothing")
    write("k.c", "long f(long n) { return n; } long g(long n) { return n + 1; }")
    assert abstat("kernel", "k.c:f", "k.c:g", "--same-output").refused("not equal")
    assert abstat("kernel", "k.c:f", "k.c:g", "--metric", "allocation").refused("measures only")


def test_a_name_shows_what_an_f_string_became(on):
    machine = SimulatedMachine()
    machine.kernels = dict.fromkeys(['f"5"', "str(5)"], lambda first, calls: 1e-6 * calls)
    outcome = on(machine)(
        "kernel", 'f"{n}"', "str({n})", "--param", "n=5", "--blocks", 8, "--format", "json"
    )
    assert outcome.comparison()["baseline"] == 'f"5"'


@pytest.mark.parametrize("margin", [None, 0.0])
def test_a_slow_benchmark_leaves_quick_ones_their_share(margin):
    machine = SimulatedMachine(2.0, 0.01)
    machine.noise = lambda time: machine.rng.normal(1, 0.02)
    specs = [
        CommandSpec(
            name=text, variants=[CommandVariant(text=text, name=n, base_env={}) for n in "xy"]
        )
        for text in ("./a", "./b")
    ]
    report = Session(machine, Settings(max_time=20, max_slowdown=margin, seed=1)).measure(specs)
    quick = [
        block for variant in report.record.benchmarks[1].variants for block in variant.measured
    ]
    assert 8 < sum(block.conditions.span for block in quick) < 11


def test_slow_imports_are_announced_if_they_overrun(monkeypatch):
    machine = SimulatedMachine(kernels=[lambda first, calls: 1e-6 * calls] * 2)
    start_peer = machine.start_peer
    machine.start_peer = lambda job: (machine.spend(1.5), start_peer(job))[1]
    spec, said = KernelSpec(name="k", variants=[KernelVariant(text=text) for text in "ab"]), []
    Session(machine, Settings(max_time=10), warn=lambda text: said.append(machine.time)).measure(
        [spec]
    )
    assert len(said) == 1 and said[0] < 4


def test_a_large_step_does_not_hide_in_the_noise_that_it_makes():
    days = np.log([15.3, 16.7, 13.9, 16.9, 7.5, 9.5, 8.3, 10.0, 8.1])
    assert [step.position for step in find_steps(days)] == [4]


def test_steps_between_commits_are_found_and_seldom_invented():
    rng, errors = np.random.default_rng(1), np.full(13, 0.006)
    false = exact = 0
    for trial in range(240):
        noise, at = rng.normal(0, 0.008, 13), 1 + trial % 12
        false += bool(find_commit_steps(noise, errors))
        found = find_commit_steps(noise + 0.095 * (np.arange(13) >= at), errors)
        exact += [step.position for step in found] == [at]
    assert false <= 4 and exact >= 230
