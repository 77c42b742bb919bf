"""Servers on the simulated machine, and a client that prints as ab does."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from simulated import SimulatedMachine, Work

from abstat.machine.processes import ServerUsage

AB = """This is ApacheBench, Version 2.3
Concurrency Level:      1
Complete requests:      {requests}
Failed requests:        0
Non-2xx responses:      {failures}
HTML transferred:       {body} bytes
Requests per second:    {throughput:.2f} [#/sec] (mean)
  50%      {median}
  99%      {tail}
"""
REQUESTS = 500
CLIENT = 20e-6  # seconds of its own for each request


@dataclass
class Service:
    """What a server does for each request. Times are in seconds."""

    cpu: float = 100e-6
    sleep: float = 0.0
    cold: int = 0  # requests that cost four times as much, after each start
    failing: float = 0.0  # share of the requests
    tail: float = 0.002  # the 99th percentile
    cores: float = 1.0  # that it keeps busy
    in_turns: float = 1.0  # what turns multiply its CPU time by
    body: int = 1000  # bytes
    rss: int = 50_000_000
    is_restless: bool = False
    reply: str = "made 500 calls"  # which the load `./mute` prints


class SimulatedServer:
    def __init__(self, machine, service, port):
        self.machine, self.service, self.port = machine, service, port
        self.luck = machine.rng.normal(1, machine.layout_noise)
        self.cpu = self.delay = self.requests = 0
        self.is_closed = False
        machine.time += 0.05

    def serve(self, slowness):
        """The CPU time of one burst."""
        cold = min(REQUESTS, max(0, self.service.cold - self.requests))
        cpu = self.service.cpu * (REQUESTS + 3 * cold) * self.luck * slowness
        self.requests += REQUESTS
        self.cpu += cpu
        self.delay += cpu * (self.service.cores - 1)
        return cpu

    def exit_code(self):
        return None

    def ports(self):
        return {self.port}

    def shares(self, port):
        return False

    def accepts(self, port):
        return True

    def usage(self):
        return ServerUsage(self.cpu, self.delay, round(self.service.rss * self.luck))

    def is_busy(self):
        return self.service.is_restless

    def close(self):
        self.is_closed = True


class ServerMachine(SimulatedMachine):
    """`./a PORT` and `./b PORT` are servers. `./ab PORT` and `./mute PORT` are loads."""

    def __init__(self, *services, **settings):
        super().__init__(**settings)
        self.services = dict(zip(("./a", "./b", "./c"), services, strict=False))
        self.servers = {}
        self._ports = itertools.count(1000)

    def sleep(self, seconds):
        self.time += seconds

    def free_ports(self, count):
        return list(itertools.islice(self._ports, count))

    def start_server(self, job):
        port = int(job.argv[1])
        assert job.env["PORT"] == job.argv[1]
        self.servers[port] = SimulatedServer(self, self.services[job.argv[0]], port)
        return self.servers[port]

    def launcher(self, *, for_hooks=False):
        launcher = super().launcher(for_hooks=for_hooks)
        if not for_hooks:
            launcher._run = self._with_servers(launcher._run)
        return launcher

    def _with_servers(self, run_client):
        def run(request, index, slowness):
            job = request.jobs[index]
            server = self.servers[int(job.argv[1])]
            service = server.service
            factor = service.in_turns if len(request.jobs) > 1 else 1
            busy = server.serve(slowness * factor * self.rng.normal(1, 0.003))
            self._load = Work(CLIENT * REQUESTS, sleep=busy + service.sleep * REQUESTS)
            done = run_client(request._replace(jobs=[job]), 0, slowness)._replace(job=index)
            summary = AB.format(
                requests=REQUESTS,
                body=service.body * REQUESTS,
                failures=self.rng.binomial(REQUESTS, service.failing),
                throughput=REQUESTS / done.elapsed * 1e9,
                median=round(done.elapsed / 1e6 / REQUESTS),
                tail=round(service.tail * 1e3),
            )
            Path(job.stdout).write_text(summary if job.argv[0] == "./ab" else service.reply)
            return done

        return run

    def work_of(self, job):
        return self._load
