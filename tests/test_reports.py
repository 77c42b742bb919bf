"""Reports that fit a screen, tell one story, and give advice that fits."""

import random
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bare import trial
from simulated import SimulatedMachine, Work, normal_noise, simulate
from support import column, text_of, write

from abstat.analysis.reports import report_on
from abstat.cli.progress import OnTerminal
from abstat.model import caveats
from abstat.model.record import Caveat, Revisions
from abstat.model.specs import CommandSpec, CommandVariant, Settings
from abstat.render.documents import as_text, rendering_of
from abstat.render.images import labels
from abstat.session import Session
from abstat.units import percent_within

LONG_NAME = "asv/indexing.BooleanIndexing.time_indexing_with_a_mask('2d-1scalar', {})"
INFORMING = ("several-cores", "first-call", "one-layout", "ageing", "reused", "unsliced")


def finished(costs, noise, **plan):
    return report_on(trial(costs, noise, **plan).record)


def checked(rows, slower=0, noise=0.002):
    """A check of so many rows, the first few slower, with long names and many caveats."""
    costs = [[0.01, 0.012 + row / 1e3 if row < slower else 0.01] for row in range(rows)]
    record = trial(costs, normal_noise(1, noise), margin=0.02, blocks=8).record
    named = [replace(b, name=LONG_NAME.format(n)) for n, b in enumerate(record.benchmarks)]
    notes = [
        Caveat(code, f"Something was seen in row {n} that takes a sentence to say.", each.name)
        for n, each in enumerate(named)
        for code in INFORMING
    ]
    revisions = Revisions("a" * 40, "b" * 40, uncommitted=True)
    record = replace(record, benchmarks=tuple(named), notes=tuple(notes), revisions=revisions)
    return report_on(record)


def flat(text):
    return " ".join(text.split())


def go_results(name, seed, change=0.0, noise=0.001, rows=3):
    rng = random.Random(seed)
    lines = [
        f"BenchmarkRow{row} 9 {1000 * rng.gauss(1 + change * (row == 0), noise):.3f} ns/op\n"
        for row in range(rows)
        for _ in range(10)
    ]
    return write(name, "".join(lines))


def test_a_pass_of_a_hundred_rows_is_one_screen():
    report = checked(101)
    text = text_of(report)
    assert len(text.splitlines()) <= 30 and max(map(len, text.splitlines())) <= 80
    assert "101 benchmarks: 101 passed" in text and "PASS" in text.splitlines()[-1]
    assert re.search(r"a slowdown over 0\.\d+% is ruled out", flat(text))
    assert all(flat(text).count(code) <= 1 for code in INFORMING)
    assert text.count("Caveat:") + text.count("(101)") == len(INFORMING)
    assert flat(text_of(report, verbose=True)).count("Something was seen") == 101


def test_three_failures_come_worst_first_in_eighty_lines():
    text = text_of(checked(100, slower=3))
    assert len(text.splitlines()) <= 80 and max(map(len, text.splitlines())) <= 80
    assert "3 failed, 97 passed" in text
    table = text.partition("\nfailed")[2]
    places = [table.index(LONG_NAME.format(row)) for row in (2, 1, 0)]
    assert places == sorted(places)


def test_a_failure_says_that_a_caveat_keeps_other_rows_undecided():
    record = checked(3, slower=1).record
    broken = caveats.FAILED.caveat(name="another", why="")
    report = report_on(replace(record, notes=(broken,)))
    assert "1 failed, 2 undecided. A caveat keeps 2 undecided." in flat(text_of(report))


def test_an_interrupted_suite_counts_the_rows_that_it_did_not_reach():
    def noise(time):
        if time > 0.2:
            raise KeyboardInterrupt
        return 1 + time / 100

    report = finished([[0.01, 0.01]] * 5, noise, margin=0.02, blocks=8)
    assert "3 of the 5 benchmarks had no result" in flat(text_of(report))


