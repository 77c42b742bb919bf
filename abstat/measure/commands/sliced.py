"""The executor for long commands: they run together, and take turns on the core."""

from dataclasses import replace
from statistics import median

from abstat.measure.commands.blocks import SLICED_WALL
from abstat.measure.commands.guards import disagreement, waiting
from abstat.measure.commands.runner import CommandExecutor
from abstat.measure.executor import Observation, Round, StartOver
from abstat.measure.failures import RunFailed
from abstat.model.record import Benchmark, Block, Caveat

TURNS = (0.001, 0.004)
_FIRST_CONTROLS = 2
_CONTROL_EVERY = 15  # odd, so that controls do not keep to one place in the order
_LENGTH_MEMORY = 0.7


class SlicingExecutor(CommandExecutor):
    """Slices while its guards allow. Once one objects, it says why and runs whole commands."""

    slicing = True
    warmup_runs = 1  # and the control rounds

    def start(self, budget: float | None, rounds: int | None) -> None:
        super().start(budget, rounds)
        self.bench.mark_busy()  # the first control rounds warm the core
        self._controls: list[list[Block]] = [[] for _ in self.commands]
        self._taken = self._sliced = 0
        places = [command.place for command in self.commands]
        if len(self.cpus) != 1:
            self._give_up("taking turns needs a single pinned core")
        elif any(
            (place.stage, place.prepare, place.conclude)
            != (places[0].stage, places[0].prepare, places[0].conclude)
            for place in places
        ):
            self._give_up("the variants' hooks differ, so they cannot run at the same time")

    def _give_up(self, reason: str | None) -> None:
        if reason:
            self.slicing = False
            text = f"Measured unsliced, because {reason}. Leave out --slice to save the attempt."
            self.notes.append(Caveat("unsliced", text, self.name))

    def _object(self, reason: str | None) -> None:
        if reason:
            self._give_up(reason)
            raise StartOver

    def run_round(self, round: Round) -> list[Observation]:
        if not self.slicing:
            return super().run_round(round)
        self._taken += 1
        if self._taken <= _FIRST_CONTROLS or self._taken % _CONTROL_EVERY == _CONTROL_EVERY // 2:
            return self._control_round(round)
        self.pin(self.cpus)
        self._sliced += 1
        jobs = {variant: self.job(variant, round) for variant in round.order}
        try:
            observations = self.run_blocks(jobs, TURNS[self._sliced % 2])
        except RunFailed as failure:
            self._give_up(
                f"beside the others, {str(failure).splitlines()[0].partition(' (')[0]}; "
                "they may share a port, lock or file"
            )
            raise StartOver from None
        for _, variant, block in observations:
            latest = median(block.readings["wall"])
            memory = _LENGTH_MEMORY if self._sliced > 1 else 0
            self.lengths[variant] = memory * self.lengths[variant] + (1 - memory) * latest
        return observations

    def _control_round(self, round: Round) -> list[Observation]:
        observations = super().run_round(round)
        for _, variant, block in observations:
            self._controls[variant].append(block)
        if self._taken == _FIRST_CONTROLS:
            for command, blocks in zip(self.commands, self._controls, strict=True):
                self._object(waiting(command.name, blocks))
        return [seen._replace(block=replace(seen.block, aside="control")) for seen in observations]

    def review(self, benchmarks: list[Benchmark]) -> None:
        if self.slicing:
            self._object(disagreement(benchmarks[0]))

    def describe(self) -> tuple[list[Benchmark], list[Caveat]]:
        (benchmark,), notes = super().describe()
        if self.slicing:
            metrics = {**benchmark.metrics, "wall": SLICED_WALL}
            benchmark = replace(benchmark, mode="sliced", metrics=metrics)
        return [benchmark], notes
