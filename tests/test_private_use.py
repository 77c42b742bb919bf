"""A lock, socket or temporary file that one run keeps to itself does not rule out turns."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import write

from abstat.machine.linux import Linux
from abstat.machine.processes import Job
from abstat.measure.setups import confined_to

# Its names are the socket module's, which takes several times as long to import under ptrace.
PRELUDE = """
import os
from _socket import *
def serve(address, family=AF_INET):
    server = socket(family)
    server.bind(address)
    server.listen()
    return server
def call(address, family=AF_INET):
    client = socket(family)
    client.connect(address)
    return client
def datagrams(family=AF_INET):
    return socket(family, SOCK_DGRAM)
"""


@pytest.fixture(scope="module")
def watch():
    launcher = Linux().launcher()

    def footprint_of(*argv):
        job = Job(shutil.which(argv[0]), argv, os.environ, os.getcwd())
        return launcher.watch(job, 60, None)

    try:
        if footprint_of("true") is None:
            pytest.skip("ptrace is refused")
        yield footprint_of
    finally:
        launcher.close()


@pytest.fixture
def python(watch):
    return lambda code: watch(sys.executable, "-I", "-S", "-B", "-c", PRELUDE + code)


def obstacle(one, other):
    return one.objection or other.objection or one.spoils(other) or other.spoils(one)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("flock 3 3< data", "flock 3 3< other", None),
        ("flock 3 3< data", "ls", None),
        ("flock 3 3< data", "flock 3 3< data", "data"),
        ("flock 3 3< data", "cat data", "data"),
        ("flock 3 3< data", "cat hard", "data"),
        ("flock 3 3< folder", "flock 3 3< folder", "folder"),
        ("mkdir -p folder; echo > folder/a", "mkdir -p folder; echo > folder/b", None),
        ("rm -f absent", "rm -f absent", None),
        ("mkdir folder; true", "rmdir folder; mkdir folder", "folder"),
        ("mkdir folder; rmdir folder; mkdir folder", "test -d folder", "folder"),
        ("rmdir full; true", "cat full/file", "full"),
        ("rm $(mktemp -p folder); ls folder", "rm $(mktemp -p folder); ls folder", None),
        ("touch folder/t; rm folder/t", "touch folder/t; rm folder/t", "folder/t"),
        ("touch folder/t; mv folder/t folder/kept", "ls folder", "folder/kept"),
        ("rm full/file", "ls full", "full/file"),
    ],
)
def test_a_path_is_an_obstacle_only_if_both_use_it(watch, one, other, shared):
    for name in ("data", "other", "full/file"):
        write(name, "")
    os.mkdir("folder")
    os.link("data", "hard")
    found = obstacle(watch("sh", "-c", one), watch("sh", "-c", other))
    assert found == (shared and os.path.realpath(shared))


def test_a_record_lock_is_seen(python):
    write("data", "")
    locker = python("import fcntl; fcntl.lockf(os.open('data', os.O_RDONLY), fcntl.LOCK_SH)")
    assert obstacle(locker, python("")) is None
    assert obstacle(locker, python("open('data')")) == os.path.realpath("data")


def test_a_lock_on_what_no_footprint_holds_is_an_objection(watch):
    assert watch("sh", "-c", "flock -s 3 3< /dev/null").objection == "takes a lock"


@pytest.mark.parametrize(
    "code",
    [
        "socket()",
        "s = serve(('127.0.0.1', 0)); c = call(s.getsockname()); s._accept()",
        "s = serve(('127.0.0.1', 0)); c = socket(); c.setblocking(0); c.connect_ex(s.getsockname())",
        "s = datagrams(); s.bind(('127.0.0.1', 0)); datagrams().sendto(b'x', s.getsockname())",
        "p = str(os.getpid()); s = serve(p, AF_UNIX); call('./' + p, AF_UNIX); os.unlink(p)",
        "p = f'\\0{os.getcwd()}{os.getpid()}'; s = serve(p, AF_UNIX); call(p, AF_UNIX)",
        "socket(AF_UNIX).connect_ex('absent')",
    ],
)
def test_sockets_that_stay_within_a_run_are_private(python, code):
    assert obstacle(python(code), python(code)) is None


def test_a_fixed_port_is_an_obstacle_only_if_both_bind_it(python):
    port = free_port()
    server = python(f"s = serve(('127.0.0.1', {port}))")
    assert obstacle(server, python(f"serve(('127.0.0.1', {port}))")) == f"TCP port {port}"
    assert obstacle(server, python(f"datagrams().bind(('127.0.0.1', {port}))")) is None


def test_a_sockets_path_is_a_file_like_any_other(python):
    server = python("serve('door', AF_UNIX); os.unlink('door')")
    hopeful = python("socket(AF_UNIX).connect_ex('door')")
    assert obstacle(server, hopeful) == os.path.realpath("door")


@pytest.mark.parametrize(
    "code",
    [
        "call(TCP)",
        "c = socket(); c.setblocking(0); c.connect_ex(TCP)",
        "s = datagrams(); s.bind(TCP); call(TCP)",
        "s = serve(('127.0.0.2', TCP[1])); call(TCP)",
        "try: serve(TCP)\nexcept OSError: call(TCP)",
        "datagrams().sendto(b'x', UDP)",
        "datagrams().sendmsg([b'x'], [], 0, UDP)",
        "call('door', AF_UNIX)",
    ],
)
def test_reaching_a_server_outside_the_run_is_an_objection(python, code):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("door", family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        found = python(f"TCP = {tcp.getsockname()}\nUDP = {udp.getsockname()}\n{code}")
    assert "which is not its own" in found.objection


def test_serving_a_client_outside_the_run_is_an_objection(python):
    def call_when_ready():
        Path("ready").read_text()
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("door")

    os.mkfifo("ready")
    threading.Thread(target=call_when_ready, daemon=True).start()
    found = python("s = serve('door', AF_UNIX); open('ready', 'w').close(); s._accept()")
    assert "another program connects" in found.objection


def test_a_socket_that_needs_no_address_is_an_objection(python):
    assert python("socket(AF_NETLINK, SOCK_RAW)").objection == "uses a socket"


@pytest.mark.parametrize(
    "code", ["socket()", "s = serve('door', AF_UNIX); call('door', AF_UNIX); os.unlink('door')"]
)
def test_a_set_up_may_not_use_even_a_private_socket(python, code):
    assert confined_to(".", python("")) is not None
    assert confined_to(".", python(code)) is None


@pytest.mark.skipif(not shutil.which("javac"), reason="java is absent")
def test_two_runs_of_java_do_not_interfere(watch):
    write("Main.java", "class Main { public static void main(String[] arguments) {} }")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "Main.java"], check=True)
    counters = Path(f"/tmp/hsperfdata_{getpass.getuser()}")
    runs = [watch("java", "Main"), watch("java", "Main")]
    # Each JVM also tries the lock of every other that is running, to see whether it has died.
    if any(len(run.locked) > 1 for run in runs):
        pytest.skip("another JVM is running")
    assert all(Path(path).parent == counters for run in runs for path in run.locked)
    assert obstacle(*runs) is None


RING = """
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    char settings[120] = {0};
    return syscall(425, atoi(words[1]), settings) < 0;
}
"""


@pytest.mark.parametrize(
    ("name", "size", "hides"), [("node", "256", False), ("node", "64", True), ("fio", "256", True)]
)
def test_only_the_io_uring_with_which_node_polls_is_no_obstacle(watch, name, size, hides):
    subprocess.run(["cc", "-o", name, write("ring.c", RING)], check=True)
    if subprocess.run([f"./{name}", size]).returncode:
        pytest.skip("io_uring is refused")
    assert ("io_uring" in (watch(os.path.abspath(name), size).objection or "")) == hides
