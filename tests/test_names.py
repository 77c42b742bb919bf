"""Users' names never collide with abstat's, no flag is silently ignored, and the plumbing holds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from simulated import SimulatedMachine, Work
from support import ABSTAT, FIXTURES, QUICK, ROOT, commit, git, lines, write

from abstat.formats import source
from abstat.model.record import Conditions


def go(name, **times):
    rows = (f"Benchmark{b} 9 {t + d} ns/op\n" for b, t in times.items() for d in (-1, 0, 1))
    return write(name, "".join(rows))


def gbench(name, **times):
    rows = [{"name": b, "real_time": t + d} for b, t in times.items() for d in (-1, 0, 1)]
    return write(name, json.dumps({"benchmarks": rows}))


def test_benchmarks_named_as_abstats_own_are_judged(as_json):
    files = gbench("old", compare=100, kernel=900), gbench("new", compare=200, kernel=900)
    outcome = as_json("report", *files, "--max-slowdown", "5%")
    assert outcome.code == 1 and outcome.comparison(benchmark="compare", gate="fail")
    assert outcome.comparison(benchmark="kernel", gate="pass")
    lone = as_json("report", gbench("old", compare=100), gbench("new", kernel=100))
    assert not lone.json["comparisons"] and "one-sided" in lone.caveats


def test_a_lone_benchmark_that_a_user_named_compare_keeps_its_name_when_saved(abstat):
    command = """echo '{"benchmarks": [{"name": "compare", "real_time": %d}]}'"""
    flags = "--results", "-", "--max-slowdown", "2%", "--export", "run.json"
    live = abstat("compare", command % 1, command % 2, *flags, *QUICK)
    assert "proven in compare (time)" in live.text and abstat("report", "run.json") == live


@pytest.mark.parametrize("name", [*Conditions.__slots__, "chain_cycles", "ratio", "user", "wall"])
def test_any_name_is_an_ordinary_metric(abstat, name):
    flags = "--extract", rf"{name}=(\d+)", "--extract", r"other=(\d+)", "--export", "run.json"
    machine = SimulatedMachine()
    machine.work_of = lambda job: Path(job.stdout).write_text(job.argv[-1]) and Work(0.01)
    outcome = abstat("compare", "./a 1000", "./a 3000", *flags, *QUICK, machine=machine)
    record = json.loads(Path("run.json").read_text())
    changes = [(c["metric"], c["change"]) for c in record["comparisons"]]
    assert changes == [(name, 2), ("other", 2), *[("wall", 0)] * (name != "wall")]
    assert not record["caveats"] and f"higher than ./a 1000 in {name} " in outcome.text


def test_a_suites_metric_named_ratio_is_not_a_ratio_to_anything(abstat):
    git("init")
    write("abstat.toml", "[benchmarks.zip]\nrun = 'echo 3'\nextract = { ratio = '(\\d)' }\n")
    commit()
    abstat("track", "--to", "perf.jsonl", "--blocks", 2)
    text = abstat("history", "perf.jsonl").text
    assert "ratio, in 1 run" in text and "None" not in text


def test_a_programs_output_is_never_sniffed(as_json):
    write("text", "abc" * 1000)
    zipped = as_json("compare", *["gzip -v -c text"] * 2, "--extract", r"saved=([\d.]+)%", *QUICK)
    assert 90 < zipped.comparison("saved")["baseline_mean"] < 100
    stray = write("stray", b"\xff took 12.5\xc2\xb5s\n")
    found = as_json("compare", *[f"cat {stray}"] * 2, "--extract", r"t=took (\S+)", *QUICK)
    assert found.comparison("t", unit="s")["baseline_mean"] == pytest.approx(12.5e-6)


def test_extract_obeys_the_flags_on_output_and_on_blocks(as_json):
    command = "echo >> runs; echo out $(wc -l < runs); echo err >&2"
    flags = "compare", command, command, "--extract", r"n=(\d+)", "--blocks", 2, "--warmup", 0
    shown = as_json(*flags, "--show-output")
    assert shown.err.split()[:12] == [word for n in "1234" for word in ("out", n, "err")]
    as_json(*flags, "--output", "kept")
    assert lines("kept") == [f"out {len(lines('runs'))}"]
    os.remove("runs")
    variants = as_json(*flags, "--runs-per-block", 3).json["benchmarks"][0]["variants"]
    read = [block["readings"]["n"] for variant in variants for block in variant["blocks"]]
    assert sorted(read) == [[n, n + 1, n + 2] for n in range(1, len(lines("runs")), 3)]


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["compare", "./a", "./b", "--accept", "compare"], "--accept"),
        (["kernel", "a", "b", "--node", "node"], "--node"),
        (["track", "./a", "--to", "perf.jsonl", "--builds", "x"], "--builds"),
        (["compare", "./a", "./b", "--shell", "sh", "-N"], "--shell"),
        (["compare", "./a", "./b", "--undecided", "fail"], "--undecided"),
        (["kernel", "a", "b", "--cflags", "-O3"], "--cflags"),
        (["track", "./a", "--to", "perf.jsonl", "--filter", "x"], "--filter"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused_before_measuring(on, arguments, flag):
    machine = SimulatedMachine(0.1, 0.1, kernels=[lambda first, calls: 1e-6 * calls] * 2)
    outcome = on(machine)(*arguments, "--blocks", 8)
    assert outcome.refused(flag) and machine.time == 0


@pytest.mark.parametrize("flags", [("--shell", "sh", "none"), ("--max-time", "1s", "2s")])
def test_a_flag_that_is_given_twice_gets_a_warning(on, flags):
    flag, first, last = flags
    run = on(SimulatedMachine(0.1, 0.1))
    outcome = run("compare", "./a", "./b", flag, first, flag, last, "--blocks", 8)
    assert outcome.code == 0 and f"warning: {flag} " in outcome.err


def test_messages_are_whole_whatever_the_names(abstat, on):
    locked = Work(0.1, when_sliced=lambda turn: Work(0.1, status=1))
    flags = "-n", "old (v1)", "--slice", "--blocks", 3
    text = on(SimulatedMachine(locked, 0.1))("compare", "./a", "./b", *flags).text
    assert "beside the others, old (v1) exited with status 1; they may share" in text
    assert abstat("report", write("a", "BenchmarkX 9 1e200 ns/op\n")).refused("abstat: a: a value")


def test_the_control_interval_follows_the_confidence(abstat):
    def interval(*flags):
        text = abstat("report", ROOT / "fixtures/8d1801f/sliced.json", *flags).text
        return text.partition("control rounds: +13.8% (")[2].partition(")")[0]

    assert (interval(), interval("--confidence", 80)) == ("-16.3% to +53.1%", "+0.02% to +29.2%")


def test_the_work_of_a_report_grows_in_step_with_its_benchmarks(abstat):
    def calls_for(count):
        def side(name, extra):
            return go(
                name, **{f"{prefix}{n}": 100 for prefix in ("B", extra) for n in range(count)}
            )

        files, calls = (side("old", "Gone"), side("new", "Added")), []
        sys.setprofile(lambda frame, event, argument: calls.append(None))
        try:
            abstat("report", *files, "--max-slowdown", "2%", "--export", "out.md")
        finally:
            sys.setprofile(None)
        return len(calls)

    calls_for(2)  # loads the modules
    # The larger Markdown is made more than once, to fit a comment.
    assert calls_for(400) < 4.5 * calls_for(100)


def test_a_large_suites_page_draws_only_its_worst_rows(abstat):
    times = {f"B{n}": 100 for n in range(200)}
    abstat("report", go("old", **times), go("new", **{**times, "B150": 200}), "--export", "o.html")
    page = Path("o.html").read_text()
    figure = page[page.index("<svg") : page.index("</svg>")]
    assert page.count("<svg") == 1 and "B150" in figure and "B199" in page


def test_ctrl_c_stops_a_page_but_not_the_record(abstat, monkeypatch):
    import signal

    def interrupted(page):
        os.kill(os.getpid(), signal.SIGINT)
        pytest.fail("the interrupt was held back")

    monkeypatch.setattr("abstat.render.documents.webpage", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        exports = "--export", "out.html", "--export", "out.json"
        assert abstat("report", FIXTURES / "record-v1.json", *exports).code == 130
    finally:
        signal.signal(signal.SIGINT, before)
    assert os.listdir() == ["out.json"]


def test_whatever_abstat_writes_it_reads(abstat, on):
    run = on(SimulatedMachine(0.1, 0.2))
    live = run("track", "./b", "--against", "./a", "--to", "h.jsonl", "--export", "run.json")
    assert abstat("report", "run.json") == live and abstat("history", "h.jsonl").code == 0
    # Past the limit on others' files. They are only read, since decoding so much takes seconds.
    for name in ("run.json", "h.jsonl"):
        os.truncate(name, source.MOST_BYTES + 1)
        with open(name, "rb") as file:
            assert len(source._read(file, name)) == source.MOST_BYTES + 1


@pytest.mark.parametrize("closed", [">&-", "<&-", "2>&-"])
def test_a_closed_stream_does_no_harm(closed):
    command = "kernel 'sum(range(99))' --blocks 8 --export run.json"
    done = subprocess.run(
        ["sh", "-c", f'"$@" {command} {closed}', "sh", *ABSTAT], capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(Path("run.json").read_text())["ended"] == "complete"


def test_a_noexec_scratch_folder_is_named(abstat, monkeypatch):
    real = os.statvfs(".")
    noexec = os.statvfs_result((*real[:8], os.ST_NOEXEC, real.f_namemax))
    monkeypatch.setattr(os, "statvfs", lambda folder: noexec)
    write("k.c", "void absent(void); void f(void) { absent(); }")  # it cannot be loaded either
    assert abstat("kernel", "k.c:f", "k.c:f").refused("noexec", "TMPDIR")
    git("init")
    write("prog", "not a program")
    commit()
    assert abstat("check", "HEAD", "--run", "./prog").refused("noexec", "TMPDIR")


@pytest.mark.parametrize(
    ("caller", "advice"),
    [
        ("flags", "use --prepare, --cpu none or --init-each"),
        ("suite", "use the suite key prepare, --cpu none or the suite key init-each"),
        ("python", "use abstat kernel --prepare, cpu='none' or the keyword init_each"),
    ],
)
def test_advice_suits_the_caller_and_leaves_users_text_alone(caller, advice):
    from abstat.model.caveats import CaveatKind

    concern = CaveatKind("x", "{variant}: use [--prepare], [--cpu none] or [--init-each]")
    assert concern.caveat("b", "[--cpu] {x}", caller=caller).text == f"[--cpu] {{x}}: {advice}"
