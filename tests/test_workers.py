"""Every worker is held to the protocol in docs/workers.md. A new one needs a line in WORKERS."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, write

from abstat.machine.linux import Linux
from abstat.machine.processes import Account, Job
from abstat.measure.kernels import replies, sources
from abstat.measure.kernels.accounting import accounted
from abstat.model.specs import KernelVariant, WorkerVariant
from abstat.model.validation import validated

LONG_ID = "x" * 5000
WORKERS = {
    "python": ("k.py", "def f(): return sum(range(99))"),
    "c": ("k.c", "long f(long n) { return 4851; }"),
    "node": ("k.js", "exports.f = () => 4851"),
    "pytest": (
        "test_k.py",
        f"import pytest\n@pytest.mark.parametrize('n', ['x'], ids=['{LONG_ID}'])\ndef test_f(benchmark, n): benchmark(len, n)",
    ),
    "asv": ("bench/k.py", "def time_f(): sum(range(99))"),
}
PAGE = (ROOT / "docs/workers.md").read_text()


def program_for(name):
    file, source = WORKERS[name]
    write(file, source)
    if name in ("pytest", "asv"):
        variant = WorkerVariant(text=file.split("/")[0])
        return sources.prepare_suite(variant, name, Path.cwd(), is_listed=False)
    return sources.prepare(KernelVariant(text=f"{file}:f"), Path.cwd())


def documented_worker():
    write("worker.py", re.search(r"```python\n(.*?)```", PAGE, re.S)[1])
    return sources.Program((shutil.which("python3"), "worker.py"), {})


@pytest.mark.parametrize("name", [*WORKERS, "documented"])
def test_a_worker_keeps_to_the_protocol(name):
    if name == "node" and not shutil.which("node"):
        pytest.skip("node is not installed")
    program = documented_worker() if name == "documented" else program_for(name)
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    peer = Linux().start_peer(Job(program.argv[0], program.argv, env, stderr="log"))

    def receive(kind):
        line = peer.receive(60)
        assert line, Path("log").read_text()
        return validated(kind, json.loads(line))

    def ask(kind, request, /, **fields):
        peer.send(json.dumps({"request": request, **fields}).encode())
        return receive(kind)

    try:
        hello = receive(replies.Hello)
        assert Linux().accounts(hello.pid, hello.pid).read().process_cpu > 0
        (row,) = ask(replies.Loaded, "load", **program.next_load()).rows
        keeps_value = "compare" in hello.abilities and not row.key
        tried = ask(replies.Tried, "try", row=row.key, keep_value=keeps_value)
        assert not (tried.skipped or tried.changed or tried.endless)
        if keeps_value:
            assert tried.value["text"] == "4851"
            assert ask(replies.Compared, "compare", value=tried.value).same
            assert not ask(replies.Compared, "compare", value={"text": "1"}).same
        for _ in range(2):
            entry = {"refresh": False, "warmup": tried.warmup, "learnt": tried.learnt}
            entry["warmup_calls"] = tried.warmup_calls
            assert not ask(replies.Entered, "enter", row=row.key, **entry).skipped
            for empty in (False, True):
                assert ask(replies.Timed, "time", calls=100, empty=empty).wall > 0
            if "profile" in hello.abilities and not program.is_compiled:
                calls = 1_000_000 if name == "node" else 100  # enough for a sample
                assert ask(replies.Timed, "profile", calls=calls).functions
            if "allocation" in hello.abilities and not program.is_compiled:
                assert ask(replies.Allocated, "allocation").peak >= 0
            ask(replies.Done, "leave")
        ask(replies.Done, "stop")
        assert peer.exit_code(60) == 0
    finally:
        peer.close()


def test_the_page_names_every_field_of_every_reply():
    kinds = [kind for kind in vars(replies).values() if hasattr(kind, "__dataclass_fields__")]
    fields = {field for kind in kinds for field in kind.__dataclass_fields__}
    assert len(fields) > 20 and fields <= set(re.findall(r"`(\w+)`", PAGE))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("hello", "not JSON"), ('{"protocol": 2, "pid": 1}', "bad reply: protocol")],
)
def test_a_worker_that_breaks_the_protocol_is_a_clear_error(abstat, reply, cause):
    script = f"#!/bin/bash\necho '{reply}' >&${{@: -1}}\nsleep 60\n"
    python = write("./fake", script, executable=True)
    assert abstat("kernel", "pass", "pass", "--python", python).refused(cause)


def test_a_process_that_is_not_abstats_own_has_no_accounts():
    assert Linux().accounts(os.getppid(), os.getppid()).read() is None


START = Account(process_cpu=0.0, thread_cpu=0.0, delay=0.0, sleeps=5, is_asleep=True)


@pytest.mark.parametrize(
    ("after", "round_trip", "lost"),
    [
        (Account(1.0, 1.0, 0.0, 6, True), 4.0, 3.0),  # it never slept, so all the rest was taken
        (Account(1.0, 1.0, 0.0, 5, False), 4.0, 3.0),  # nor has it begun to wait for abstat
        (Account(1.0, 1.0, 0.0, 6, False), 4.0, 0.0),  # its one sleep was within the block
        (Account(1.0, 1.0, 2.0, 7, True), 4.0, 2.0),  # it slept, and also waited for the core
        (Account(1.0, 1.0, 2.0, 7, True), 6.0, 0.0),  # that wait may have come before the block
        (Account(1.0, 1.0, 0.0, None, False), 4.0, 0.0),  # sleeps are not counted
    ],
)
def test_only_time_that_is_proven_to_be_anothers_is_lost(after, round_trip, lost):
    timed = replies.Timed(wall=4.0, cpu=1.0)
    assert accounted(timed, round_trip, None, START, after).lost == lost


def test_threads_that_run_on_after_the_reply_are_background():
    after = Account(process_cpu=3.0, thread_cpu=1.0, delay=0.0, sleeps=6, is_asleep=True)
    timing = accounted(replies.Timed(wall=1.0, cpu=1.0), 3.0, None, START, after)
    assert (timing.in_threads, timing.background) == (0, pytest.approx(2, rel=0.001))


def test_no_depth_of_call_lies_on_the_edge_of_a_block_of_frames(abstat):
    source = """
import resource
def leaf(): pass
def at(depth):
    if depth:
        return at(depth - 1)
    for _ in range(2000):
        leaf()
def faults(): return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
before = faults()
for depth in range(400):
    at(depth)
assert faults() - before < 1000
"""
    write("k.py", source)
    assert abstat("kernel", "k.py:leaf", "--blocks", 8).code == 0
