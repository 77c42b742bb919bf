"""From the tallies of a server's life to a Block, and to the metrics that its readings are of."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from abstat.errors import AbstatError
from abstat.formats.tools.load_testers import failed_percent, metric_of
from abstat.measure.servers.life import Tally
from abstat.model.metrics import FAILED_REQUESTS, LATENCY, METRICS, SERVER_CPU, SERVER_RSS
from abstat.model.record import Block, Conditions, Metric

LEAST_LATENCY_MARGIN = 0.10
"""Whole bursts meet the machine's drift, so the time of a request is held to no less."""


def block_of(costed: Tally, whole: Tally, life: int, start: float) -> Block:
    """One server's life. `costed` gives its CPU time, and may be the same tally as `whole`."""
    readings = {SERVER_CPU: costed.cost}
    for name in whole.bursts[0].figures:
        if all(name in burst.figures for burst in whole.bursts):
            readings[name] = fmean(burst.figures[name].value for burst in whole.bursts)
    readings[SERVER_RSS] = float(whole.after.rss)
    bursts = whole.bursts if costed is whole else [*costed.bursts, *whole.bursts]
    if any(burst.failures is not None for burst in bursts):
        failures = sum(burst.failures or 0 for burst in bursts)
        requests = sum(burst.requests or 0 for burst in bursts)
        readings[FAILED_REQUESTS] = failed_percent(failures, round(requests))
    return Block(
        {name: (value,) for name, value in readings.items()},
        runs=max(1, round(costed.requests)),
        round=life,
        life=life,
        start=start,
        conditions=Conditions(span=round(costed.seconds, 9)),
    )


def control_of(whole: Tally, life: int, start: float) -> Block:
    """The server's CPU time in whole bursts, for the cross-check of its time in turns."""
    readings = {SERVER_CPU: (whole.cost,)}
    runs = max(1, round(whole.requests))
    return Block(readings, runs, round=life, life=life, start=start, role="control")


def are_counted(tallies: Sequence[Tally]) -> bool:
    """Whether the requests were counted. Raise if only some were, since nothing would compare."""
    counted = {burst.requests is not None for tally in tallies for burst in tally.bursts}
    if len(counted) > 1:
        raise AbstatError(
            "some runs of the load give a count of their requests, and others do not. "
            "Run it by hand, to see how it fails"
        )
    return counted.pop()


def metrics_of(whole: Tally, *, is_counted: bool) -> dict[str, Metric]:
    """What a server's readings are, in the order in which they are shown."""
    burst = whole.bursts[0]
    each = "request" if is_counted else "run of the load"
    server_cpu = METRICS[SERVER_CPU].metric(f"the CPU clocks of its processes, for each {each}")
    latency = replace(burst.figures[LATENCY].metric, least_margin=LEAST_LATENCY_MARGIN)
    metrics = {SERVER_CPU: server_cpu, LATENCY: latency}
    for name, figure in burst.figures.items():
        metrics.setdefault(name, figure.metric)
    metrics[SERVER_RSS] = replace(METRICS[SERVER_RSS].metric(), incidental=True)
    if burst.failures is not None:
        metrics[FAILED_REQUESTS] = metric_of(FAILED_REQUESTS, "the load")
    return metrics
