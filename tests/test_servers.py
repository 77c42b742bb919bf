"""Real servers on loopback. Their work is set in CPU time, so no test needs speed."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support import HURRIED, ROOT, assert_all_end, commit, lines, start, wait_until, write

from abstat.machine.ports import free_ports

# Its arguments: a port, the microseconds of CPU time for each request, and a manner.
SERVER = r"""
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define IS(name) (argc > 3 && !strcmp(argv[3], name))
static double cost;
static double cpu(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}
__attribute__((noinline)) void *handle(void *unused) {
    for (double end = cpu() + cost * FACTOR; cpu() < end;)
        for (volatile int i = 0, n = 10 * cost; i < n; i++) {}
    return unused;
}
int main(int argc, char **argv) {
    cost = atof(argv[2]);
    int door = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(door, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    struct sockaddr_in at = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    if (bind(door, (void *)&at, sizeof at) || listen(door, 9)) return perror("bind"), 1;
    signal(SIGPIPE, SIG_IGN);
    if (IS("careless")) signal(SIGCHLD, SIG_IGN);
    if (IS("large")) for (volatile char *p = malloc(1 << 25), *e = p + (1 << 25); p < e; p += 99) *p = 1;
    for (int served = 0;; served++) {
        char request[999];
        pthread_t thread;
        int client = accept(door, 0, 0);
        if (read(client, request, sizeof request) > 0) {
            if (IS("dies") && served > 12) return fputs("out of luck\n", stderr), 7;
            if (IS("child") && !fork()) handle(0), _exit(0);
            if (IS("child")) wait(0);
            else if (IS("thread")) pthread_create(&thread, 0, handle, 0), pthread_join(thread, 0);
            else if (!IS("later")) handle(0);
            dprintf(client, "HTTP/1.0 %d X\r\n\r\nhello", IS("broken") ? 500 : 200);
        }
        close(client);
        if (IS("later")) handle(0);
    }
}
"""
# Its arguments: a port and a count of requests.
CLIENT = r"""
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sockaddr_in at = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    for (int count = atoi(argv[2]); count--;) {
        char reply[999];
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (void *)&at, sizeof at) || write(server, "GET\n", 4) < 0) return 1;
        while (read(server, reply, sizeof reply) > 0) {}
        close(server);
    }
}
"""
BRIEF = replace(
    HURRIED,
    warming_window=0.001,
    shortest_server_warming=0.0,
    longest_server_warming=0.0,
    shortest_server_life=0.001,
    idle_watch=0.01,
    longest_backlog=20.0,
    parallel_threads=9.0,
)
FEW = ("--blocks", 2, "--warmup", 1, "--runs-per-block", 1)
LOAD = ("./client {port} 10", "--work", 10)
AB = "ab -n 10 http://127.0.0.1:{port}/"
needs_ab = pytest.mark.skipif(not shutil.which("ab"), reason="ab is not installed")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    for name, source in {"server": SERVER, "client": CLIENT}.items():
        (folder / f"{name}.c").write_text(source)
        command = ["cc", "-O1", "-pthread", "-DFACTOR=1", "-o", name, f"{name}.c"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def compare(programs, as_json):
    for name in ("server", "client"):
        os.symlink(programs / name, name)

    def call(candidate, *flags, baseline="./server {port} 2000", pacing=BRIEF):
        servers = ("--serve", baseline, "--serve", candidate)
        return as_json("compare", *servers, *FEW, *flags, pacing=pacing)

    return call


@pytest.mark.parametrize("manner", ["plain", "thread", "child", "later"])
def test_all_of_a_servers_work_is_counted(compare, manner):
    found = compare(f"./server $PORT 10000 {manner}", *LOAD).comparison("server_cpu")
    assert found["baseline_mean"] >= 0.002
    assert 0.009 <= found["candidate_mean"] < 0.03


def test_the_work_after_the_last_reply_is_counted(compare):
    outcome = compare("./server {port} 30000 later", "./client {port} 1", "--work", 1, "--no-slice")
    assert outcome.comparison("server_cpu")["candidate_mean"] >= 0.03


def test_requests_that_hang_count_in_the_latency_though_wrk_leaves_them_out(compare):
    summary = (ROOT / "fixtures/loads/wrk.txt").read_text()
    write("quick", summary)
    write("stuck", summary.replace("18636.82", "1863.68"))
    loads = [f"./client {{port}} 9; cat {name}" for name in ("quick", "stuck")]
    found = compare("./server {port} 2000", *loads).comparison("latency")
    assert found["change"] == pytest.approx(9, rel=0.01)


def test_memory_is_the_servers(compare):
    outcome = compare(
        "./server {port} 2000 large", *LOAD, "--metric", "rss", "--max-slowdown", "9%"
    )
    assert outcome.code == 1 and outcome.comparison("server_rss")["candidate_mean"] > 2**25


def test_a_server_whose_children_leave_no_account_does_not_pass(compare):
    outcome = compare("./server {port} 1000 careless", *LOAD, "--max-slowdown", "900%")
    assert outcome.code == 3 and "uncounted-children" in outcome.caveats


def test_the_explanation_is_of_the_server(compare):
    pacing = replace(BRIEF, fewest_samples=4)
    outcome = compare("./server {port} 9000", *LOAD, "--explain", "--blocks", 4, pacing=pacing)
    assert outcome.json["explanations"][0]["function"] == "handle"


@pytest.mark.parametrize(
    ("server", "causes"),
    [
        ("echo no config; exit 4", ("exited with status 4", "no config")),
        ("./server {port} 2000 dies", ("exited with status 7", "out of luck")),
        ("./server {port} 2000 &", ("must stay in the foreground",)),
        ("./absent {port}", ("status 127", "No such file")),
    ],
)
def test_a_server_that_dies_is_an_error_with_its_output(compare, server, causes):
    assert compare(server, *LOAD).refused("the server of", *causes)


def test_a_server_on_another_port_is_never_ready(compare):
    pacing = replace(BRIEF, server_start_timeout=0.5)
    outcome = compare("sleep 99", *LOAD, baseline="echo waiting; ./server 0 1", pacing=pacing)
    assert outcome.refused("not ready in", "does not listen on port", "{port}")


def test_a_port_that_another_process_holds_is_an_error(compare, monkeypatch):
    ports = free_ports(2)
    monkeypatch.setattr("abstat.machine.linux.free_ports", lambda count: ports)
    with subprocess.Popen(["./server", str(ports[1]), "1"]) as stranger:
        try:
            assert compare("sleep 99", *LOAD).refused("does not hold its port")
        finally:
            stranger.kill()


def test_ready_and_the_hooks_are_given_the_port(compare):
    ready = ("--ready", "test -e {port}.ok || { touch $PORT.ok; false; }")
    outcome = compare("./server {port} 2000", *LOAD, *ready, "--prepare", "test -e {port}.ok")
    assert outcome.code == 0 and len(list(Path().glob("*.ok"))) > 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_abstat(compare, ending):
    server = "setsid sleep 999 & echo $! >> pids; echo $$ >> pids; exec ./server {port} 2000"
    with start("compare", "--serve", server, "--serve", server, *map(str, LOAD)) as process:
        wait_until(lambda: len(lines("pids")) >= 4)
        process.send_signal(ending)
        process.communicate()
    assert_all_end("pids")


@needs_ab
def test_a_candidate_that_answers_500_does_not_pass(compare):
    outcome = compare("./server {port} 500 broken", AB, "--max-slowdown", "900%")
    assert outcome.code == 3 and "errors" in outcome.caveats


@needs_ab
@pytest.mark.parametrize("flags", [(), ("--results", "-"), ("--extract", r"t=second: +([\d.]+)")])
def test_nor_does_it_pass_without_serve(compare, as_json, flags):
    good, broken = free_ports(2)
    setup = f"./server {good} 900 & ./server {broken} 1 broken & "
    setup += f"until ./client {good} 1 && ./client {broken} 1; do :; done"
    loads = [AB.format(port=port) for port in (good, broken)]
    outcome = as_json("compare", *loads, "--setup", setup, *flags, "--blocks", 2)
    (caveat,) = [each for each in outcome.json["caveats"] if each["code"] == "errors"]
    assert caveat["undermines"] == ["*"] and str(broken) in caveat["variant"]


def two_revisions(programs, benchmark):
    shutil.copy(programs / "client", "client")
    write(
        "abstat.toml",
        f'build = "cc -O1 -pthread -o server server.c"\n[benchmarks.api]\n{benchmark}',
    )
    for factor in (1, 9):
        write("server.c", f"#define FACTOR {factor}\n{SERVER}")
        commit()


def test_under_check_each_life_has_its_own_layout(repository, programs, as_json):
    two_revisions(programs, 'serve = "./server {port} 500"\nrun = "./client {port} 10"\nwork = 10')
    outcome = as_json("check", "HEAD~1", "HEAD", "--blocks", 4, "--no-explain", pacing=BRIEF)
    assert outcome.comparison("server_cpu")["gate"] == "fail"
    blocks = outcome.json["benchmarks"][0]["variants"][0]["blocks"]
    assert len({block["layout"] for block in blocks if "aside" not in block}) == 4


def test_check_refuses_a_server_that_both_revisions_share(repository, programs, abstat):
    two_revisions(programs, 'run = "true"')
    flags = ("--serve", f"{programs}/server {{port}} 9", "--run", "./client {port} 1")
    assert abstat("check", "HEAD~1", *flags).refused("the same code")
    assert abstat("check", "HEAD~1", "--serve", "./server").refused("--serve needs --run")


def test_a_server_from_one_sides_setup_does_not_answer_for_the_other(repository, programs, as_json):
    (port,) = free_ports(1)
    setup = f"./server {port} 2000 & until ./client {port} 1; do :; done; echo $! > pid"
    # The figure is the number of the revision whose server is running.
    run = f"./client {port} 1; grep -h 'define FACTOR' /proc/$(cat pid)/cwd/server.c"
    two_revisions(programs, f'setup = "{setup}"\nrun = "{run}"\nextract.cost = "[19]"')
    outcome = as_json("check", "HEAD~1", "HEAD", "--blocks", 4, "--layouts", 1)
    assert outcome.code == 1 and outcome.comparison("cost")["change"] == 8


def documented(program):
    page = (ROOT / "docs/servers.md").read_text()
    write("nginx.conf", re.search(r"```nginx\n(.*?)```", page, re.S)[1])
    return shlex.split(re.search(rf"^abstat (compare .*{program} .*)", page, re.M)[1])


@pytest.mark.parametrize("program", ["redis-server", "nginx"])
def test_the_examples_in_the_manual(as_json, monkeypatch, program):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    if not shutil.which(program) or not shutil.which("ab"):
        pytest.skip(f"{program} or ab is not installed")
    outcome = as_json(*documented(program), *FEW, pacing=BRIEF)
    assert outcome.code == 0 and not outcome.caveats & {"errors", "uncounted"}
    # nginx's first process does no work, so this is its workers'.
    assert outcome.comparison("server_cpu")["baseline_mean"] > 1e-6
    assert program != "nginx" or outcome.comparison("reply_size")["change"] != 0
    assert outcome.comparison("throughput")["higher_is_better"]
