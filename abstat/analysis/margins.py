"""Which of a benchmark's metrics the user has asked about, and the margin of each."""

from abstat.model.metrics import OF_A_SERVER
from abstat.model.plan import Plan
from abstat.model.record import Benchmark


def margin_of(benchmark: Benchmark, plan: Plan) -> float | None:
    """The slowdown that the gate allows this benchmark, or None if it is not gated."""
    return plan.margin if benchmark.margin is None else benchmark.margin


def own_name(name: str, benchmark: Benchmark) -> str:
    """Asked of servers, a command's metric means the server's, and not its client's."""
    if benchmark.has_servers and name not in benchmark.metrics:
        return OF_A_SERVER.get(name, name)
    return name


def chosen_metrics(benchmark: Benchmark, plan: Plan) -> tuple[str, ...]:
    """The metrics that are judged in place of the usual ones."""
    return tuple(own_name(name, benchmark) for name in benchmark.judged or plan.judged)


def metric_margins(benchmark: Benchmark, plan: Plan) -> dict[str, float]:
    """The metrics that have a margin of their own, which are judged beside the others."""
    margins = {**plan.metric_margins, **benchmark.metric_margins}
    return {own_name(name, benchmark): margin for name, margin in margins.items()}


def metrics_asked_for(benchmark: Benchmark, plan: Plan) -> set[str]:
    """The metrics that the user has named, in either way."""
    return {*chosen_metrics(benchmark, plan), *metric_margins(benchmark, plan)}


def margin_of_metric(name: str, benchmark: Benchmark, plan: Plan) -> float:
    """The slowdown that the gate allows one metric of a gated benchmark."""
    own = metric_margins(benchmark, plan).get(name)
    if own is not None:
        return own
    least = benchmark.metrics[name].least_margin if name in benchmark.metrics else 0.0
    return max(least, margin_of(benchmark, plan) or 0.0)
