"""The first, unpinned life of some servers, and what it shows: how to warm them, and where."""

import math
from collections.abc import Mapping

from abstat.analysis.thresholds import THRESHOLDS
from abstat.errors import AbstatError
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.context import RunContext
from abstat.measure.servers.life import ServerLife, Tally
from abstat.measure.trial import Limits, Step, Trial, try_out
from abstat.units import printable

_TINY = 1e-12  # seconds, in place of a time of zero


def try_servers(
    life: ServerLife, context: RunContext, budget: float | None, *, in_turns: bool
) -> dict[int, Trial]:
    """Load the servers until none is getting cheaper. A run is a burst on every server."""
    pacing = context.pacing
    now = context.machine.now
    bursts = 1
    if in_turns:
        life.load(1, in_turns=False)  # which shows how long a burst may take

    def take_step() -> dict[int, Step]:
        nonlocal bursts
        began = now()
        tallies = life.load(bursts, in_turns=in_turns)
        seconds = now() - began
        steps = {
            each: Step(bursts, seconds, _cost_beside_client(tallies[each])) for each in tallies
        }
        bursts = math.ceil(bursts * pacing.warming_window / seconds)
        return steps

    longest = pacing.longest_server_warming
    if budget is not None:
        longest = min(longest, pacing.server_warming_share * budget)
    limits = Limits(
        pacing.shortest_server_warming,
        longest,
        fewest_steps=THRESHOLDS.fewest_for_a_median,
        settled_within=pacing.settled_within,
    )
    return try_out(take_step, limits, pacing)


def _cost_beside_client(tally: Tally) -> float:
    """The client does the same work throughout, so this ratio leaves out the machine's drift."""
    return max(tally.cpu, _TINY) / max(sum(burst.client_cpu for burst in tally.bursts), _TINY)


def idle_rates(life: ServerLife, runner: CommandRunner) -> dict[int, float]:
    """The share of a core that each server uses with no load."""
    machine = runner.context.machine
    variants = range(len(runner.spec.variants))
    began = machine.now()
    before = [life.servers[variant].usage().cpu for variant in variants]
    machine.sleep(runner.context.pacing.idle_watch)
    after = [life.servers[variant].usage().cpu for variant in variants]
    seconds = machine.now() - began
    return {variant: (after[variant] - before[variant]) / seconds for variant in variants}


def check_reached(runner: CommandRunner, variant: int, loaded: Tally, idle_rate: float) -> None:
    """Raise if a server works no harder under its load than without it."""
    pacing = runner.context.pacing
    least_rate = max(pacing.least_loaded_rate, pacing.beyond_noise * idle_rate)
    if loaded.cpu / loaded.seconds < least_rate and idle_rate < pacing.polling_rate:
        label = printable(runner.spec.variants[variant].label)
        raise AbstatError(
            f"the server of {label} works no harder under its load than when it is idle. "
            "Send the load to {port} or $PORT, and make it many requests"
        )


def check_same_output(runner: CommandRunner, tallies: Mapping[int, Tally]) -> None:
    """Raise if some variant's load prints something other than the baseline's."""
    labels = [variant.label for variant in runner.spec.variants]
    for variant, tally in tallies.items():
        if tally.bursts[0].stdout != tallies[0].bursts[0].stdout:
            raise AbstatError(
                f"--same-output: the output of the load on {labels[variant]!r} differs from "
                f"that on {labels[0]!r}. That suits a client that prints replies, and not times"
            )
