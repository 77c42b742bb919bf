"""From specs and settings to a Plan, refusing early what could not be measured."""

import secrets
from collections.abc import Callable, Sequence

from abstat.errors import AbstatError
from abstat.measure.kernels.sources import language_of
from abstat.model.callers import advise
from abstat.model.metrics import measurable
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan, Stopping
from abstat.model.specs import (
    BenchmarkSpec,
    Settings,
)


def plan_for(
    specs: Sequence[BenchmarkSpec], settings: Settings, pacing: Pacing, warn: Callable[[str], None]
) -> Plan:
    """The settings with their defaults written out, so that the record says what was done."""
    for spec in specs:
        _check_metrics(spec, settings)
    margins = [settings.margin, *(spec.max_slowdown for spec in specs)]
    is_gated = any(margin is not None for margin in margins)
    is_sequential = settings.precision is not None or (is_gated and settings.blocks is None)
    stopping: Stopping = "anytime"
    if is_sequential:
        stopping = "looks" if is_gated else "width"
    blocks = _blocks_for(specs, settings, pacing, warn)
    max_time = settings.max_time
    if not blocks and not max_time:
        each = pacing.open_ended_budget if is_sequential else pacing.budget
        max_time = each * max(1, sum(spec.size for spec in specs))
    return Plan(
        confidence=settings.confidence,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        blocks=blocks,
        max_time=max_time,
        precision=settings.precision,
        sequential=is_sequential,
        stopping=stopping,
        margin=settings.margin,
        metric_margins=settings.metric_margin,
        min_speedup=settings.min_speedup,
        judged=settings.metric,
        accepted=settings.accept,
        accepted_by=settings.accepted_by,
        undecided=settings.undecided,
        shard=settings.shard,
        caller=settings.caller,
    )


def _blocks_for(
    specs: Sequence[BenchmarkSpec], settings: Settings, pacing: Pacing, warn: Callable[[str], None]
) -> int | None:
    has_workers = any(spec.mode == "kernels" for spec in specs)
    if not has_workers or settings.blocks is None or settings.blocks >= pacing.fewest_samples:
        return settings.blocks
    flag = advise("[--blocks]", settings.caller)
    warn(
        f"warning: {flag} is raised from {settings.blocks} to {pacing.fewest_samples}, "
        "since kernels and suites need a round in each of that many processes"
    )
    return pacing.fewest_samples


def _check_metrics(spec: BenchmarkSpec, settings: Settings) -> None:
    """Refuse a metric that this kind of benchmark never has."""
    if spec.mode in ("results", "servers"):
        return  # the metrics are whatever the program or the load reports
    known = measurable(spec.mode)
    if spec.mode == "kernels" and not spec.tool:
        languages = {language_of(variant.text) for variant in spec.variants}
        if languages != {"python"}:
            known.remove("allocation")
    for name in spec.metric or settings.metric:
        if name not in known:
            raise AbstatError(f"--metric {name}: {spec.name} measures only {', '.join(known)}")
