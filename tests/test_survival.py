"""Readings survive, processes do not, and commands meet the system as they would from a shell."""

import contextlib
import errno
import json
import os
import signal
import sys
from pathlib import Path

from simulated import SimulatedMachine
from support import QUICK, assert_all_end, lines, needs_two_cores, start, wait_until, write

from abstat.machine.cores import place
from abstat.machine.facts import facts
from abstat.machine.linux import Linux
from abstat.measure.context import RunContext
from abstat.render import checkpoint


def test_the_export_is_kept_up_to_date_and_each_block_is_encoded_once(on, abstat, monkeypatch):
    saved, encoded, plain = set(), [], checkpoint.plain
    monkeypatch.setattr(checkpoint, "plain", lambda block: encoded.append(block) or plain(block))

    def program(job):
        saved.update(lines("run.json"))
        return 0.5

    on(SimulatedMachine(program, 0.5))(
        "compare", "./a", "./b", "--blocks", 45, "--export", "run.json"
    )
    assert len(saved) == 4 and len(encoded) == len(set(map(id, encoded)))
    for document in saved:
        assert json.loads(document)["ended"] == "interrupted"
        outcome = abstat("report", write("part.json", document), "--format", "json")
        assert "incomplete" in outcome.caveats and outcome.comparison()["n"] >= 8


def test_a_second_interrupt_or_a_full_disk_keeps_the_rounds(on, monkeypatch):
    def failing(error):
        def program(job):
            if len(machine.log) > 12:
                raise error
            return 0.1

        machine = SimulatedMachine(program, program)
        return on(machine)("compare", "./a", "./b", "--no-slice", "--format", "json")

    full = failing(OSError(errno.ENOSPC, "No space left on device", "scratch"))
    assert full.refused("No space left") and full.comparison()["n"] == 5
    leave = RunContext.__exit__

    def interrupted_again(*arguments):
        leave(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(RunContext, "__exit__", interrupted_again)
    twice = failing(KeyboardInterrupt)
    assert twice.code == 130 and twice.comparison()["n"] == 5


DAEMON = (
    "import subprocess; daemon = subprocess.Popen(['sleep', '300'], start_new_session=True); "
    "print(daemon.pid, file=open('pids', 'a'), flush=True)"
)


def test_no_descendant_of_a_kernel_outlives_abstat(abstat):
    assert abstat("kernel", "pass", "pass", "--init", DAEMON, "--blocks", 8).code == 0
    assert_all_end("pids")
    os.remove("pids")
    process = start("kernel", "time.sleep(300)", "pass", "--init", DAEMON)
    wait_until(lambda: lines("pids"))
    process.kill()
    process.communicate()
    assert_all_end("pids")


def test_only_the_end_of_a_long_stderr_is_kept(abstat):
    noisy = "head -c 9000000 /dev/zero >&2; sleep 0.1; stat -Lc '%s %F' /dev/stderr >> sizes"
    assert abstat("compare", noisy, "true", *QUICK).code == 0
    first, *timed = lines("sizes")
    assert int(first.split()[0]) < 9e6 and set(timed) == {"0 character special file"}
    assert abstat("compare", f"{noisy}; echo the end >&2; false", "true").refused("the end")


def test_output_is_opened_as_the_shell_would(abstat):
    write("input", "data")
    copy = f"{sys.executable} -S -c \"import os; os.sendfile(1, os.open('input', 0), 0, 4)\""
    assert abstat("compare", copy, copy, *QUICK, "--output", "out").code == 0
    assert lines("out") == ["data"]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_ctrl_z_stops_the_command_too():
    process = start("compare", "echo $$ > pids; exec sleep 300", "true", process_group=0)
    try:
        wait_until(lambda: lines("pids"))
        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: state(lines("pids")[0]) == state(process.pid) == "T")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: state(lines("pids")[0]) == "S")
    finally:
        process.kill()
        process.communicate()


def machine_with(files):
    for name, text in files.items():
        write(f"root/{name}", text)
    return Linux(Path("root"))


@needs_two_cores
def test_two_runs_take_two_cores():
    folders = {f"sys/devices/system/cpu/cpu{n}/online": "1" for n in os.sched_getaffinity(0)}
    machine = machine_with(folders)
    with contextlib.ExitStack() as claims:
        first, second = (place(machine, None, claims, 0.05).cpus for _ in range(2))
    with contextlib.ExitStack() as claims:
        assert first == place(machine, None, claims, 0.05).cpus != second


@needs_two_cores
def test_a_core_outside_the_inherited_set_may_be_named():
    home, other = sorted(os.sched_getaffinity(0))[:2]
    command = "compare", "grep Cpus_allowed_list /proc/self/status > seen", "true", *QUICK
    process = start(
        *command, "--cpu", str(other), preexec_fn=lambda: os.sched_setaffinity(0, {home})
    )
    process.communicate()
    assert process.returncode == 0 and lines("seen")[0].split()[1] == str(other)


def test_arm_cores_are_named_and_equal_capacities_say_nothing():
    cpu = "sys/devices/system/cpu/cpu"
    info = "processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n"
    files = {"proc/cpuinfo": info.format(0, "0xd05") + info.format(1, "0xd0c")}
    for number, khz in enumerate(("5100000", "3300000")):
        files |= {
            f"{cpu}{number}/cpu_capacity": "1024",
            f"{cpu}{number}/cpufreq/cpuinfo_max_freq": khz,
        }
    sysfs = machine_with(files)
    assert facts(sysfs, 1)["cpu"] == "Arm implementer 0x41, part 0xd0c"
    assert sysfs.core(0).speed > 1.5 * sysfs.core(1).speed
