"""abstat compare, with real child processes."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    QUICK,
    assert_all_end,
    is_alive,
    lines,
    needs_two_cores,
    start,
    wait_until,
    write,
)

from abstat.cli.hyperfine_flags import REPLACEMENTS
from abstat.machine.chain import Calibration, calibrate
from abstat.machine.launcher import NativeLauncher
from abstat.machine.linux import Linux
from abstat.machine.processes import Counting, Job, Request


def blocks_of(outcome, variant=0):
    return outcome.json["benchmarks"][0]["variants"][variant]["blocks"]


def test_a_comparison_is_saved_and_reported_again_exactly(abstat, work):
    live = abstat(
        "compare", f"{work} spin 5", f"{work} spin 20", "--blocks", 8, "--export", "run.json"
    )
    assert live.code == 0 and "8 rounds" in live.text
    assert abstat("report", "run.json").out == live.out
    assert abstat("report", "run.json", "--format", "json").out == Path("run.json").read_text()


def test_runs_alternate_in_the_recorded_order_with_equal_padding(as_json):
    commands = [f"echo {name} ${{#ABSTAT_PADDING}} >> log" for name in "ab"]
    outcome = as_json(
        "compare", *commands, "--blocks", 6, "--runs-per-block", 2, "--warmup", 0, "--seed", 4
    )
    log = [line.split() for line in lines("log")]
    rounds = [log[i : i + 4] for i in range(0, len(log), 4)]
    assert outcome.comparison()["n"] == 6 and outcome.json["plan"]["seed"] == 4
    assert {"".join(name for name, _ in round) for round in rounds} == {"aabb", "bbaa"}
    assert all(len({padding for _, padding in round}) == 1 for round in rounds)
    assert len({round[0][1] for round in rounds}) > 3


def test_a_failure_on_the_seventh_run_keeps_the_finished_rounds(as_json):
    flaky = "echo >> runs; [ $(wc -l < runs) -lt 7 ] || { echo disk full >&2; exit 9; }"
    outcome = as_json("compare", "true", flaky, *QUICK, "--blocks", 30, "--no-slice")
    assert outcome.refused("status 9", "disk full")
    assert len([b for b in blocks_of(outcome, 1) if "round" in b]) == 5
    assert outcome.json["ended"] == "failed" and "incomplete" in outcome.caveats


def test_listed_exit_codes_are_accepted(abstat):
    grep = "grep absent /dev/null"
    assert abstat("compare", grep, grep, *QUICK).refused("--ok-exit 0,1")
    assert abstat("compare", grep, grep, *QUICK, "--ok-exit", "0,1").code == 0


def test_stdin_is_empty_or_the_whole_file_every_time(abstat):
    assert abstat("compare", "cat", "cat", *QUICK).code == 0
    write("input", "12345")
    abstat(
        "compare",
        "wc -c >> sizes",
        "wc -c >> sizes",
        "--blocks",
        2,
        "--runs-per-block",
        3,
        "--input",
        "input",
    )
    assert set(lines("sizes")) == {"5"}


def test_a_piped_input_is_given_to_every_run():
    process = start(
        "compare", "wc -c >> sizes", "wc -c >> sizes", *QUICK, "--input", "/dev/stdin", stdin=-1
    )
    process.communicate("123")
    assert set(lines("sizes")) == {"3"}


def test_a_hang_times_out_and_its_whole_group_ends(abstat):
    hang = "sleep 300 & echo $! >> pids; setsid sleep 300 & echo $! >> pids; wait"
    assert abstat("compare", "true", hang, *QUICK, "--timeout", "1s").refused("timed out")
    assert_all_end("pids")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_finished_rounds_and_cleans_up(number):
    stalls = "echo >> runs; [ $(wc -l < runs) -lt 6 ] || { echo $$ > pids; exec sleep 300; }"
    flags = "--blocks", "99", "--runs-per-block", "1", "--warmup", "1", "--cleanup", "touch cleaned"
    process = start(
        *("compare", "true", stalls, *flags, "--no-slice", "--export", "run.json"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: lines("pids"))
    process.send_signal(number)
    out, err = process.communicate()
    assert (process.returncode, err) == (130, "")
    assert "4 rounds" in out and json.loads(Path("run.json").read_text())["ended"] == "interrupted"
    assert Path("cleaned").exists()
    assert_all_end("pids")


def test_killing_abstat_ends_its_children():
    process = start(
        "compare",
        "true",
        "echo $$ >> pids; exec sleep 300",
        "--setup",
        "sleep 300 & echo $! >> pids",
    )
    wait_until(lambda: len(lines("pids")) == 2)
    process.kill()
    process.communicate()
    assert_all_end("pids")


@pytest.mark.parametrize("path", ["missing/run.json", "run.xyz", "folder.json"])
def test_an_unwritable_export_is_refused_before_measuring(abstat, path):
    os.mkdir("folder.json")
    assert abstat("compare", "touch ran", "true", "--export", path).refused(path)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        "'./my prog' -x",
        "echo -x | cat > out",
        "echo -x > out",
        "X=-x sh -c 'echo $X > out'",
        "(sleep 0.05; echo -x) &> out",
        'sh -c "echo ${UNSET:--x} > out"',
        "cd . && echo -x > out",
    ],
)
def test_commands_run_as_they_were_meant(as_json, command):
    write("my prog", '#!/bin/sh\necho "$1" > out\n', executable=True)
    outcome = as_json("compare", "true", command, *QUICK)
    assert lines("out") == ["-x"] and "orphans" not in outcome.caveats


def test_a_shell_is_used_only_when_needed_and_then_by_all(abstat):
    parent = write("parent", "#!/bin/sh\ncat /proc/$PPID/comm >> parents\n", executable=True)
    shell = write("logsh", '#!/bin/sh\necho "$2" >> through\nexec sh "$@"\n', executable=True)
    abstat("compare", f"./{parent}", f"./{parent} 'a|b'", *QUICK)
    assert set(lines("parents")) == {"_launcher"}
    abstat("compare", "true", "true | true", *QUICK, "--shell", f"./{shell}")
    assert {"true", "true | true"} <= set(lines("through"))
    assert abstat("compare", "true", "true &> log", "--shell", "sh").refused("&>")


def test_output_goes_where_a_program_cannot_skip_its_work(abstat):
    probe = "[ /dev/stdout -ef /dev/null ] && exit 1; head -c 1000000 /dev/zero"
    assert abstat("compare", probe, probe, *QUICK).code == 0
    assert abstat("compare", probe, probe, *QUICK, "--output", "null").refused("status 1")


def test_output_can_be_kept_shown_or_required_to_match(abstat):
    abstat("compare", "echo hi", "echo hi", *QUICK, "--output", "kept", "--same-output")
    assert lines("kept") == ["hi"]
    shown = abstat("compare", "echo hi", "echo hi", *QUICK, "--show-output", "--format", "json")
    assert "hi\n" in shown.err and shown.json["abstat"] == 1
    assert abstat("compare", "echo a", "echo b", *QUICK, "--same-output").refused("--same-output")


@needs_two_cores
@pytest.mark.parametrize("busy", [False, True])
def test_several_cores_are_seen_in_the_warm_up(as_json, work, busy):
    with Linux().loaded(os.sched_getaffinity(0) if busy else ()):
        commands = [f"{work} spin 20", f"{work} threads 100; :"]
        # One run may pass while the launcher waits for a core, and so cannot look at it.
        # With other tests on those cores too, a whole warm-up may.
        for _ in range(3):
            outcome = as_json("compare", *commands, *QUICK, "--warmup", 7)
            if "several-cores" in outcome.caveats:
                break
    (caveat,) = [c for c in outcome.json["caveats"] if c["code"] == "several-cores"]
    assert "threads" in caveat["text"] and "cpus" not in outcome.json["benchmarks"][0]


def test_a_neighbour_that_wakes_often_is_not_taken_for_threads(as_json, work):
    core = max(os.sched_getaffinity(0))
    dozing = "import time\nwhile True: time.sleep(0.002)"
    with subprocess.Popen([sys.executable, "-c", dozing]) as neighbour:
        try:
            os.sched_setaffinity(neighbour.pid, {core})
            outcome = as_json("compare", *[f"{work} spin 100"] * 2, "--blocks", 3, "--cpu", core)
        finally:
            neighbour.kill()
    assert "threads" not in outcome.caveats


@needs_two_cores
def test_runs_are_pinned_but_warm_ups_and_hooks_are_not(abstat):
    every, core = str(len(os.sched_getaffinity(0))), min(os.sched_getaffinity(0))
    abstat("compare", "nproc >> runs", "true", *QUICK, "--prepare", "nproc >> hooks", "--cpu", core)
    assert lines("runs")[0] == every and set(lines("runs")[1:]) == {"1"}
    assert set(lines("hooks")) == {every}
    unpinned = abstat("compare", "nproc >> free", "true", *QUICK, "--cpu", "none")
    assert set(lines("free")) == {every} and "unpinned" in unpinned.out


def test_a_setup_that_differs_is_rerun_at_each_change_of_variant(as_json):
    flags = (
        "--param",
        "branch=main,topic",
        "--setup",
        "echo {branch} > HEAD",
        "--cleanup",
        "rm HEAD",
    )
    outcome = as_json("compare", "echo {branch} $(cat HEAD) >> log", *flags, "--blocks", 4)
    assert outcome.code == 0 and set(lines("log")) == {"main main", "topic topic"}
    assert (
        as_json("compare", "cat HEAD", *flags, *QUICK).comparison()["candidate"] == "branch=topic"
    )


def test_hooks_surround_runs_and_the_comparison(abstat):
    hooks = [
        word
        for hook in ("setup", "prepare", "conclude", "cleanup")
        for word in (f"--{hook}", f"echo {hook} >> log")
    ]
    abstat(
        "compare",
        "echo run >> log",
        "echo run >> log",
        "--blocks",
        2,
        "--runs-per-block",
        2,
        *hooks,
    )
    first, *middle, last = lines("log")
    assert (first, last) == ("setup", "cleanup")
    assert middle == ["prepare", "run", "conclude"] * (len(middle) // 3) != []


def test_a_server_from_setup_lives_until_cleanup(abstat):
    alive = "kill -0 $(cat pids)"
    outcome = abstat(
        "compare", alive, alive, *QUICK, "--setup", "sleep 300 & echo $! > pids", "--cleanup", alive
    )
    assert outcome.code == 0 and not is_alive(lines("pids")[0])


def on_a_terminal(*arguments, typed=b""):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(sys.executable, [sys.executable, "-m", "abstat", *arguments], os.environ)
    os.write(terminal, typed)
    screen = b""
    with open(terminal, "rb", buffering=0) as file, pytest.raises(OSError):
        while True:
            screen += file.read(4096)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), screen.decode()


def test_a_hook_may_use_the_terminal_and_progress_is_drawn_there(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ask = "read word < /dev/tty; echo $word > heard"
    code, screen = on_a_terminal(
        "compare", "true", "true", *QUICK, "--setup", ask, typed=b"secret\n"
    )
    assert code == 0 and lines("heard") == ["secret"]
    assert "] round " in screen and "\x1b[1m" in screen
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[1m" not in on_a_terminal("compare", "true", "true", *QUICK)[1]


def test_a_timed_command_that_wants_the_terminal_does_not_hang():
    code, screen = on_a_terminal("compare", "true", "read word < /dev/tty", *QUICK)
    assert code == 2 and "terminal" in screen


def test_the_core_is_warmed_again_after_a_prepare_that_sleeps(abstat, monkeypatch):
    spins, run = [], NativeLauncher.run

    def spy(self, request):
        if "ABSTAT_PADDING" in request.jobs[0].env:
            spins.append(request.warm)
        return run(self, request)

    monkeypatch.setattr(NativeLauncher, "run", spy)
    abstat("compare", "true", "true", *QUICK, "--prepare", "sleep 0.05", machine=Linux())
    assert len(spins) >= 4 and min(spins) >= 0.05


def test_work_in_a_child_that_is_never_waited_for_gets_a_caveat(as_json, work):
    assert "orphans" in as_json("compare", f"{work} spin 1", f"{work} orphan 5000", *QUICK).caveats


def test_peak_memory_is_the_childs_own(as_json, work):
    memory = as_json("compare", f"{work} spin 0", f"{work} memory 0", *QUICK).comparison("rss")
    assert memory["baseline_mean"] < 5e6 and 16e6 < memory["candidate_mean"] < 22e6


def test_sleep_counts_in_time_and_not_in_cycles(as_json):
    outcome = as_json("compare", "sleep 0.01", "sleep 0.1", *QUICK)
    assert outcome.comparison()["candidate_mean"] >= 0.1
    if not calibrate().problem:
        assert outcome.comparison("cycles")["candidate_mean"] < 5e7


def test_with_no_chain_cycles_are_unavailable_and_the_rest_works(abstat, monkeypatch):
    class WithNoChain(Linux):
        chain = Calibration(0, "there is no chain for riscv64")

    monkeypatch.setattr("abstat.machine.launcher.hardware_events", lambda pmu: ())
    outcome = abstat("compare", "true", "true", *QUICK, machine=WithNoChain())
    assert outcome.code == 0 and "cycles: unavailable, because there is no chain" in outcome.text


@pytest.mark.parametrize(
    ("ratio", "latency"), [(2.0, 2), (3.02, 3), (5.9, 6), (3.4, 0), (1.0, 0), (40, 0)]
)
def test_the_chain_accepts_only_a_whole_latency(ratio, latency):
    found = calibrate(lambda multiply, turns: round(10_000 * (ratio if multiply else 1)))
    assert found.latency == latency and bool(found.problem) == (latency == 0)


def test_counters_that_open_are_recorded_and_named(as_json, abstat, monkeypatch, work):
    task_clock = [(1, 1), (1, 1)]  # a software event, which counts nanoseconds on the CPU
    monkeypatch.setattr("abstat.machine.launcher.hardware_events", lambda pmu: task_clock)
    launcher = Linux().launcher()
    (run,) = launcher.run(Request([Job(work, [work, "spin", "50"], {})], counters=True))
    launcher.close()
    if run.counting == Counting.NONE:
        pytest.skip("perf_event_open is refused")
    outcome = as_json("compare", f"{work} spin 50", f"{work} spin 50", *QUICK)
    name = "cycles" if run.counting == Counting.ALL else "cycles_user"
    assert (
        outcome.comparison(name)["baseline_mean"]
        > 0.5e9 * outcome.comparison("cpu")["baseline_mean"]
    )
    launcher = Linux().launcher()
    runs = launcher.run(
        Request([Job(work, [work, "spin", n], {}) for n in ("20", "80")], counters=True)
    )
    launcher.close()
    assert 2 < runs[1].cycles / runs[0].cycles < 8
    assert "hardware counter" in outcome.json["benchmarks"][0]["metrics"][name]["source"]


def test_children_get_default_signals_and_the_users_environment(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    show = "echo $X ${OPENBLAS_NUM_THREADS:-unset} > env; exec grep -E 'Sig(Blk|Ign)' /proc/self/status > signals"
    start("compare", show, "true", *QUICK, "--env", "X=a=b").communicate()
    blocked, ignored = (int(line.split()[1], 16) for line in lines("signals"))
    assert blocked == 0 and not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)
    assert lines("env") == ["a=b unset"]


def test_parameters_make_variants_of_one_command_and_benchmarks_of_several(as_json):
    one = as_json("compare", "echo {n}", "--param", "n=1..3", *QUICK).json["benchmarks"]
    assert [v["name"] for v in one[0]["variants"]] == ["echo 1", "echo 2", "echo 3"]
    two = as_json(
        "compare", "echo {n}{m}", "true {n}", "--param", "n=1,2", "--param", "m=x", *QUICK
    ).json["benchmarks"]
    assert [(b["name"], b["variants"][0]["command"]) for b in two] == [
        ("n=1,m=x", "echo 1x"),
        ("n=2,m=x", "echo 2x"),
    ]


def test_hyperfines_flags_work_or_name_their_replacement(abstat, as_json):
    outcome = as_json(
        "compare", "-N", "-r", 3, "-w", 1, "-n", "old", "-n", "new", "-p", "true", "true", "true"
    )
    assert outcome.comparison(baseline="old", candidate="new")["n"] == 3
    for flag, replacement in REPLACEMENTS.items():
        assert abstat("compare", flag, "x", "true", "true").refused(flag, replacement)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["true", "--max-slowdown", "2%"], "two variants"),
        (["true", "no-such-program"], "no-such-program"),
        (["true", "./missing"], "./missing"),
        (["true", ""], "empty"),
        (["true", "echo 'open"], "quotation"),
        (["true", "true", "--blocks", "1"], "--blocks"),
        (["true", "true", "--cpu", "9999"], "--cpu"),
        (["true", "true", "--cpu", "fast"], "--cpu"),
        (["true", "true", "--confidence", "0.95"], "--confidence"),
        (["true", "true", "--max-time", "soon"], "--max-time"),
        (["true", "true", "--ok-exit", "x"], "--ok-exit"),
        (["true", "true", "--env", "X"], "--env"),
        (["true", "true", "--input", "absent"], "--input"),
        (["true", "true", "--param", "n=1"], "{n}"),
        (["true {n}", "--param", "n=1..99999999"], "--param"),
        (["true", "true", "-p", "a", "-p", "b", "-p", "c"], "--prepare"),
        (["true", "true", "--setup", "echo broken >&2; false"], "broken"),
    ],
)
def test_bad_input_gets_one_message(abstat, arguments, cause):
    outcome = abstat("compare", *arguments)
    assert outcome.refused(cause) and not outcome.out