def test_the_markdown_of_two_thousand_rows_fits_a_comment():
    markdown = as_text(rendering_of(checked(2000, slower=3), verbose=False), "markdown")
    assert len(markdown) < 60_000
    assert markdown.count("<details>") == markdown.count("</details>") > 0
    in_view = markdown.partition("<details>")[0]
    assert in_view.startswith("**FAIL") and "3 failed, 1,997 passed" in in_view
    assert in_view.count("| fail; margin 2%") == 3


def test_the_judged_metric_is_the_one_that_is_shown(on):
    machine = SimulatedMachine(Work(0.01), Work(0.01, sleep=0.002), noise=normal_noise(1, 0.01))
    outcome = on(machine)("compare", "./a", "./b", "--metric", "cpu", "--max-slowdown", "5%")
    plotted = re.findall(r"^(.*) \(ms\), from", outcome.out, re.M)
    assert outcome.code == 0 and plotted == ["CPU time"]
    assert "pass: ./b (CPU time)" in outcome.text


def test_progress_names_the_judged_metric(capsys):
    machine = SimulatedMachine(Work(0.01), Work(0.01, sleep=0.01))
    variants = [CommandVariant(text=text, base_env={}) for text in machine.programs]
    shown = []
    session = Session(machine, Settings(blocks=8, metric=("cpu",)), on_progress=shown.append)
    session.measure([CommandSpec(name="c", variants=variants)])
    OnTerminal().show(shown[-1])
    assert re.search(r"CPU time [-+]0\.\d+% so far", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("settings", "only_screen", "words"),
    [
        ({"blocks": 8}, False, "about"),
        ({"max_slowdown": 0.02}, False, "up to"),
        ({"max_slowdown": 0.02}, True, "about"),
    ],
)
def test_the_time_left_is_only_a_limit_if_the_run_may_stop_early(
    capsys, settings, only_screen, words
):
    machine = SimulatedMachine(Work(0.01), Work(0.01))
    variants = [CommandVariant(text=text, base_env={}) for text in machine.programs]
    shown = []
    session = Session(machine, Settings(**settings), on_progress=shown.append)
    session.record([CommandSpec(name="c", variants=variants)], only_screen=only_screen)
    OnTerminal().show(shown[-1]._replace(estimate=None))
    assert re.search(rf"{words} \d+ s left", capsys.readouterr().err)


@pytest.mark.parametrize("seed", range(30))
def test_the_gates_lines_agree_with_the_table(seed):
    rng = random.Random(seed)
    costs = [[1, 1 + rng.uniform(-0.03, 0.05)] for _ in range(4)]
    report = finished(costs, normal_noise(seed, 0.015), margin=0.02, blocks=10)
    outcomes = {each.benchmark: each.gate for each in report.comparisons}
    rows = re.findall(r"^(b\d) .* \((\S+)% to (\S+)%\) +2%$", text_of(report), re.M)
    assert len(rows) == 4
    for name, low, high in rows:
        if outcomes[name] == "pass":
            assert float(high) <= 2
        elif outcomes[name] == "fail":
            assert float(low) >= 2
        else:
            assert float(low) <= 2 <= float(high)


def test_no_difference_is_never_also_a_gain():
    texts = []
    for seed in range(40):
        report = finished([[1, 0.99]], normal_noise(seed, 0.012), margin=0.02, blocks=10)
        texts.append(flat(text_of(report)))
    unsure = [text for text in texts if "no difference found" in text]
    assert 0 < len(unsure) < len(texts)
    assert not any("better by at least" in text for text in unsure)


def test_a_huge_change_is_a_factor(abstat):
    column("a", [1.0, 1.1, 0.9, 1.0])
    column("b", [1600, 1700, 1650, 1690])
    outcome = abstat("report", "a", "b", "--max-slowdown", "2%")
    assert re.search(r"1,660 times", outcome.text) and "×" in outcome.text
    assert not re.search(r"\d{4}\.\d%", outcome.text.partition("confidence")[2].partition(")")[2])
    assert percent_within(9.5, 9.2, 26.7) == "10.5× (10.2× to 27.7×)"


