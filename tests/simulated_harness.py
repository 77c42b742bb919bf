"""A harness on the simulated machine, whose rows cost what a formula says."""

from pathlib import Path

from simulated import SimulatedLauncher, SimulatedMachine, Work

from abstat.formats.builder import RecordBuilder
from abstat.machine.footprint import Footprint
from abstat.model.pacing import Pacing
from abstat.model.specs import HarnessSuiteSpec, Settings, ToolRow, VariantSpec
from abstat.project.survey.rows import list_rows, specs_with
from abstat.session import Session
from abstat.tools.harness import Command, Harness, Results
from abstat.tools.known import TOOLS
from abstat.tools.protocol import Listing


class Formulas(Harness):
    """A variant's text names its side. A side gives each row the seconds of so many iterations."""

    title = "formulas"

    def __init__(self, sides, process):
        self.sides, self.process = sides, process

    def list_rows(self, text, revision):
        shared = {"program": f"./{text}", "length_control": "iterations", "process": self.process}
        return Listing(rows=[ToolRow(name=name, **shared) for name in self.sides[text]])

    def command(self, rows, work, scratch):
        return Command([rows[0].program, str(work.iterations or 1), *(row.name for row in rows)])

    def read(self, rows, output, scratch):
        benchmarks = {}
        for row, seconds in zip(rows, output.stdout.text.split(), strict=True):
            builder = RecordBuilder("formulas")
            builder.readings(row.name).add("wall", [float(seconds)], "s")
            benchmarks[row.name] = builder.record().benchmarks[0]
        return Results(benchmarks)


class HarnessLauncher(SimulatedLauncher):
    """Each run prints its rows' times, which meet the same noise as the run itself."""

    def _run(self, request, index, slowness):
        job = request.jobs[index]
        side = self.machine.sides.get(job.argv[0][2:])
        if side is None:
            return super()._run(request, index, slowness)
        count = int(job.argv[1])
        costs = [side[name](count) for name in job.argv[2:]]
        if len(request.jobs) > 1:
            costs = [cost * self.machine.in_turns[job.argv[0][2:]] for cost in costs]
        luck = self.machine.rng.normal(1, self.machine.layout_noise)
        total = luck * (self.machine.set_up + sum(costs))
        threaded = luck * sum(costs) * self.machine.is_threaded
        peak = self.machine.peaks[job.argv[0][2:]]
        self.machine.work_of = lambda job: Work(total - threaded, threaded, rss=peak)
        run = super()._run(request, index, slowness)
        del self.machine.work_of
        slowed = luck * run.cpu / 1e9 / total
        Path(job.stdout).write_text(" ".join(str(slowed * cost / count) for cost in costs))
        return run


class HarnessMachine(SimulatedMachine):
    set_up = 0.003  # seconds of each run, on one thread
    is_threaded = False  # in the timed part

    def __init__(self, old, new, *, peaks=(1e6, 1e6), in_turns=(1, 1), **settings):
        super().__init__(**settings)
        self.sides = {"a": old, "b": new}
        self.peaks = dict(zip("ab", map(int, peaks), strict=True))
        self.in_turns = dict(zip("ab", in_turns, strict=True))

    def footprint(self, job):
        return Footprint()

    def launcher(self, *, for_hooks=False):
        return super().launcher(for_hooks=True) if for_hooks else HarnessLauncher(self)


def steady(seconds):
    return lambda count: seconds * count


def check_harness(machine, process=None, **settings):
    """The Report on the machine's two sides. Rows share a process if one is named."""
    TOOLS["formulas"] = Formulas(machine.sides, process)
    try:
        variants = [VariantSpec(text=text, base_env={}) for text in "ab"]
        spec = HarnessSuiteSpec(name="s", tool="formulas", variants=variants)
        session = Session(machine, Settings(**{"seed": 1, **settings}), pacing=Pacing())
        rows, notes = list_rows([spec], session)
        return session.measure(specs_with(rows), notes)
    finally:
        del TOOLS["formulas"]
