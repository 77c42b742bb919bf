"""Instructions as valgrind counts them, for a machine whose own counters do not open."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.processes import Counting, Job, Request
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.observations import Observation
from abstat.model.record import Block

METRIC = "instructions"
SOURCE = "valgrind (cachegrind), user mode only, in untimed runs"
_FLAGS = ("--tool=cachegrind", "--cache-sim=no", "--trace-children=yes", "--vgdb=no")
_SUMMARY = re.compile(rb"^summary: (\d+)", re.M)
_ENOUGH_RUNS = 3  # if their counts agree. Each is some 50 times slower than a plain run.
_AGREE_WITHIN = 0.001  # a twentieth of the usual margin
_SLOWDOWN = 100  # at most, by valgrind's manual


def needs_valgrind(runner: CommandRunner) -> bool:
    """Whether instructions are asked for and hardware cannot count them. Raise if nothing can."""
    if METRIC not in runner.context.judged_metrics(runner.spec):
        return False
    request = Request([Job("/bin/sh", ["sh", "-c", ":"], {})], counters=True)
    if all(run.counting == Counting.ALL for run in runner.context.launcher.run(request)):
        return False
    if not shutil.which("valgrind"):
        raise AbstatError(
            f"--metric {METRIC}: hardware counters do not open here, and valgrind, which can "
            "count instead, is not installed"
        )
    return True


def count_instructions(runner: CommandRunner, cpus: Sequence[int]) -> list[Observation]:
    """A few untimed rounds under valgrind, and more if their counts vary."""
    pacing = runner.context.pacing
    counts_by_variant: list[list[float]] = [[] for _ in runner.spec.variants]
    observations = []
    for number in range(pacing.fewest_samples):
        if number == _ENOUGH_RUNS:
            spread = max(max(counts) / min(counts) for counts in counts_by_variant) - 1
            if spread <= _AGREE_WITHIN:
                break
        for variant, counts in enumerate(counts_by_variant):
            counts.append(_count(runner, variant, cpus))
            block = Block({METRIC: (counts[-1],)}, round=number, role="counted")
            observations.append(Observation(variant, block))
    return observations


def _count(runner: CommandRunner, variant: int, cpus: Sequence[int]) -> float:
    folder = runner.context.new_folder()
    place = str(folder).replace("%", "%%")
    files = (f"--cachegrind-out-file={place}/%p.out", f"--log-file={place}/%p.log")
    job = runner.job(variant)
    argv = ("valgrind", *_FLAGS, *files, *job.argv)
    job = replace(job, program=shutil.which("valgrind") or "", argv=argv)
    timeout = runner.spec.timeout and _SLOWDOWN * runner.spec.timeout
    try:
        runner.launch([variant], Request([job], timeout=timeout), cpus)
    except AbstatError as error:
        raise AbstatError(f"--metric {METRIC}: under valgrind, {error}") from None
    counts: list[int] = []
    for file in folder.glob("*.out"):
        counts += map(int, _SUMMARY.findall(file.read_bytes()))
    shutil.rmtree(folder)
    if not any(counts):
        raise AbstatError(f"valgrind gave no count for {runner.spec.variants[variant].label}")
    return float(sum(counts))
