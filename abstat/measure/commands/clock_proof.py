"""Proving that a program's own figures come from the clock that abstat gives it.

Sliced sides finish together. One that timed itself by the date would report the same time on both,
and every regression would vanish within a narrow interval. So the clock is never assumed.
"""

import math

from abstat.analysis.samples import reported_means
from abstat.measure.commands.reporting import ReportingTimer
from abstat.measure.failures import RunFailed
from abstat.model.metrics import title
from abstat.model.record import Record

_LEAST_STRETCH = 3  # by which the stops must lengthen a run, for a wrong clock to show
_TO_SPARE = 1.5

_Figures = dict[tuple[str | None, str, str], float]
"""By the scope and the name of the benchmark, and the title of the metric."""


def can_have_clock(timer: ReportingTimer) -> bool:
    """Whether every variant still runs when it is given its clock. A sanitizer, for one, aborts."""
    try:
        for variant in timer.runner.variants:
            timer.run_untimed(variant)
    except RunFailed:
        return False
    return True


def doubt_about_clock(timer: ReportingTimer) -> str | None:
    """Why the figures cannot take turns, unless long stops leave every one of them unchanged."""
    for index, variant in timer.runner.variants.items():
        try:
            changed = _changed_by_stops(timer, index)
        except RunFailed:
            return f"{variant.label} fails when it is given a clock of its own and stopped"
        if changed:
            return (
                f"being stopped changes the {changed} that {variant.label} reports, "
                "which must come from a clock that abstat cannot stop, such as the date"
            )
    return None


def _changed_by_stops(timer: ReportingTimer, variant: int) -> str | None:
    """A figure that stops change in every attempt. Noise seldom does so twice."""
    pacing = timer.runner.context.pacing
    stop = pacing.proof_stop
    if timer.warmup.lengths[variant] > pacing.long_proof_run:
        stop = pacing.proof_stop_in_long_runs
    suspects = None
    for _ in range(pacing.proof_attempts):
        plain = _figures(timer.run_untimed(variant).record)
        stopped_run = timer.run_untimed(variant, stop)
        # On a busy core, a turn outlasts its plan, and so the stops add less than they should.
        if 1 < stopped_run.stretch < _LEAST_STRETCH:
            stop *= (_LEAST_STRETCH - 1) / (stopped_run.stretch - 1) * _TO_SPARE
            stopped_run = timer.run_untimed(variant, stop)
        stopped = _figures(stopped_run.record)
        limit = min(pacing.beyond_noise, math.sqrt(max(stopped_run.stretch, _LEAST_STRETCH)))
        changed = set()
        for key in plain.keys() & stopped.keys():
            smaller, larger = sorted(map(abs, (plain[key], stopped[key])))
            if larger > limit * smaller:
                changed.add(key)
        suspects = changed if suspects is None else suspects & changed
        if not suspects:
            return None
    return min(metric for _, _, metric in suspects or ())


def _figures(record: Record) -> _Figures:
    figures = {}
    for benchmark in record.benchmarks:
        for name, mean in reported_means(benchmark).items():
            unit = benchmark.metrics[name].unit
            figures[benchmark.scope, benchmark.name, title(name, unit)] = mean
    return figures
