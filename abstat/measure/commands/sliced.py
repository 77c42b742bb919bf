"""Rounds in which the commands start together and take turns, for as long as that is sound."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

import numpy as np

from abstat.analysis import witness
from abstat.measure.commands import guards
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.executor import Observation, benchmark_of
from abstat.measure.failures import RunFailed
from abstat.measure.rounds import Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block


class SlicedRounds:
    """Runs rounds in turns, with control rounds of whole runs among them.

    It checks the turns early and often, so that little is lost if they must be given up. Once it
    has an `objection`, it must not be used again.
    """

    def __init__(self, timer: BlockTimer) -> None:
        self.objection: str | None = None
        self._timer = timer
        self._spec = timer.runner.spec
        self._pacing = timer.runner.context.pacing
        # Whole runs of a program that times itself are too noisy for even a large difference.
        self._yields_to_large_differences = not self._spec.slice and self._spec.mode != "results"
        self._observations: list[Observation] = []
        self._rounds = 0
        self._sliced_rounds = 0
        self._next_review = self._pacing.first_review  # in sliced rounds
        self._total_times = [0.0] * len(self._spec.variants)
        self._is_suspicious = False  # the controls lean away from the turns
        self._last_was_control = False

    def run_round(self, round: Round, wants_controls: bool) -> list[Observation]:
        """The next round, which may be a control. The caller may want extra ones, too."""
        is_control = self._is_due_a_control(wants_extra=wants_controls or self._is_suspicious)
        if is_control:
            observations = self._run_control(round)
        else:
            try:
                observations = self._run_in_turns_with_any_clock(round)
            except RunFailed as failure:
                self.objection = guards.interference(failure)
                return []
        self._rounds += 1
        self._last_was_control = is_control
        self._observations += observations
        is_review_due = self._sliced_rounds == self._next_review
        if is_review_due:
            self._next_review *= 2
        if is_control or is_review_due or self._is_suspicious:
            benchmark = self._benchmark()
            has_doubts = witness.wants_more(benchmark, "control")
            self.objection = self._review(benchmark)
            if not self.objection and not has_doubts:
                self.objection = self._testimony(benchmark)
            self._is_suspicious = has_doubts or guards.needs_more_controls(benchmark, self._pacing)
        return observations

    def disagreement(self) -> str | None:
        """The first reason, if there is any, not to trust the turns so far."""
        benchmark = self._benchmark()
        return guards.disagreement(benchmark, self._pacing) or self._testimony(benchmark)

    def _benchmark(self) -> Benchmark:
        benchmark = benchmark_of(self._spec, self._observations)
        if self._spec.mode == "results":  # the witness is shown the program's own figures instead
            return benchmark
        return replace(benchmark, metrics={"wall": METRICS["wall"].metric()})

    def _testimony(self, benchmark: Benchmark) -> str | None:
        return witness.testimony(benchmark, "control", self._pacing.objection_tail)

    def _is_due_a_control(self, wants_extra: bool) -> bool:
        number = self._rounds + 1
        if number <= self._pacing.first_controls or number % self._pacing.control_every == 0:
            return True
        # Extra controls alternate with sliced rounds, since either could be the odd ones.
        return wants_extra and not self._last_was_control

    def _run_control(self, round: Round) -> list[Observation]:
        return [
            observation._replace(block=replace(observation.block, role="control"))
            for observation in self._timer.run_whole(round)
        ]

    def _run_in_turns_with_any_clock(self, round: Round) -> list[Observation]:
        """The first sliced round shows whether the commands can have, and need, own clocks."""
        timer = self._timer
        if self._sliced_rounds or timer.clock_use != "in turns":
            return self._run_in_turns(round)
        try:
            observations = self._run_in_turns(round)
        except RunFailed:
            timer.clock_use = "never"
            return self._run_in_turns(round)
        if not timer.was_clock_read:  # loading it would only slow each process's start
            timer.clock_use = "never"
        return observations

    def _run_in_turns(self, round: Round) -> list[Observation]:
        observations = self.run_aside(round)
        for variant, block, _ in observations:
            self._total_times[variant] += median(block.readings["wall"])
        self._sliced_rounds += 1
        return observations

    def run_aside(self, round: Round) -> list[Observation]:
        """A round in turns, of which no account is kept."""
        # One length for a whole Latin square, so that the effects of order cancel within it.
        square = round.index // len(round.order)
        turn = self._pacing.turns[(square + 1) % 2]
        lengths = self._expected_lengths()
        jobs = {
            variant: replace(self._timer.job(variant, round), length=lengths[variant])
            for variant in round.order
        }
        return self._timer.run(jobs, round, self._timer.warmup.runs_per_block, turn)

    def _expected_lengths(self) -> list[float]:
        """Equal unless they plainly differ. Following the noise would tie rounds together."""
        warmup_lengths = self._timer.warmup.lengths
        lengths: Sequence[float] = self._total_times
        level_within = self._pacing.level_within
        if not self._sliced_rounds:
            lengths = warmup_lengths
            level_within = self._pacing.level_within_by_whole_runs
        if max(lengths) < level_within * min(lengths):
            return [fmean(warmup_lengths)] * len(lengths)
        scale = fmean(warmup_lengths) / fmean(lengths)
        return [scale * length for length in lengths]

    def _review(self, benchmark: Benchmark) -> str | None:
        if self._rounds < self._pacing.first_controls:
            return None
        is_early = self._sliced_rounds <= self._pacing.first_review
        if is_early and self._yields_to_large_differences and self._differ_widely(benchmark):
            return "the difference is large enough to be clear from them"
        return guards.disagreement(benchmark, self._pacing)

    def _differ_widely(self, benchmark: Benchmark) -> bool:
        plain = self._pacing.plain_difference
        large = self._pacing.large_difference
        margin = self._spec.max_slowdown
        if margin is None:
            margin = self._timer.runner.context.settings.margin
        if margin is not None:  # a gate must prove it, and on a busy core whole runs cannot
            plain += 2 * margin
            large = plain
        if self._sliced_rounds:
            return _all_differ([variant.measured for variant in benchmark.variants], large)
        return _all_differ([variant.with_role("control") for variant in benchmark.variants], plain)


def _all_differ(blocks_by_variant: Sequence[Sequence[Block]], by: float) -> bool:
    """Whether every candidate is far from the baseline in every round, and on the same side."""
    baseline, *candidates = blocks_by_variant
    for candidate in candidates:
        log_ratios = np.log1p(guards.changes_by_round(baseline, candidate))
        if max(log_ratios.min(), -log_ratios.max()) <= math.log1p(by):
            return False
    return True
