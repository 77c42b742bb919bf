"""Rounds in which the commands start together and take turns. The fall-back is whole runs.

The rounds that lead to whole runs are not counted among those, so that the choice of method cannot
lean on the estimate.
"""

from collections.abc import Collection
from dataclasses import replace
from statistics import fmean, median

from abstat.analysis import cross_check
from abstat.analysis.cross_check import LONG_TURNS, WHOLE_RUNS, Review
from abstat.analysis.samples import usual_peak
from abstat.analysis.thresholds import THRESHOLDS
from abstat.machine.own_clock import is_in_go
from abstat.measure.addresses import SharedAddresses
from abstat.measure.commands import symptoms
from abstat.measure.commands.runner import ProcessSpec
from abstat.measure.commands.safety import obstacle_to_turns, reason_for_whole_runs
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.executor import RowSample
from abstat.measure.failures import RunFailed
from abstat.measure.methods import Method, Objection
from abstat.measure.observations import Observation, benchmark_of
from abstat.measure.rounds import Round
from abstat.model import caveats
from abstat.model.record import Benchmark, Caveat, Role, Variant
from abstat.tools.harness import Work


def may_slice(spec: ProcessSpec) -> bool:
    """Whether turns are to be considered at all."""
    return spec.slice is not False and len(spec.variants) > 1


def choose_turns(timer: BlockTimer) -> "Turns":
    """Turns for these commands, already given up if the trial or a traced run speaks against."""
    turns = Turns(timer)
    if turns.is_in_force:
        turns.objection = obstacle_to_turns(timer.runner, timer.warmup)
    if turns.is_in_force and not timer.runner.spec.slice:
        turns.objection = reason_for_whole_runs(timer.runner, timer.warmup)
    if turns.is_in_force:
        timer.runner.context.mark_busy()  # the first control rounds warm the core
    if turns.is_in_force and _gains_from_addresses(timer):
        turns.addresses = SharedAddresses(timer.runner.context.pacing)
    return turns


def _gains_from_addresses(timer: BlockTimer) -> bool:
    """Go chooses its addresses itself."""
    runner = timer.runner
    if runner.context.machine.why_no_shared_addresses():
        return False
    return not any(is_in_go(runner.job(variant).program) for variant in runner.variants)


