"""What is said of servers whose true costs are known, on the simulated machine."""

import pytest
from simulated import SimulatedLauncher, normal_noise
from simulated_servers import ServerMachine, Service
from support import write

from abstat.measure.servers import bursts

SERVERS = ("--serve", "./a {port}", "--serve", "./b {port}")
GATE = ("--max-slowdown", "2%")


@pytest.fixture
def compare(as_json):
    def call(candidate, *flags, baseline=None, load="./ab", seed=1, luck=0.005):
        services = baseline or Service(), candidate
        noise = normal_noise(seed, 0.04)
        call.machine = ServerMachine(*services, noise=noise, layout_noise=luck, seed=seed)
        return as_json("compare", *SERVERS, f"{load} {{port}}", *flags, machine=call.machine)

    return call


def gates(outcome):
    comparisons = outcome.json["comparisons"]
    return {
        each["metric"]: (each["gate"], each["max_slowdown"]) for each in comparisons if each["gate"]
    }


def test_identical_servers_pass_on_cpu_and_on_latency(compare):
    outcome = compare(Service(), *GATE)
    assert gates(outcome) == {"server_cpu": ("pass", 0.02), "latency": ("pass", 0.1)}
    assert outcome.comparison("server_cpu")["baseline_mean"] == pytest.approx(100e-6, rel=0.03)
    assert not outcome.caveats
    assert all(server.is_closed for server in compare.machine.servers.values())


def test_more_cpu_for_each_request_fails(compare):
    outcome = compare(Service(cpu=105e-6), *GATE)
    assert outcome.code == 1
    assert outcome.comparison("server_cpu")["change"] == pytest.approx(0.05, abs=0.01)


def test_a_sleep_that_costs_no_cpu_fails_on_latency(compare):
    outcome = compare(Service(sleep=0.002), "--max-slowdown", "20%")
    assert gates(outcome) == {"server_cpu": ("pass", 0.2), "latency": ("fail", 0.2)}


def test_a_failure_does_not_wait_for_the_other_metric(compare):
    outcome = compare(Service(cpu=110e-6), *GATE)
    assert outcome.comparison("latency")["gate"] == "undecided"
    assert outcome.code == 1 and outcome.comparison("server_cpu")["n"] == 8


def test_lives_are_the_samples_for_memory_and_cpu(compare):
    outcomes = [compare(Service(), "--blocks", 8, seed=seed, luck=0.05) for seed in range(40)]
    for metric in ("server_cpu", "server_rss"):
        comparisons = [outcome.comparison(metric) for outcome in outcomes]
        assert {each["n"] for each in comparisons} == {8}
        assert sum(each["verdict"] != "inconclusive" for each in comparisons) <= 5


def test_servers_are_warmed_in_every_life(compare):
    outcome = compare(Service(cold=1500), "--blocks", 8, baseline=Service(cold=500))
    found = outcome.comparison("server_cpu")
    assert found["baseline_mean"] == pytest.approx(100e-6, rel=0.05)
    assert found["candidate_mean"] == pytest.approx(100e-6, rel=0.05)


def test_the_counts_of_bursts_can_be_given(compare):
    compare(Service(), "--blocks", 2, "--warmup", 3, "--runs-per-block", 2)
    *_, last = compare.machine.servers.values()
    assert last.requests == 500 * (3 + 2 + 2) and len(compare.machine.servers) == 6


@pytest.mark.parametrize(
    ("before", "after", "passes"),
    [(0, 1, False), (0.05, 0.05, False), (0, 0.005, False), (0.002, 0, True)],
)
def test_errors_block_a_pass(compare, before, after, passes):
    outcome = compare(Service(cpu=20e-6, failing=after), *GATE, baseline=Service(failing=before))
    assert outcome.code == (0 if passes else 3)
    assert ("errors" in outcome.caveats) != passes


def test_replies_that_are_far_smaller_block_a_pass(compare):
    outcome = compare(Service(cpu=20e-6, body=0), *GATE)
    assert outcome.code == 3 and outcome.caveats == {"smaller-replies"}
    assert compare(Service(cpu=20e-6, body=0), *GATE, "--accept", "compare").code == 0


def test_errors_block_a_gain(compare):
    assert compare(Service(cpu=20e-6, failing=1), "--min-speedup", "3%").code == 3


@pytest.mark.parametrize("count", [("--work", 500), ("--extract", r"requests=made (\d+)")])
def test_nothing_passes_without_a_count_of_requests(compare, count):
    uncounted = compare(Service(), *GATE, load="./mute")
    assert uncounted.code == 3 and uncounted.caveats == {"uncounted"}
    assert uncounted.comparison("server_cpu")["baseline_mean"] == pytest.approx(0.05, rel=0.03)
    counted = compare(Service(), *GATE, *count, load="./mute")
    assert counted.code == 0
    assert counted.comparison("server_cpu")["baseline_mean"] == pytest.approx(1e-4, rel=0.03)


def test_a_count_that_the_load_contradicts_is_refused(compare):
    assert compare(Service(), "--work", 9).refused("--work gives 9", "500")


@pytest.mark.parametrize(("pattern", "code"), [(r"made \d+", 3), ("error", 0)])
def test_fail_on_blocks_a_pass(compare, pattern, code):
    outcome = compare(Service(), *GATE, "--work", 500, "--fail-on", pattern, load="./mute")
    assert outcome.code == code


def test_a_metric_with_its_own_margin_is_judged_beside_the_others(compare):
    def with_tails(after):
        return compare(
            Service(tail=after), "--metric-margin", "p99=25%", baseline=Service(tail=0.1)
        )

    assert gates(with_tails(0.11)).items() >= {
        ("p99", ("pass", 0.25)),
        ("server_cpu", ("pass", 0.02)),
    }
    assert with_tails(0.14).code == 1


