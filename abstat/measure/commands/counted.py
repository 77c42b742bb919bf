"""Instructions as valgrind counts them, for a machine whose own counters do not open."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.processes import Counting, Job, Request
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import FEWEST_UNITS, Executor, Observation, Wrapper
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block

METRIC = "instructions"
_SOURCE = "valgrind (cachegrind), user mode only, in untimed runs"
_FEW_RUNS, _AGREEMENT = 3, 1e-3
_SLOWDOWN = 100


def needs_valgrind(runner: Runner) -> bool:
    if METRIC not in (runner.spec.metric or runner.bench.judged):
        return False
    request = Request([Job("/bin/sh", ["sh", "-c", ":"], {})], counters=True)
    if all(run.counting == Counting.ALL for run in runner.bench.launcher.run(request)):
        return False
    if not shutil.which("valgrind"):
        raise AbstatError(
            f"--metric {METRIC}: hardware counters do not open here, and valgrind, which can "
            "count instead, is not installed"
        )
    return True


class CountedByValgrind(Wrapper):
    def __init__(self, inner: Executor, runner: Runner) -> None:
        super().__init__(inner)
        self._runner = runner

    def _count(self, variant: int) -> float:
        runner, folder = self._runner, self._runner.bench.new_folder()
        job, place = runner.job(variant), str(folder).replace("%", "%%")
        flags = "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes", "--vgdb=no"
        files = f"--cachegrind-out-file={place}/%p.out", f"--log-file={place}/%p.log"
        argv = "valgrind", *flags, *files, *job.argv
        job = replace(job, program=shutil.which("valgrind") or "", argv=argv)
        timeout = runner.spec.timeout and _SLOWDOWN * runner.spec.timeout
        try:
            runner.launch([variant], Request([job], timeout=timeout), timed=False)
        except AbstatError as error:
            raise AbstatError(f"--metric {METRIC}: under valgrind, {error}") from None
        texts = (file.read_bytes() for file in folder.glob("*.out"))
        counts = [int(n) for text in texts for n in re.findall(rb"^summary: (\d+)", text, re.M)]
        shutil.rmtree(folder)
        if not counts:
            raise AbstatError(f"valgrind gave no count for {runner.spec.variants[variant].label}")
        return float(sum(counts))

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        observations = self._inner.start(budget, rounds)
        counts: list[list[float]] = [[] for _ in self.spec.variants]
        for number in range(FEWEST_UNITS):
            if number == _FEW_RUNS and all(max(c) <= (1 + _AGREEMENT) * min(c) for c in counts):
                break
            for variant, own in enumerate(counts):
                own.append(self._count(variant))
                block = Block({METRIC: (own[-1],)}, round=number, role="counted")
                observations.append(Observation(variant, block))
        return observations

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        metric = METRICS[METRIC].metric(_SOURCE)
        return [
            replace(benchmark, metrics={**benchmark.metrics, METRIC: metric})
            for benchmark in self._inner.describe(observations)
        ]
