"""The one way that a benchmark's commands are run. Each executor for commands holds one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from abstat.machine.footprint import Footprint
from abstat.machine.processes import (
    DISCARD,
    INHERIT,
    PROBE_INTERVAL,
    STDERR,
    Ending,
    Job,
    Request,
    Run,
)
from abstat.measure import shell
from abstat.measure.commands.blocks import block_of
from abstat.measure.commands.endings import Endings
from abstat.measure.commands.intrusion import LOOK_INTERVAL, Intrusion
from abstat.measure.commands.streams import input_of, output_of
from abstat.measure.executor import Observation, Round, benchmark_of
from abstat.measure.failures import check_run
from abstat.measure.hooks import environment
from abstat.measure.workbench import Workbench
from abstat.model.metrics import METRICS, measurable
from abstat.model.record import Benchmark, Caveat, Conditions, Mode
from abstat.model.specs import CommandSpec, CommandVariant

RUN_VARIABLE = "ABSTAT_RUN"  # the launcher counts it up within a block
_PATIENCE = 0.5  # seconds, beyond a few times its length, for which a run is watched


class Runner:
    def __init__(self, spec: CommandSpec, bench: Workbench) -> None:
        self.spec, self.bench = spec, bench
        self.shell = shell.choose_shell([variant.text for variant in spec.variants], spec.shell)
        self.folders = [bench.new_folder() for _ in spec.variants]
        self.notes: list[Caveat] = []
        labels = (variant.label for variant in spec.variants)
        self._endings = list(map(Endings, labels, self.folders))
        self._intrusions = [Intrusion() for _ in spec.variants]
        self._runs_made = [0] * len(spec.variants)
        self._jobs = [self._describe_job(index) for index in range(len(spec.variants))]
        # The warm-up settles these.
        self.cpus: tuple[int, ...] = ()
        self.runs_per_block = spec.runs_per_block or 1
        self.lengths = [1.0] * len(spec.variants)
        self.one_thread = [False] * len(spec.variants)
        self.round_time = 0.0
        self.floor: float | None = None

    def _describe_job(self, index: int) -> Job:
        variant = self.spec.variants[index]
        argv = shell.arguments(variant.text, self.shell)
        job = Job(
            argv[0],
            argv,
            environment(variant),
            variant.directory,
            stdin=input_of(variant, self.bench),
            stdout=output_of(variant),
            stderr=str(self.folders[index] / "stderr"),
            ok_exit=self.spec.ok_exit,
            trim=True,
        )
        in_a_shell = self.shell or shell.has_pipeline(variant.text)
        if in_a_shell and any(shell.has_pipeline(each.text) for each in self.spec.variants):
            job = self._endings[index].watching_stages(job)
        if self.bench.show_output:
            job = replace(job, stdout=job.stdout if variant.output else STDERR, stderr=INHERIT)
        return job

    def job(self, variant: int, round: Round | None = None) -> Job:
        self.bench.hooks.enter(self.spec.variants[variant], self.spec.shell)
        job = self._jobs[variant]
        return replace(
            job,
            # Found after the set-up, which may be what builds the program.
            program=shell.find(job.argv[0], job.env, job.directory),
            env={**job.env, **round.padding} if round else job.env,
            length=self.lengths[variant],
        )

    def pin(self) -> None:
        """Put the launcher on the chosen cores, and abstat itself elsewhere."""
        allowed = self.bench.machine.allowed_cpus()
        self.bench.launcher.pin(self.cpus or allowed)
        self.bench.sit_on(allowed - set(self.cpus))

    def level_run_numbers(self) -> None:
        """So that runs which are paired have one number, and can make the same input from it."""
        self._runs_made = [max(self._runs_made)] * len(self._runs_made)

    def _numbered(self, variant: int, runs: int) -> CommandVariant:
        """The variant, with the number of the first of so many more runs."""
        own, number = self.spec.variants[variant], self._runs_made[variant] + 1
        self._runs_made[variant] += runs
        return own.model_copy(update={"env": {**own.env, RUN_VARIABLE: str(number)}})

    def launch(self, variants: Sequence[int], request: Request, *, timed: bool) -> list[Run]:
        """Run the request with the variants' hooks around each run, and check how each ended."""
        bench, spec = self.bench, self.spec
        own = [spec.variants[variant] for variant in variants]
        batches = [request.runs]
        if any(variant.prepare or variant.conclude for variant in own):
            batches = [1] * request.runs
        self.pin()
        finished: list[Run] = []
        for batch in batches:
            own = [self._numbered(variant, batch) for variant in variants]
            jobs = [
                replace(job, env={**job.env, RUN_VARIABLE: variant.env[RUN_VARIABLE]})
                for job, variant in zip(request.jobs, own, strict=True)
            ]
            for variant in own:
                bench.hooks.run(variant.prepare, "--prepare", variant, spec.shell)
            warm = bench.warming_time() if timed else 0.0
            runs = bench.launcher.run(
                request._replace(
                    jobs=jobs, runs=batch, warm=warm, timeout=request.timeout or spec.timeout
                )
            )
            bench.mark_busy()
            # A job is cancelled when another fails, and it is that failure which matters.
            for run in sorted(runs, key=lambda run: run.ending == Ending.CANCELLED):
                check_run(run, request.jobs[run.job], own[run.job].label, bench.caller)
            finished += runs
            for position, index in enumerate(variants):
                ended = [run for run in runs if run.job == position]
                self._endings[index].add(ended, request.jobs[position])
            for variant in own:
                bench.hooks.run(variant.conclude, "--conclude", variant, spec.shell)
        return finished

    def run_untimed(self, variant: int, job: Job) -> Run:
        request = Request([job], turn=LOOK_INTERVAL, look=2)
        (run,) = self.launch([variant], request, timed=False)
        self._intrusions[variant].in_run(run, sliced=False, looked=False, withheld=0.0)
        if run.logged:  # writing so much to a file would be timed
            self._jobs = [replace(job, stderr=DISCARD) for job in self._jobs]
        return run

    def watch(self, variant: int) -> Footprint | None:
        """What one more untimed run touches, its own stdin and stdout included."""
        own = self._numbered(variant, 1)
        job = replace(self.job(variant), env=environment(own))
        self.bench.hooks.run(own.prepare, "--prepare", own, self.spec.shell)
        patience = _PATIENCE + 3 * self.lengths[variant]
        timeout = self.spec.timeout and self.spec.timeout + patience
        self.pin()
        if footprint := self.bench.launcher.watch(job, patience, timeout):
            footprint.add(footprint.read, os.path.abspath(job.stdin))
            footprint.add(footprint.written, job.stdout)
        self.bench.hooks.run(own.conclude, "--conclude", own, self.spec.shell)
        return footprint

    def all_notes(self) -> list[Caveat]:
        baseline, name = self._endings[0], self.spec.name
        return [*self.notes, *(c for own in self._endings for c in own.caveats(baseline, name))]

    def run_timed(
        self, jobs: Mapping[int, Job], runs: int, turn: float | None = None
    ) -> list[Observation]:
        """A block of each variant's job: of one alone, or of several that take a `turn` each."""
        bench, core = self.bench, self.cpus[0] if len(self.cpus) == 1 else None
        # A program's own clock cannot be corrected, and on several cores little can be proven.
        take_out = core is not None and not self.spec.reads_output
        look = take_out and any(intrusion.needs_looks for intrusion in self._intrusions)
        request = Request(
            list(jobs.values()),
            runs,
            turn=turn or (LOOK_INTERVAL if look else PROBE_INTERVAL),
            look=int(look),
            latency=0 if core is None else bench.chain.latency,
            counters=True,
        )
        (steal, throttled), start = bench.withheld(core), bench.elapsed()
        finished = self.launch(list(jobs), request, timed=True)
        later_steal, later_throttled = bench.withheld(core)
        around = Conditions(
            steal=round(later_steal - steal, 9),
            throttled=round(later_throttled - throttled, 9),
            turn=turn,
        )
        if core is not None:
            sensors = bench.machine.sensors(core)._asdict()
            around = replace(around, interrupts=bench.interrupts, **sensors)
        observations = []
        for position, variant in enumerate(jobs):
            own = [run for run in finished if run.job == position]
            intrusions = [
                self._intrusions[variant].in_run(
                    run,
                    sliced=turn is not None,
                    looked=look,
                    withheld=around.steal + around.throttled,
                )
                for run in own
                if take_out
            ]
            block = block_of(own, start, around, intrusions, one_thread=self.one_thread[variant])
            observations.append(Observation(variant, block))
        return observations

    def run_whole(self, round: Round) -> list[Observation]:
        """A round of blocks that each have the core to themselves."""
        return [
            observation
            for variant in round.order
            for observation in self.run_timed(
                {variant: self.job(variant, round)}, self.runs_per_block
            )
        ]

    def benchmark(self, observations: Sequence[Observation], mode: Mode) -> Benchmark:
        counted = [seen.block.readings for seen in observations if seen.block.role == "measured"]
        metrics = {
            name: METRICS[name].metric()
            for name in measurable("commands")
            if all(name in readings for readings in counted)
        }
        no_cycles = self.bench.chain.problem
        if "cycles" in metrics:
            no_cycles = None
        elif len(self.cpus) != 1:
            counters = "count user mode only" if "cycles_user" in metrics else "did not open"
            no_cycles = f"the chain speaks for one core, and hardware counters {counters}"
        return replace(
            benchmark_of(self.spec, observations),
            metrics=metrics,
            mode=mode,
            cpus=self.cpus,
            no_cycles=no_cycles,
            floor=self.floor,
        )
