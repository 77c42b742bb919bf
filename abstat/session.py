"""A live run: from executors to a judged Report."""

import datetime
import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abstat.analysis import gate
from abstat.analysis.comparisons import analyse
from abstat.errors import AbstatError
from abstat.machine.facts import machine_facts
from abstat.machine.linux import Host, Machine
from abstat.measure.assembly import check_metrics, executor_for
from abstat.measure.executor import FEWEST_UNITS, Executor
from abstat.measure.scheduler import Progress, Scheduler
from abstat.measure.workbench import Workbench
from abstat.model.plan import Plan
from abstat.model.record import Record
from abstat.model.report import Comparison, Report
from abstat.model.specs import BenchmarkSpec, expand

SECONDS_PER_BENCHMARK = 10.0
SECONDS_PER_OPEN_ENDED_BENCHMARK = 30.0
_MAY_CLEAR_UP = ("disturbed", "clusters", "slice-cache")


@dataclass(frozen=True)
class Settings:
    plan: Plan
    cpu: str | None = None
    show_output: bool = False
    on_progress: Callable[[Progress], None] | None = None


def complete_plan(plan: Plan, benchmarks: int, *, gated: bool, kernels: bool) -> Plan:
    """The plan with its defaults written out, so that the record says what was done."""
    sequential = plan.precision is not None or (gated and plan.blocks is None)
    each = SECONDS_PER_OPEN_ENDED_BENCHMARK if sequential else SECONDS_PER_BENCHMARK
    return replace(
        plan,
        seed=secrets.randbits(32) if plan.seed is None else plan.seed,
        blocks=max(plan.blocks, FEWEST_UNITS) if plan.blocks and kernels else plan.blocks,
        max_time=plan.max_time or (None if plan.blocks else each * benchmarks),
        sequential=sequential,
    )


def _is_settled(c: Comparison, report: Report) -> bool:
    precision = report.record.plan.precision
    width = math.inf if c.low is None or c.high is None else c.high - c.low
    if precision is not None and (width <= 2 * precision or c.difference_margin == 0):
        return True
    if c.gate != "undecided":
        return c.gate is not None
    # Held back by a caveat alone: more rounds help only if that caveat can go away.
    within = c.slowdown_at_most is not None and c.slowdown_at_most < (c.max_slowdown or 0)
    return within and not any(
        caveat.code in _MAY_CLEAR_UP and caveat.benchmark == c.benchmark
        for caveat in report.caveats
    )


def unsettled(record: Record) -> set[str]:
    """The benchmarks whose gate is still open, or whose interval is still too wide."""
    report = gate.judge(analyse(record))
    plan = record.plan
    return {
        result.benchmark.name
        for result in report.results
        if plan.precision is not None or gate.margin_of(result.benchmark, plan) is not None
        for metric in gate.judged_metrics(result, plan)
        if not all(_is_settled(c, report) for c in result.metrics[metric].comparisons)
    }


def conclude(record: Record) -> Report:
    """Analyse and judge. An error in judging is kept in the record, so no reading is lost."""
    try:
        return gate.judge(analyse(record))
    except AbstatError as error:
        return analyse(replace(record, ended="failed", error=record.error or str(error)))


def run(
    executors: Sequence[Executor],
    bench: Workbench,
    settings: Settings,
    annotate: Callable[[Record], Record] = lambda record: record,
) -> Record:
    plan = settings.plan
    date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    facts = machine_facts(bench.machine, bench.placement)
    keep_going = (lambda record: unsettled(annotate(record))) if plan.sequential else None
    record = Scheduler(executors, plan, bench.machine, keep_going, settings.on_progress).run()
    try:
        bench.hooks.leave()
    except KeyboardInterrupt:
        record = replace(record, ended="interrupted")
    except AbstatError as error:
        ended = "failed" if record.ended == "complete" else record.ended
        record = replace(record, ended=ended, error=record.error or str(error))
    return annotate(replace(record, machine=facts, date=date))


def measure(
    specs: Sequence[BenchmarkSpec], settings: Settings, machine: Machine | None = None
) -> Record:
    specs = [expanded for spec in specs for expanded in expand(spec)]
    for spec in specs:
        check_metrics(spec, settings.plan.judged)
    plan = complete_plan(
        settings.plan,
        len(specs),
        gated=settings.plan.margin is not None or any(s.margin is not None for s in specs),
        kernels=any(spec.kernels for spec in specs),
    )
    with Workbench(machine or Host(), settings.cpu, show_output=settings.show_output) as bench:
        executors = [executor_for(spec, bench) for spec in specs]

        def with_margins(record: Record) -> Record:
            owners = {
                benchmark.name: spec
                for spec, executor in zip(specs, executors, strict=True)
                for benchmark in executor.describe()[0]
            }
            benchmarks = (
                replace(b, margin=owners[b.name].margin, judged=owners[b.name].judged)
                for b in record.benchmarks
            )
            return replace(record, benchmarks=tuple(benchmarks))

        return run(executors, bench, replace(settings, plan=plan), with_margins)


def compare(spec: BenchmarkSpec, settings: Settings) -> Report:
    if len(expand(spec)[0].variants) < 2:
        raise AbstatError("give at least two variants to compare, or one with --param")
    return conclude(measure([spec], settings))
