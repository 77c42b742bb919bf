"""abstat doctor: the machine's facts, and a program compared with itself."""

import math
import shlex
import sys
from dataclasses import replace

from abstat.doctor.advice import diagnose
from abstat.doctor.diagnosis import Diagnosis, Resolution
from abstat.errors import AbstatError
from abstat.machine.linux import Host
from abstat.model.record import Record
from abstat.model.specs import BenchmarkSpec, VariantSpec
from abstat.session import Settings, conclude, measure

SECONDS = 10.0
_PROGRAM = shlex.join([sys.executable, "-I", "-S", "-c", "sorted(map(str, range(90_000)))"])
_SHARE = 0.46  # of the budget for each method; the rest goes to starting and reporting


def _compare_with_itself(settings: Settings, *, sliced: bool) -> tuple[Record, Resolution]:
    host, variant = Host(), VariantSpec(_PROGRAM)
    began = host.now()
    record = measure([BenchmarkSpec("doctor", (variant, variant), slice=sliced)], settings, host)
    seconds = host.now() - began
    if record.ended == "interrupted":
        raise KeyboardInterrupt
    if record.error:
        raise AbstatError(record.error)
    method, wall = "sliced" if sliced else "whole runs", conclude(record).comparisons[0]
    refusal = next((note.text for note in record.notes if note.code == "unsliced"), None)
    if refusal or wall.low is None or wall.high is None:
        problem = refusal.partition(". ")[0] if refusal else "too noisy to bound"
        return record, Resolution(method, seconds, wall.n, None, None, None, problem)
    half = (wall.high - wall.low) / 2
    return record, Resolution(
        method, seconds, wall.n, wall.change, half, half * math.sqrt(seconds / SECONDS)
    )


def examine(settings: Settings) -> Diagnosis:
    budget = _SHARE * (settings.plan.max_time or SECONDS)
    settings = replace(settings, plan=replace(settings.plan, max_time=budget))
    sysfs = Host().sysfs
    before = sysfs.ticks()
    record, whole = _compare_with_itself(settings, sliced=False)
    (benchmark,) = record.benchmarks
    cpu = benchmark.cpus[0] if benchmark.cpus else None
    steal = None
    if cpu in before and cpu is not None:
        spent = [now - then for now, then in zip(sysfs.ticks()[cpu], before[cpu], strict=True)]
        steal = spent[-1] / max(1, sum(spent))
    counted = next((name for name in ("cycles", "cycles_user") if name in benchmark.metrics), None)
    _, sliced = _compare_with_itself(settings, sliced=True)
    return Diagnosis(
        cpu, diagnose(record.machine, sysfs, cpu or 0, steal, counted), (whole, sliced)
    )
