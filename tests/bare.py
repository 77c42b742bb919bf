"""An executor that only gives times, for statistics that need thousands of trials."""

from dataclasses import replace

from abstat.analysis import gate
from abstat.analysis.reports import analyse
from abstat.measure.executor import Executor, ReadyRow, RowSample
from abstat.measure.observations import Description, Observation, benchmark_of
from abstat.measure.progress import Listeners
from abstat.measure.scheduler import RowGroup, Scheduler
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.record import Block, Metric, Record
from abstat.model.specs import CommandSpec, CommandVariant

_SPECS = {}


class Clock:
    time = 0.0

    def now(self):
        return self.time


class Times(Executor):
    """Each run takes its variant's cost, times what `noise(time)` gives."""

    def __init__(self, name, costs, noise, clock):
        if (name, len(costs)) not in _SPECS:
            variants = [CommandVariant(text=text) for text in "abcdefgh"[: len(costs)]]
            _SPECS[name, len(costs)] = CommandSpec(name=name, variants=variants)
        self.spec = _SPECS[name, len(costs)]
        self.costs, self.noise, self.clock = costs, noise, clock

    def extra(self):
        """Seconds that are added to a candidate's run. A test may replace this."""
        return 0.0

    def start(self, budget):
        return [ReadyRow(self.spec.name)]

    def take_sample(self, request):
        round = request.round
        observations = []
        for variant in round.order:
            wall = self.costs[variant] * self.noise(self.clock.time)
            if variant:
                wall += self.extra()
            self.clock.time += wall
            observations.append(Observation(variant, Block({"wall": (wall,)}, round=round.index)))
        return {self.spec.name: RowSample(observations)}

    def describe(self, row, observations):
        benchmark = benchmark_of(self.spec, observations)
        return Description(replace(benchmark, metrics={"wall": Metric("s")}, mode="results"))


def trial(suite, noise, **plan):
    """The real scheduler, analysis and gate, on a suite of benchmarks that are lists of costs."""
    clock, plan = Clock(), Plan(**{"seed": 1, **plan})
    suites = [RowGroup(Times(f"b{n}", costs, noise, clock)) for n, costs in enumerate(suite)]
    return judged(suites, plan, clock)


def judged(suites, plan, clock):
    return gate.judge(
        analyse(Scheduler(suites, Record((), plan), clock.now, Pacing(), Listeners()).run())
    )