def test_an_interval_that_says_nothing_is_not_given(abstat):
    write("a", "BenchmarkA 9 10 ns/op\nBenchmarkA 9 10.1 ns/op\nBenchmarkB 9 1 ns/op\n")
    write("b", "BenchmarkA 9 10 ns/op\nBenchmarkA 9 90 ns/op\nBenchmarkB 9 1 ns/op\n")
    assert "(too few samples)" in abstat("report", "a", "b").text


def test_the_time_that_is_advised_decides_the_gate():
    def gated(seed, seconds):
        machine = SimulatedMachine(Work(0.05), Work(0.05), noise=normal_noise(seed, 0.03))
        return simulate(machine, max_slowdown="2%", max_time=f"{seconds}s", slice=False)

    decided = []
    for seed in range(24):
        if advice := re.search(r"use --max-time (\d+)s", flat(text_of(gated(seed, 3)))):
            decided.append(gated(100 + seed, advice[1]).gate == "pass")
    assert len(decided) >= 8 and sum(decided) >= 0.75 * len(decided)


@pytest.mark.parametrize("sides", [[[60, 100, 140]] * 2, [[90, 100, 110], [92, 102, 112]]])
def test_noise_is_not_met_with_a_margin_that_would_pass_anything(abstat, sides):
    files = [column(name, values * 4) for name, values in zip("ab", sides, strict=True)]
    text = abstat("report", *files, "--max-slowdown", "2%").text
    assert "the noise is far above the margin" in text and "would pass it" not in text


def test_a_change_at_the_margin_is_not_promised_a_verdict(abstat):
    column("a", [99, 100, 101] * 4)
    column("b", [101, 102, 103] * 4)
    outcome = abstat("report", "a", "b", "--max-slowdown", "2%")
    assert "More time is unlikely to decide" in outcome.text
    margin = re.search(r"A margin of (\S+) would pass it", outcome.text)[1]
    assert abstat("report", "a", "b", "--max-slowdown", margin).code == 0


@pytest.mark.parametrize(("noise", "is_blamed"), [(0.001, True), (0.5, False)])
def test_a_caveat_is_blamed_only_if_it_alone_is_in_the_way(noise, is_blamed):
    record = trial([[1, 1]], normal_noise(1, noise), margin=0.02, blocks=8).record
    doubt = Caveat(caveats.DISTURBED.code, "It was busy.", "b0", undermines=("wall",), size=0.08)
    report = report_on(replace(record, notes=(doubt,)))
    assert report.gate == "undecided"
    assert ("because of a caveat" in flat(text_of(report))) == is_blamed
    assert report.outlook.noise_alone != is_blamed


def test_advice_names_no_core_and_no_flag_that_was_not_in_use():
    machine = SimulatedMachine(Work(0.01), Work(0.01), neighbour=lambda time: 0.5)
    report = simulate(machine, cpu="none", blocks=10)
    assert caveats.DISTURBED.code in {caveat.code for caveat in report.caveats}
    assert "another core" not in flat(text_of(report))

    big = [Work(0.1, rss=9_000_000), Work(0.073, rss=9_000_000)]
    machine = SimulatedMachine(*big, noise=normal_noise(1, 0.06))
    text = flat(text_of(simulate(machine, slice=True, blocks=20)))
    assert "Confirm with --no-slice" in text and "without --slice" not in text


def test_five_metrics_and_long_names_keep_to_eighty_columns(abstat):
    rng = random.Random(1)
    units = ("ns/op", "B/op", "allocs/op", "MB/s", "p99-ns/op")
    names = [f"{'AVeryLongName/' * 4}size={size}" for size in (10, 100)]
    for file in "ab":
        figures = [" ".join(f"{rng.gauss(99, 9):.2f} {unit}" for unit in units) for _ in range(8)]
        write(file, "".join(f"Benchmark{names[n % 2]} 9 {f}\n" for n, f in enumerate(figures)))
    for flags in ((), ("--verbose",), ("--max-slowdown", "2%", "--verbose")):
        text = abstat("report", "a", "b", *flags).out
        assert max(map(len, text.splitlines())) <= 80
        assert all(name in "".join(text.split()) for name in names)


