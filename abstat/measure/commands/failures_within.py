"""Noticing that a command is faster because one of its programs now fails, at any depth."""

import os
import shlex
import signal
from collections.abc import Collection

from abstat.machine.footprint import ProgramEnding
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.failures import describe_exit
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.units import printable

# A writer gets SIGPIPE when its reader has seen enough, and a shell passes that on as 141.
_HARMLESS = {0, -signal.SIGPIPE, 128 + signal.SIGPIPE}
_BASELINE_RUNS = 3  # in all of which a program must succeed
_LONGEST_COMMAND = 60  # characters that are shown


class FailuresWithin:
    """Traces a benchmark's commands, once each unless something fails."""

    def __init__(self, runner: CommandRunner) -> None:
        self._runner = runner
        self._in_baseline: list[set[ProgramEnding]] = []  # by run
        self._new_failures: dict[int, ProgramEnding | None] = {}  # by variant

    def caveats(self, row: str, variant: int) -> list[Caveat]:
        """A caveat if a program fails in this variant, and always succeeds in the baseline."""
        if self._runner.notes(row):  # they already say that the variants end differently
            return []
        if variant not in self._new_failures:
            self._new_failures[variant] = self._new_failure(variant)
        failure = self._new_failures[variant]
        if failure is None:
            return []
        variants = self._runner.variants
        caveat = caveats.FAILS_WITHIN.caveat(
            row,
            variants[variant].label,
            baseline=variants[0].label,
            program=printable(shlex.join(_short_form(failure))[:_LONGEST_COMMAND]),
            how=describe_exit(failure.code),
        )
        return [caveat]

    def _new_failure(self, variant: int) -> ProgramEnding | None:
        failures = sorted(each for each in self._endings(variant) if each.code not in _HARMLESS)
        for number in range(_BASELINE_RUNS):
            if not failures:
                break
            if number == len(self._in_baseline):
                self._in_baseline.append(self._endings(0))
            so_far = set().union(*self._in_baseline)
            failures = [each for each in failures if _is_new(each, so_far)]
        return next(iter(failures), None)

    def _endings(self, variant: int) -> set[ProgramEnding]:
        footprint = self._runner.watch(variant, length=0.0)
        return footprint.endings if footprint else set()


def _short_form(ending: ProgramEnding) -> list[str]:
    """The arguments without their folders, which differ between the sides."""
    return [os.path.basename(argument) for argument in ending.arguments]


def _is_new(failure: ProgramEnding, baseline: Collection[ProgramEnding]) -> bool:
    """Whether the baseline's runs of the same program and arguments all succeed.

    If the arguments have changed too, the program must never end in that way in the baseline.
    """
    wanted = _short_form(failure)
    same_program = [each for each in baseline if _short_form(each)[:1] == wanted[:1]]
    if same_arguments := [each for each in same_program if _short_form(each) == wanted]:
        return all(each.code in _HARMLESS for each in same_arguments)
    return bool(same_program) and all(each.code != failure.code for each in same_program)
