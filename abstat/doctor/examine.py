"""abstat doctor: the machine's facts, and a program compared with itself."""

import math
import shlex
import sys

from abstat.doctor.advice import diagnose
from abstat.doctor.diagnosis import Diagnosis, Resolution
from abstat.model.record import Record
from abstat.model.specs import CommandSpec, CommandVariant
from abstat.session import Session

SECONDS = 10.0
_PROGRAM = shlex.join([sys.executable, "-I", "-S", "-c", "sorted(map(str, range(90_000)))"])
_SHARE = 0.46  # of the budget for each method; the rest goes to starting and reporting


def _compare_with_itself(session: Session, *, sliced: bool) -> tuple[Record, Resolution]:
    variants = (CommandVariant(text=_PROGRAM), CommandVariant(text=_PROGRAM))
    began = session.machine.now()
    report = session.measure([CommandSpec(name="doctor", variants=variants, slice=sliced)])
    seconds = session.machine.now() - began
    record = report.record
    record.check_complete()
    method = "sliced" if sliced else "whole runs"
    wall = report.comparisons[0]
    problem = "too noisy to bound"
    if reason := record.benchmarks[0].unsliced:
        problem = f"Measured unsliced, because {reason}"
    elif wall.low is not None and wall.high is not None:
        half = (wall.high - wall.low) / 2
        scaled = half * math.sqrt(seconds / SECONDS)
        return record, Resolution(method, seconds, wall.n, wall.change, half, scaled)
    return record, Resolution(method, seconds, wall.n, None, None, None, problem)


def examine(session: Session) -> Diagnosis:
    """Gather the machine's facts, and measure how small a difference it can show."""
    machine = session.machine
    session = session.with_settings(max_time=_SHARE * (session.settings.max_time or SECONDS))
    before = machine.core_times()
    record, whole = _compare_with_itself(session, sliced=False)
    (benchmark,) = record.benchmarks
    cpu = next(iter(benchmark.cpus), None)
    steal = None
    if cpu is not None and cpu in before:
        then = before[cpu]
        now = machine.core_times()[cpu]
        if spent := sum(now) - sum(then):
            steal = (now.steal - then.steal) / spent
    counted = next((name for name in ("cycles", "cycles_user") if name in benchmark.metrics), None)
    _, sliced = _compare_with_itself(session, sliced=True)
    facts = diagnose(record.machine, machine, cpu or 0, steal, counted)
    return Diagnosis(cpu, facts, (whole, sliced))
