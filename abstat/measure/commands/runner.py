"""The executor for commands: whole runs, in alternating blocks."""

import filecmp
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from abstat.errors import AbstatError
from abstat.machine.launcher import (
    DISCARD,
    INHERIT,
    PROBE_INTERVAL,
    STDERR,
    Ending,
    Event,
    Job,
    Run,
)
from abstat.measure import shell
from abstat.measure.commands.blocks import COMMAND_METRICS, COUNTED_METRICS, block_of
from abstat.measure.executor import Observation, Round
from abstat.measure.failures import check_run
from abstat.measure.hooks import Surroundings
from abstat.measure.workbench import Workbench
from abstat.model.record import Benchmark, Block, Caveat, Variant

BLOCK_TIME = 0.02
_SEVERAL_CORES = 1.3  # CPU time over wall time
_WARMUP_TIME = 0.05
_FEWEST_SIGHTINGS = 4
_FLOOR_RUNS = 7
_TICK = 0.01
_PERF_HARDWARE, _PERF_CYCLES, _PERF_INSTRUCTIONS = 0, 0, 1
_OK_EXIT_ADVICE = " (if that is normal, pass --ok-exit 0,{code})"


@dataclass(frozen=True)
class Command:
    name: str
    text: str
    place: Surroundings
    input: str = os.devnull
    output: str = DISCARD


@dataclass(frozen=True)
class CommandOptions:
    warmup: int | None = None
    runs_per_block: int | None = None
    timeout: float | None = None
    ok_exit: tuple[int, ...] = (0,)
    same_output: bool = False


def _is_parallel(runs: Sequence[Run], runnable: Sequence[int]) -> bool:
    """It used several cores; or, since they may all be busy, had the threads to use them."""
    if any(run.cpu > _SEVERAL_CORES * run.elapsed for run in runs):
        return True
    return sum(count > 1 for count in runnable) >= max(_FEWEST_SIGHTINGS, len(runnable) / 2)