class Turns(Method):
    """Runs rounds in turns until there is an objection, and from then on in whole runs."""

    counterpart = WHOLE_RUNS

    def __init__(self, timer: BlockTimer) -> None:
        self.addresses: SharedAddresses | None = None  # a method within this one
        self._timer = timer
        self._spec = timer.runner.spec
        self._pacing = timer.runner.context.pacing
        self._is_considered = may_slice(self._spec) and len(timer.runner.variants) > 1
        self._processes: list[Observation] = []  # as abstat timed them, whoever gives the figures
        self._controls = 0
        self._sliced_rounds = 0
        self._total_times = dict.fromkeys(timer.runner.variants, 0.0)
        self._may_evict = False  # only many controls can then clear the caveat `slice-cache`

    @property
    def is_in_force(self) -> bool:
        """Whether the rounds that count are sliced."""
        return self._is_considered and self.objection is None

    @property
    def methods(self) -> list[Method]:
        """This method and that of the addresses, as far as each is in force."""
        if not self.is_in_force:
            return []
        return [self, self.addresses] if self.addresses and not self.addresses.objection else [self]

    def is_due(self, samples: int, plain_samples: int) -> bool:
        later = samples if self._may_evict else samples // (self._pacing.plain_every - 1)
        return plain_samples < self._pacing.first_controls + later

    def run_round(
        self, round: Round, plain: Collection[Role], work: Work | None = None
    ) -> RowSample:
        """The next round. `plain` holds the roles of the plain samples that are due."""
        if not self.is_in_force:
            return RowSample(self._timer.run_whole(round, work))
        if "control" in plain:
            observations = [
                each.with_role("control") for each in self._timer.run_whole(round, work)
            ]
            self._controls += 1
            self._processes += observations
            return RowSample(observations)
        self._timer.shares_addresses = self.addresses in self.methods and "apart" not in plain
        try:
            observations = self._run_with_any_clock(round, work)
        except RunFailed as failure:
            if self.addresses and self._timer.shares_addresses:
                why = f"at the same addresses, {failure.summary}"
                return RowSample(objection=Objection(self.addresses, why))
            why = f"beside the others, {failure.summary}; they may share a port, lock or file"
            return RowSample(objection=Objection(self, why))
        if "apart" in plain:
            return RowSample([each.with_role("apart") for each in observations])
        for variant, block in observations:
            self._total_times[variant] += median(block.readings["wall"])
        self._sliced_rounds += 1
        self._processes += observations
        return RowSample(observations)

    def _run_with_any_clock(self, round: Round, work: Work | None) -> list[Observation]:
        """The first sliced round shows whether the commands can have, and need, own clocks."""
        timer = self._timer
        if self._sliced_rounds or timer.clock_use != "in turns":
            return self._run_in_turns(round, work)
        try:
            observations = self._run_in_turns(round, work)
        except RunFailed:
            timer.clock_use = "never"
            return self._run_in_turns(round, work)
        if not timer.was_clock_read:  # loading the clock would only slow each process's start
            timer.clock_use = "never"
        return observations

    def _run_in_turns(self, round: Round, work: Work | None) -> list[Observation]:
        # One length for a whole Latin square, so that the effects of order cancel within it.
        square = round.index // len(round.order)
        turn = self._pacing.turns[(square + 1) % 2]
        lengths = self._expected_lengths()
        jobs = {
            variant: replace(self._timer.job(variant, round, work), length=lengths[variant])
            for variant in round.order
        }
        return self._timer.run(jobs, round, self._timer.warmup.runs_per_block, turn)

    def _expected_lengths(self) -> dict[int, float]:
        """Equal unless they plainly differ. Following the noise would tie rounds together."""
        usual = fmean(self._timer.warmup.lengths.values())
        lengths = self._total_times
        level_within = self._pacing.level_within
        if not self._sliced_rounds:
            lengths = dict(self._timer.warmup.lengths)
            level_within = self._pacing.beyond_noise
        if max(lengths.values()) < level_within * min(lengths.values()):
            return dict.fromkeys(lengths, usual)
        scale = usual / fmean(lengths.values())
        return {variant: scale * length for variant, length in lengths.items()}

    def review(self, benchmark: Benchmark, tail: float) -> Review:
        """What the runs themselves show, and then the cross-check with controls and long turns."""
        if self._controls < self._pacing.first_controls:
            return Review()
        timed = benchmark_of(self._spec, self._processes).variants
        processes = [timed[variant] for variant in self._timer.runner.variants]
        if self._differ_widely(processes):
            return Review("the difference is large enough to be clear from them")
        if escape := symptoms.escape_from_turns(processes, self._pacing):
            return Review(escape)
        if objection := cross_check.review(benchmark, LONG_TURNS, tail).objection:
            return Review(objection)
        peaks = [usual_peak(variant) for variant in benchmark.variants if variant.measured]
        self._may_evict = bool(peaks) and cross_check.use_memory_differently(peaks)
        objection, leans = super().review(benchmark, tail)
        may_wait = any(symptoms.may_wait(variant, self._pacing) for variant in processes)
        return Review(objection, leans or may_wait)

    def _differ_widely(self, variants: list[Variant]) -> bool:
        """Whole runs resolve a large difference by themselves, and without bias."""
        # Whole runs of a program that times itself are too noisy for even a large difference.
        if self._spec.slice or self._spec.mode == "results":
            return False
        if self._sliced_rounds > THRESHOLDS.fewest_for_a_median:
            return False
        plain = self._pacing.beyond_noise - 1
        large = THRESHOLDS.large_change
        margin = self._spec.max_slowdown
        if margin is None:
            margin = self._timer.runner.context.settings.margin
        if margin is not None:  # a gate must prove the difference, even on a busy core
            plain += 2 * margin
            large = plain
        if not self._sliced_rounds:
            return symptoms.all_differ(
                [variant.with_role("control") for variant in variants], plain
            )
        has_enough = self._sliced_rounds == THRESHOLDS.fewest_for_a_median
        return has_enough and symptoms.all_differ([variant.measured for variant in variants], large)

    def described(self, benchmark: Benchmark) -> Benchmark:
        """The benchmark, saying how it was measured and why."""
        benchmark = replace(benchmark, takes_turns=self.is_in_force)
        if self.is_in_force and self.addresses and self.addresses.remark:
            return replace(benchmark, method=f"sliced, {self.addresses.remark}")
        if not self._is_considered:
            return benchmark
        if self.is_in_force and self._spec.mode == "results":
            return replace(benchmark, method="sliced, each on a clock of its own")
        if self._spec.slice:
            return replace(benchmark, unsliced=self.objection)
        if self.objection:
            return replace(benchmark, method=f"whole runs, since {self.objection}")
        method = "sliced, since the commands cannot interfere and differ little"
        return replace(benchmark, method=method)

    def notes(self, row: str) -> list[Caveat]:
        """What the runs have shown, and a caveat if turns were asked for and given up."""
        notes = self._timer.notes(row)
        if self._spec.slice and self.objection:
            caller = self._timer.runner.context.settings.caller
            notes.append(caveats.UNSLICED.caveat(row, caller=caller, reason=self.objection))
        return notes
