"""Whether a spec's commands take turns or run whole, and changing that when turns prove unsound."""

from dataclasses import replace

from abstat.measure.commands.safety import obstacle_to_turns, reason_for_whole_runs
from abstat.measure.commands.sliced import SlicedRounds
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.executor import Observation
from abstat.measure.rounds import Round
from abstat.model import caveats
from abstat.model.record import Benchmark, Caveat
from abstat.model.specs import CommandSpec


def may_slice(spec: CommandSpec) -> bool:
    """Whether turns are to be considered at all."""
    return spec.slice is not False and len(spec.variants) > 1


class Method:
    """Runs rounds in turns until there is a reason not to, and from then on in whole runs.

    The rounds that lead to whole runs are not counted among them, so that the choice of method
    cannot lean on the estimate.
    """

    def __init__(self, timer: BlockTimer) -> None:
        self._timer = timer
        self._spec = timer.runner.spec
        self._sliced: SlicedRounds | None = None
        self._objection: str | None = None
        if not may_slice(self._spec):
            return
        self._objection = obstacle_to_turns(timer.runner, timer.warmup)
        if not self._objection and not self._spec.slice:
            self._objection = reason_for_whole_runs(timer.runner, timer.warmup)
        if not self._objection:
            self._sliced = SlicedRounds(timer)

    @property
    def takes_turns(self) -> bool:
        """Whether the next round that counts will be sliced."""
        return self._sliced is not None

    def run_round(self, round: Round, wants_controls: bool = False) -> list[Observation]:
        """Run the next round. If turns were given up by it, no round so far counts."""
        if self._sliced is None:
            return self._timer.run_whole(round)
        observations = self._sliced.run_round(round, wants_controls)
        self.give_up_turns_if(self._sliced.objection)
        return observations

    def run_aside(self, round: Round) -> list[Observation]:
        """Run a round that is no control, and has no bearing on the method."""
        if self._sliced is None:
            return self._timer.run_whole(round)
        return self._sliced.run_aside(round)

    def review(self) -> None:
        """Check the turns against all of the controls."""
        if self._sliced:
            self.give_up_turns_if(self._sliced.disagreement())

    def give_up_turns_if(self, objection: str | None) -> None:
        """Change to whole runs, if there is an objection to turns."""
        if objection and self._sliced:
            self._objection = objection
            self._sliced = None

    def described(self, benchmark: Benchmark) -> Benchmark:
        """The benchmark, saying how it was measured and why."""
        if not may_slice(self._spec):
            return benchmark
        if self._objection is None and self._spec.mode == "results":
            return replace(benchmark, method="sliced, each on a clock of its own")
        if self._spec.slice:
            return replace(benchmark, unsliced=self._objection)
        if self._objection:
            return replace(benchmark, method=f"whole runs, since {self._objection}")
        method = "sliced, since the commands cannot interfere and differ little"
        return replace(benchmark, method=method)

    def notes(self, row: str) -> list[Caveat]:
        """What the runs have shown, and a caveat if turns were asked for and given up."""
        notes = list(self._timer.notes(row))
        if self._spec.slice and self._objection:
            caller = self._timer.runner.context.settings.caller
            notes.append(caveats.UNSLICED.caveat(row, caller=caller, reason=self._objection))
        return notes