class CommandExecutor:
    warmup_runs = 3  # at most, unless --warmup says how many

    def __init__(
        self, name: str, commands: Sequence[Command], options: CommandOptions, bench: Workbench
    ) -> None:
        self.name, self.commands, self.options, self.bench = name, commands, options, bench
        self.variant_count = len(commands)
        self.shell = shell.choose_shell([c.text for c in commands], commands[0].place.shell)
        self.argv = [shell.arguments(command.text, self.shell) for command in commands]
        self.folders = [bench.new_folder() for _ in commands]
        self.cpus: tuple[int, ...] = ()
        self.runs_per_block = options.runs_per_block or 1
        self.lengths = [1.0] * len(commands)
        self.notes: list[Caveat] = []
        self._warmups: list[tuple[Block, ...]] = [() for _ in commands]
        self._runnable: list[list[int]] = [[] for _ in commands]  # threads seen in the warm-up
        self._counted = set(COUNTED_METRICS)
        self._floor: float | None = None

    def start(self, budget: float | None, rounds: int | None) -> None:
        self.pin(())
        warmups = [self._warm_up(variant) for variant in range(self.variant_count)]
        if self.options.same_output:
            self._check_same_output()
        if all(warmups):
            self.lengths = [min(run.elapsed for run in runs) / 1e9 for runs in warmups]
            fitting = max(1, round(BLOCK_TIME / fmean(self.lengths)))
            self.runs_per_block = self.options.runs_per_block or fitting
        parallel = [
            command.name
            for command, runs, counts in zip(self.commands, warmups, self._runnable, strict=True)
            if _is_parallel(runs, counts)
        ]
        if (
            parallel
            and self.bench.placement.automatic
            and len(self.bench.machine.allowed_cpus()) > 1
        ):
            text = (
                f"{parallel[0]} uses several cores, so no variant was pinned to one. "
                "To compare them on one core, name it with --cpu."
            )
            self.notes.append(Caveat("several-cores", text, self.name))
        else:
            self.cpus = self.bench.placement.cpus
        self.pin(self.cpus)
        self._floor = self._time_nothing()
        self.bench.mark_cold()

    def pin(self, cpus: Sequence[int]) -> None:
        machine = self.bench.machine
        machine.pin(cpus or machine.allowed_cpus(), self.bench.launcher.pid)
        self.bench.sit_on(machine.allowed_cpus() - set(cpus))

    def _warm_up(self, variant: int) -> list[Run]:
        wanted, runs = self.options.warmup, list[Run]()
        job = self.job(variant)
        start = self.bench.elapsed()
        while len(runs) < (self.warmup_runs if wanted is None else wanted):
            runs += self.run_jobs({variant: job}, 1, timed=False)
            if wanted is None and sum(run.elapsed for run in runs) > _WARMUP_TIME * 1e9:
                break
        if runs:
            first = runs[0]
            # A first run that was cold on disk, or that the user expects to differ, proves nothing.
            own = first.cpu if first.reads else first.elapsed - first.lost(sliced=False)
            signals = {"first": own / 1e9} if wanted is None else {}
            self._warmups[variant] = (replace(block_of(runs, start, signals), aside="warmup"),)
        return runs

    def _check_same_output(self) -> None:
        outputs = [str(folder / "same-output") for folder in self.folders]
        for variant, output in enumerate(outputs):
            self.run_jobs({variant: replace(self.job(variant), stdout=output)}, 1, timed=False)
            if not filecmp.cmp(outputs[0], output, shallow=False):
                raise AbstatError(
                    f"--same-output: the output of {self.commands[variant].name!r} differs "
                    f"from that of {self.commands[0].name!r}"
                )

    def _time_nothing(self) -> float | None:
        argv = [*self.shell, "-c", ":"] if self.shell else ["true"]
        place = self.commands[0].place
        program = shell.locate(argv[0], place.env, place.directory)
        if program is None:
            return None
        runs = self.bench.launcher.run([Job(program, argv, place.env)], _FLOOR_RUNS)
        if len(runs) < _FLOOR_RUNS:
            return None
        return median(run.elapsed - run.lost(sliced=False) for run in runs) / 1e9

    def job(self, variant: int, round: Round | None = None) -> Job:
        command, argv = self.commands[variant], self.argv[variant]
        place, shown = command.place, self.bench.show_output
        # Found after the set-up, which may be what builds the program.
        self.bench.hooks.enter(place)
        return Job(
            shell.find(argv[0], place.env, place.directory),
            argv,
            {**place.env, **round.padding} if round else place.env,
            place.directory,
            stdin=command.input,
            stdout=STDERR if shown else command.output,
            stderr=INHERIT if shown else str(self.folders[variant] / "stderr"),
            ok_exit=self.options.ok_exit,
            length=self.lengths[variant],
        )

    def run_jobs(
        self, jobs: dict[int, Job], runs: int, *, timed: bool = True, turn: float = PROBE_INTERVAL
    ) -> list[Run]:
        """Run variants' jobs with their hooks, in turns if there are several."""
        bench, places = self.bench, [self.commands[variant].place for variant in jobs]
        hooked = any(place.prepare or place.conclude for place in places)
        variants, launched = list(jobs), list(jobs.values())
        finished: list[Run] = []
        for batch in [1] * runs if hooked else [runs]:
            for place in places:
                bench.hooks.run(place.prepare, "--prepare", place)
            results = bench.launcher.run(
                launched,
                batch,
                timeout=self.options.timeout,
                turn=turn,
                warm=bench.warming_time() if timed else 0,
                latency=bench.chain.latency if timed and len(self.cpus) == 1 else 0,
                events=self.events() if timed and len(jobs) == 1 else (),
                watch=None if timed else functools.partial(self._count_threads, variants[0]),
            )
            bench.mark_busy()
            # A job is cancelled when another fails, and it is that failure which matters.
            for run in sorted(results, key=lambda run: run.ending == Ending.CANCELLED):
                name = self.commands[variants[run.job]].name
                check_run(run, launched[run.job], name, _OK_EXIT_ADVICE)
            finished += results
            for place in places:
                bench.hooks.run(place.conclude, "--conclude", place)
        return finished

    def _count_threads(self, variant: int) -> None:
        self._runnable[variant].append(
            self.bench.machine.sysfs.runnable_below(self.bench.launcher.pid)
        )

    def events(self) -> Sequence[Event]:
        pmu = self.bench.machine.sysfs.hybrid_pmu(self.cpus[0]) if self.cpus else 0
        return [(_PERF_HARDWARE, pmu << 32 | kind) for kind in (_PERF_CYCLES, _PERF_INSTRUCTIONS)]

    def _withheld(self) -> dict[str, float]:
        sysfs = self.bench.machine.sysfs
        ticks = sysfs.ticks().get(self.cpus[0]) if len(self.cpus) == 1 else None
        return {"steal": ticks.steal * _TICK if ticks else 0.0, "throttled": sysfs.throttled()}

    def run_blocks(self, jobs: dict[int, Job], turn: float = PROBE_INTERVAL) -> list[Observation]:
        before, start = self._withheld(), self.bench.elapsed()
        runs = self.run_jobs(jobs, self.runs_per_block, turn=turn)
        around = {name: round(now - before[name], 9) for name, now in self._withheld().items()}
        if len(self.cpus) == 1:
            around |= self.bench.machine.sysfs.sensors(self.cpus[0])
            around["interrupts"] = self.bench.interrupts
        if len(jobs) > 1:
            around["turn"] = turn
        observations = []
        for position, variant in enumerate(jobs):
            own = [run for run in runs if run.job == position]
            one_thread = max(self._runnable[variant], default=0) == 1
            block = block_of(own, start, around, sliced=len(jobs) > 1, one_thread=one_thread)
            self._counted &= block.readings.keys()
            observations.append(Observation(self.name, variant, block))
        return observations

    def run_round(self, round: Round) -> list[Observation]:
        self.pin(self.cpus)
        return [
            observation
            for variant in round.order
            for observation in self.run_blocks({variant: self.job(variant, round)})
        ]

    def can_pause(self) -> bool:
        return True

    def review(self, benchmarks: list[Benchmark]) -> None:
        pass

    def describe(self) -> tuple[list[Benchmark], list[Caveat]]:
        counted = {name: m for name, m in COUNTED_METRICS.items() if name in self._counted}
        no_cycles = self.bench.chain.problem
        if len(self.cpus) != 1:
            counters = "count user mode only" if counted else "did not open"
            no_cycles = f"the chain speaks for one core, and hardware counters {counters}"
        benchmark = Benchmark(
            self.name,
            tuple(
                Variant(command.name, blocks, command=command.text)
                for command, blocks in zip(self.commands, self._warmups, strict=True)
            ),
            COMMAND_METRICS | counted,
            mode="commands",
            cpus=self.cpus,
            no_cycles=None if "cycles" in counted else no_cycles,
            floor=self._floor,
            named=self.name != "compare",
        )
        return [benchmark], self.notes
