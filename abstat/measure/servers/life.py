"""Putting loads on running servers, and counting what they cost."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from abstat.errors import AbstatError
from abstat.machine.processes import ServerUsage
from abstat.measure.rounds import Round, groups_of
from abstat.measure.servers.bursts import Burst, Loads
from abstat.measure.servers.running import RunningServers
from abstat.measure.trial import Usage


@dataclass
class Tally:
    """Some bursts on one server, and what it had used before and after them."""

    before: ServerUsage
    after: ServerUsage
    bursts: list[Burst] = field(default_factory=list)

    @property
    def requests(self) -> float:
        """How many requests were made. A burst with no count stands for one."""
        return sum(burst.requests or 1 for burst in self.bursts)

    @property
    def seconds(self) -> float:
        """For how long the load ran."""
        return sum(burst.seconds for burst in self.bursts)

    @property
    def cpu(self) -> float:
        """The seconds of CPU time that the server used."""
        return max(0.0, self.after.cpu - self.before.cpu)

    @property
    def cost(self) -> float:
        """The server's CPU time for each request."""
        return self.cpu / self.requests

    @property
    def usage(self) -> Usage:
        """What the server used while its load ran."""
        delay = self.after.delay - self.before.delay
        return Usage(span=self.seconds, cpu=self.cpu, ready=self.cpu + delay)


@dataclass
class ServerLife:
    """The servers of one life, and the bursts that are put on them."""

    servers: RunningServers
    loads: Loads
    round: Round
    cpus: Sequence[int]
    restless: set[int]  # the variants whose servers never go quiet; a life adds to the set

    def __post_init__(self) -> None:
        self._orders = itertools.cycle([self.round.order, self.round.order[::-1]])

    def load(self, bursts: int, *, in_turns: bool) -> Mapping[int, Tally]:
        """Run so many bursts on each server, and wait for the work that they leave."""
        variants = self.round.order
        before = {variant: self.servers[variant].usage() for variant in variants}
        made: dict[int, list[Burst]] = {variant: [] for variant in variants}
        for _ in range(bursts):
            order = next(self._orders)
            for group in groups_of(order, sliced=in_turns):
                for variant, burst in self._run(group).items():
                    made[variant].append(burst)
                if not in_turns:  # or its backlog would slow the next one's replies
                    self._wait_for(group)
        if in_turns:
            self._wait_for(variants)
        after = {variant: self.servers[variant].usage() for variant in variants}
        self.servers.check(variants)
        return {v: Tally(before[v], after[v], made[v]) for v in sorted(variants)}

    def _run(self, variants: Sequence[int]) -> Mapping[int, Burst]:
        try:
            return self.loads.run(variants, self.round, self.cpus)
        except AbstatError:
            self.servers.wait_for_the_dying(variants)
            self.servers.check(variants)  # a server's death is the better explanation
            raise

    def _wait_for(self, variants: Sequence[int]) -> None:
        self.restless.update(self.servers.wait_until_quiet(set(variants) - self.restless))