def test_a_charts_names_can_be_told_apart():
    names = [f"{'suite.' * 20}{middle}{'.time_it' * 20}" for middle in ("small", "large")]
    names += [LONG_NAME.format(size) for size in (10, 100)]
    assert len(set(labels(names))) == len(names)


def test_unlike_floats_are_shown_where_they_differ(abstat):
    kernels = ["numpy.full(999, 0.3)", "numpy.append(numpy.full(998, 0.3), 0.1 + 0.2)"]
    outcome = abstat("kernel", *kernels, "--init", "import numpy", "--same-output")
    assert outcome.refused("at [998]", ": 0.3\n", ": 0.30000000000000004")


def test_unlike_outputs_are_shown_where_they_differ(abstat):
    outcome = abstat("compare", "seq 1 500", "sh -c 'seq 1 499; echo 501'", "--same-output")
    assert outcome.refused("line 500", "501")


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        (
            "vitest",
            " ✓ a.bench.js\n  \x1b[1mname\x1b[22m   hz  min  max\n · a  6,488.70  0.1  4.0\n",
        ),
        ("vitest", '{"files": [{"groups": [{"benchmarks": [{"hz": 6.5, "period": 0.1}]}]}]}'),
        ("mitata", "clk: ~1.97 GHz\n\nbenchmark   avg (min … max) p75 / p99\na  14.5 ns/iter\n"),
        ("mitata", "| benchmark |   avg |   min |   p75 |   p99 |\n| a | `9 ns/iter` | `6 ns` |\n"),
        ("mitata", '{"layout":[{"name":null,"types":[]}],"benchmarks":[]}'),
        ("iai", "parse\n  Instructions:  1247\n  L1 Accesses:  1872\n  Estimated Cycles:  1912\n"),
        ("iai", "a::b\n  Instructions:  17|N/A  (***)\n  L1 Hits:  23|N/A  (***)\n"),
    ],
)
def test_other_tools_output_is_refused_by_name(abstat, tool, text):
    write("out", text)
    assert abstat("report", "out", "out").refused(f"this is {tool}'s")


@pytest.mark.parametrize(
    ("change", "noise", "rows", "code", "tags"),
    [
        (0.0, 0.001, 3, 0, ["system-out"] * 4),
        (0.1, 0.001, 3, 1, ["failure", "failure", "system-out", "system-out"]),
        (0.0, 0.2, 3, 0, ["skipped", "skipped", "skipped", "system-out"]),
        (0.0, 0.001, 2, 3, ["error", "system-out", "system-out"]),
    ],
    ids=["pass", "fail", "noise", "a row is gone"],
)
def test_junit_and_warn_excuse_only_noise(abstat, change, noise, rows, code, tags):
    files = [go_results("old", 1, noise=noise), go_results("new", 2, change, noise, rows)]
    gate = ["--max-slowdown", "2%", "--undecided", "warn"]
    assert abstat("report", *files, *gate, "--export", "out.xml").code == code
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [case[0].tag for case in suite] == tags
    assert suite.get("tests") == str(len(tags))
    assert suite.get("failures") == str(tags.count("failure"))


def test_a_name_stays_text_in_junit(abstat):
    name = '<b a="1">&\x07]]>'
    files = [column("a", [1, 2, 3]), column("b", [1, 2, 3])]
    abstat("report", *files, "-n", "a", "-n", name, "--max-slowdown", "2%", "--export", "out.xml")
    names = [case.get("name") for case in ElementTree.parse("out.xml").iter("testcase")]
    assert names[1].startswith('<b a="1">&\\x07]]>')
