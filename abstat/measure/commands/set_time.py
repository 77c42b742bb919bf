"""Noticing a command whose time does not measure its work, since it chooses how much to do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from abstat.formats.printed import harness_figures_in
from abstat.formats.source import printed_source
from abstat.machine.own_clock import LIBRARIES, preloading
from abstat.machine.processes import Request
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.commands.warmup import WarmUp
from abstat.measure.failures import RunFailed
from abstat.model import caveats
from abstat.model.record import Caveat

_HOLD = 1.5  # of a turn, after each turn. A run that ends by the clock then does 0.4 of its work
_LESS_WORK = 0.65  # of a plain run's CPU time, below which a held run has done less
_LEAST_CPU = 0.02  # seconds, in which a run has enough turns to tell
_ATTEMPTS = 3  # that must all agree, since noise alone can change one run's CPU time as much


class _Probe(NamedTuple):
    cpu: float  # seconds
    figures: list[str]  # the lines of its output that a harness would print


def set_time_caveats(runner: CommandRunner, warmup: WarmUp) -> list[Caveat]:
    """A caveat on each candidate that prints a harness's figures, or that runs for a set time."""
    notes = []
    for variant in list(runner.variants)[1:]:
        try:
            why = next(_signs(runner, variant, warmup), None)
        except RunFailed:  # the command minds being held, or where its output goes
            continue
        if why:
            label = runner.variants[variant].label
            caller = runner.context.settings.caller
            notes.append(caveats.SET_TIME.caveat(runner.name, label, caller=caller, why=why))
    runner.level_run_numbers()
    return notes


def _signs(runner: CommandRunner, variant: int, warmup: WarmUp) -> Iterator[str]:
    trial = warmup.trials.get(variant)
    if trial and trial.cost < _LEAST_CPU:
        return
    held = _probe(runner, variant, warmup, is_held=True)
    # Figures that stay the same were read from a file, and were not measured.
    if held.figures and held.figures != _probe(runner, variant, warmup, is_held=False).figures:
        yield "prints the figures of a benchmark harness"
    if trial and held.cpu >= _LESS_WORK * trial.usage.cpu / trial.usage.span * trial.cost:
        return
    for _ in range(_ATTEMPTS):
        plain = _probe(runner, variant, warmup, is_held=False)
        held = _probe(runner, variant, warmup, is_held=True)
        if plain.cpu < _LEAST_CPU or held.cpu >= _LESS_WORK * plain.cpu:
            return
    yield "runs for a set time"


def _probe(runner: CommandRunner, variant: int, warmup: WarmUp, *, is_held: bool) -> _Probe:
    output = runner.folders[variant] / "output"
    output.touch()
    job = replace(runner.job(variant), stdout=str(output), stderr=str(output))
    if is_held:
        env = preloading(job.env, LIBRARIES / "_hasty.so", output.parent)
        job = replace(job, env=env or job.env)
    turn = min(runner.context.pacing.turns)
    request = Request([job], turn=turn, stop=_HOLD * turn if is_held else 0.0)
    (run,) = runner.launch([variant], request, warmup.cpus)
    printed = printed_source(output.read_bytes(), output.name)
    return _Probe(run.cpu / 1e9, harness_figures_in(printed.text))
