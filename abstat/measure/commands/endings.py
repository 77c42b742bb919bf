"""How each variant and the stages of its pipeline end, so that none wins by failing."""

import os
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.machine.own_clock import LIBRARIES, preloading
from abstat.machine.processes import Job, Run
from abstat.measure.failures import RunFailed, describe_exit, tail
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.units import printable

_NOT_RUN = {126: "could not be started", 127: "was not found"}
_BY_SIGNAL = 128  # a subshell reports a stage's signal as this plus its number


def _stage_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    if _BY_SIGNAL < code < _BY_SIGNAL + signal.SIGRTMIN:
        return _BY_SIGNAL - code
    return code


def _listed(codes: set[int]) -> str:
    return " or ".join(map(str, sorted(codes)))


class Endings:
    """The ways in which one variant has ended. Stages are seen through native/preload/stages.c."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder
        self._own: set[int] = set()
        self._stages: set[int] = set()
        self._log = ""  # the end of its stderr, when it first ended in a new way

    def watching_stages(self, job: Job) -> Job:
        """The job, made to log how each stage of its pipeline ends."""
        # The library must be the first, since it removes the first from its children's variables.
        env = preloading({}, LIBRARIES / "_stages.so", self._folder)
        if env is None:
            return job
        preload = ":".join(filter(None, [env["LD_PRELOAD"], job.env.get("LD_PRELOAD")]))
        variables = {"LD_PRELOAD": preload, "ABSTAT_STAGES": str(self._folder / "stages")}
        return replace(job, env={**job.env, **variables})

    def add(self, runs: Sequence[Run], job: Job) -> None:
        """Note how these runs ended. Raise if a stage could not even be run."""
        own = {os.waitstatus_to_exitcode(run.status) for run in runs}
        stages: set[int] = set()
        log = self._folder / "stages"
        if log.exists():
            stages = {_stage_code(int(status)) for status in log.read_text().split()}
            stages -= {-signal.SIGPIPE, *own}
            log.unlink()
        for code in stages & _NOT_RUN.keys():
            summary = f"a stage of {printable(self.name)} {_NOT_RUN[code]}"
            raise RunFailed(summary, "", tail(job.stderr), job)
        if stages - self._stages or own - self._own - {0}:
            self._log = tail(job.stderr)
        self._own |= own
        self._stages |= stages

    def __str__(self) -> str:
        stages = f" after a stage gave {_listed(self._stages)}" if self._stages else ""
        return f"status {_listed(self._own)}{stages}"

    def caveats(self, baseline: "Endings", benchmark: str) -> Iterator[Caveat]:
        """Doubts about a variant whose stage was killed, or that ends unlike the baseline."""
        log = " ".join((self._log or baseline._log).split())
        if log:
            log = f" Its stderr ends: {log}"
        if (code := min(self._stages, default=0)) < 0:
            yield caveats.STAGE_KILLED.caveat(
                benchmark, self.name, how=describe_exit(code), log=log
            )
        elif self._own and baseline._own and str(self) != str(baseline):
            yield caveats.EXITS_DIFFER.caveat(
                benchmark, self.name, baseline=baseline.name, ours=self, theirs=baseline, log=log
            )