def test_a_quantile_in_whole_milliseconds_does_not_pass_a_finer_margin(compare):
    outcome = compare(Service(), "--metric-margin", "p99=25%")
    assert outcome.code == 3 and outcome.caveats == {"coarse"}


def test_a_margin_for_a_metric_that_is_not_there_is_refused(compare):
    assert compare(Service(), "--metric-margin", "p9=25%").refused("p9 is not", "p99", "--latency")


def test_a_saved_record_is_judged_alike_and_can_take_other_margins(compare, as_json):
    live = compare(Service(rss=60_000_000), *GATE)
    write("run.json", live.out)
    assert as_json("report", "run.json").json["comparisons"] == live.json["comparisons"]
    assert as_json("report", "run.json", "--metric-margin", "rss=10%").code == 1
    assert as_json("report", "run.json", "--metric-margin", "rss=30%").code == 0
    assert as_json("report", "run.json", "--metric-margin", "p9=9%").refused("--metric-margin p9")


def test_the_metric_rss_is_the_servers(compare):
    outcome = compare(Service(rss=60_000_000), *GATE, "--metric", "rss")
    assert gates(outcome) == {"server_rss": ("fail", 0.02)}


def test_turns_are_given_up_when_they_change_a_servers_cost(compare):
    outcome = compare(Service(cpu=150e-6, in_turns=2 / 3), *GATE)
    assert outcome.code == 1 and "in turns, and" in outcome.json["benchmarks"][0]["method"]
    assert outcome.comparison("server_cpu")["change"] == pytest.approx(0.5, abs=0.1)


def test_a_server_that_uses_several_cores_is_not_pinned(compare):
    assert len(compare(Service(), "--blocks", 2).json["benchmarks"][0]["cpus"]) == 1
    outcome = compare(Service(cores=2), "--blocks", 2)
    assert "cpus" not in outcome.json["benchmarks"][0] and "several-cores" in outcome.caveats
    pinned = compare(Service(), *GATE, "--cpu", 1, baseline=Service(cores=2))
    assert pinned.code == 3 and "threads" in pinned.caveats


def test_a_server_that_never_goes_quiet_does_not_pass(compare):
    outcome = compare(Service(is_restless=True), *GATE)
    assert outcome.code == 3 and outcome.caveats == {"restless"}


def test_a_server_that_the_load_does_not_reach_is_an_error(compare):
    assert compare(Service(cpu=0)).refused("./b", "works no harder", "{port}")


@pytest.mark.parametrize("kind", ["text", "markdown", "csv"])
def test_the_report_names_the_servers_and_their_figures(on, kind):
    abstat = on(ServerMachine(Service(), Service(cpu=2e-4), layout_noise=0.01))
    outcome = abstat("compare", *SERVERS, "./ab {port}", "--format", kind, "--export", "r.html")
    assert "./b" in outcome.text and "latency" in outcome.text and "throughput" in outcome.text
    assert kind != "text" or max(map(len, outcome.out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("./a", "./b", "--ready", "true"), "--ready needs --serve"),
        (("./a", "./b", "--work", "5"), "--work needs --serve"),
        (("./a", "./b", "--fail-on", "x"), "--fail-on needs --serve"),
        (("./ab", "--serve", " "), "--serve is empty"),
        (("./ab", *SERVERS, "--results", "-"), "--results does not go with --serve"),
        (("./ab", *SERVERS, "--param", "port=1,2"), "abstat chooses {port}"),
        (("./ab", *SERVERS, "--fail-on", "("), "--fail-on"),
        (("./ab", *SERVERS, "--metric-margin", "p99"), "--metric-margin"),
        (("x", "y", "z", *SERVERS), "--serve is given 2 times"),
    ],
)
def test_flags_that_do_not_go_together(on, flags, cause):
    assert on(ServerMachine())("compare", *flags).refused(cause)


@pytest.mark.parametrize(
    ("replies", "flags", "code"),
    [
        (("page", "error"), (), 3),
        (("", ""), (), 3),
        (("page", "page"), (), 0),
        (("page", "error"), ("--trust-load",), 0),
    ],
)
def test_a_load_whose_errors_cannot_be_seen_passes_only_on_evidence(compare, replies, flags, code):
    baseline = Service(reply=replies[0])
    candidate = Service(cpu=20e-6, reply=replies[1])
    outcome = compare(candidate, *GATE, "--work", 500, *flags, baseline=baseline, load="./mute")
    assert outcome.code == code and ("errors-unchecked" in outcome.caveats) == bool(code)


@pytest.mark.parametrize(
    ("load", "shows_errors"),
    [
        ("curl -sf URL", True),
        ("curl -o out --fail URL", True),
        ("curl -sf --fail-early URL[1-9]", True),
        ("curl -sf URL[1-9]", False),
        ("curl -sf URL URL", False),
        ("curl -s URL", False),
        ("curl -f URL | cat", False),
        ("curl -f URL; true", False),
    ],
)
def test_only_a_curl_that_fails_shows_errors(load, shows_errors):
    assert (
        bursts._is_curl_that_fails(load.replace("URL", "http://127.0.0.1:{port}/")) == shows_errors
    )


def test_a_load_is_first_run_whole_and_then_has_a_limit_in_turns(compare, monkeypatch):
    """ab's own time-out starts again each time that ab is stopped."""
    requests = []
    run = SimulatedLauncher.run
    monkeypatch.setattr(
        SimulatedLauncher, "run", lambda self, each: requests.append(each) or run(self, each)
    )
    compare(Service(), "--blocks", 2)
    assert [len(each.jobs) for each in requests[:3]] == [1, 1, 2]
    assert all(each.timeout == 10 for each in requests if len(each.jobs) > 1)
