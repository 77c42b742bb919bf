"""The first, unpinned life of some servers, and what it shows: how to warm them, and where."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from abstat.errors import AbstatError
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import Budget
from abstat.measure.servers.life import Life, Tally
from abstat.model.pacing import Pacing
from abstat.units import printable

_TINY = 1e-12  # seconds, in place of a time of zero


@dataclass(frozen=True)
class Warming:
    """How long servers take to reach their lasting cost."""

    bursts: int
    burst_time: float  # seconds for one burst on each server, once they are warm
    unsettled: Sequence[int]  # the variants that were still getting cheaper when the time ran out
    seconds: float  # that they were watched for


def find_warming(life: Life, runner: Runner, budget: Budget, *, in_turns: bool) -> Warming:
    """Load the servers until none of them is getting cheaper."""
    pacing = runner.context.pacing
    now = runner.context.machine.now
    longest = pacing.longest_server_warming
    if budget.seconds is not None:
        longest = min(longest, pacing.server_warming_share * budget.seconds)
    began = now()
    costs: dict[int, list[float]] = {variant: [] for variant in range(len(runner.spec.variants))}
    bursts_before = [0]  # each window
    bursts = 1
    while True:
        window_began = now()
        for variant, tally in life.load(bursts, in_turns=in_turns).items():
            costs[variant].append(_cost_beside_client(tally))
        burst_time = (now() - window_began) / bursts
        bursts_before.append(bursts_before[-1] + bursts)
        bursts = math.ceil(pacing.warming_window / burst_time)
        seconds = now() - began
        windows = len(bursts_before) - 1
        if windows < pacing.fewest_warming_windows:
            continue
        settled_at = max(_first_settled(own, pacing) for own in costs.values())
        # A compiler works in stages, so the cost must hold for as long as it took to reach.
        has_held = 2 * settled_at <= windows and seconds >= pacing.shortest_server_warming
        if has_held or seconds >= longest:
            unsettled = [variant for variant, own in costs.items() if _is_falling(own, pacing)]
            needed = max(1, math.ceil(pacing.spare_warming * bursts_before[settled_at]))
            return Warming(needed, burst_time, unsettled, seconds)


def _cost_beside_client(tally: Tally) -> float:
    """The client does the same work throughout, so this ratio leaves out the machine's drift."""
    return max(tally.cpu, _TINY) / max(sum(burst.client_cpu for burst in tally.bursts), _TINY)


def _first_settled(costs: Sequence[float], pacing: Pacing) -> int:
    """The first window that costs about as little as the last ones."""
    lasting = median(costs[-max(1, len(costs) // 3) :])
    return next(at for at, cost in enumerate(costs) if cost <= pacing.settled_within * lasting)


def _is_falling(costs: Sequence[float], pacing: Pacing) -> bool:
    last_half = costs[(len(costs) - 1) // 2 :]
    middle = len(last_half) // 2
    if not middle:
        return False
    return min(last_half[:middle]) > pacing.still_warming * max(last_half[middle:])


def idle_rates(life: Life, runner: Runner) -> dict[int, float]:
    """The share of a core that each server uses with no load."""
    machine = runner.context.machine
    variants = range(len(runner.spec.variants))
    began = machine.now()
    before = [life.servers[variant].usage().cpu for variant in variants]
    machine.sleep(runner.context.pacing.idle_watch)
    after = [life.servers[variant].usage().cpu for variant in variants]
    seconds = machine.now() - began
    return {variant: (after[variant] - before[variant]) / seconds for variant in variants}


def check_reached(runner: Runner, variant: int, loaded: Tally, idle_rate: float) -> None:
    """Raise if a server works no harder under its load than without it."""
    pacing = runner.context.pacing
    least_rate = max(pacing.least_loaded_rate, pacing.loaded_over_idle * idle_rate)
    if loaded.cpu / loaded.seconds < least_rate and idle_rate < pacing.polling_rate:
        label = printable(runner.spec.variants[variant].label)
        raise AbstatError(
            f"the server of {label} works no harder under its load than when it is idle. "
            "Send the load to {port} or $PORT, and make it many requests"
        )


def check_same_output(runner: Runner, tallies: Mapping[int, Tally]) -> None:
    """Raise if some variant's load prints something other than the baseline's."""
    labels = [variant.label for variant in runner.spec.variants]
    for variant, tally in tallies.items():
        if tally.bursts[0].stdout != tallies[0].bursts[0].stdout:
            raise AbstatError(
                f"--same-output: the output of the load on {labels[variant]!r} differs from "
                f"that on {labels[0]!r}. That suits a client that prints replies, and not times"
            )
