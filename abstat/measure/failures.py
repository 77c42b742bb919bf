"""Saying why a process failed."""

import os
import re
import signal
import tempfile
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.processes import DISCARD, Ending, Job, Run
from abstat.model.callers import advise
from abstat.model.plan import Caller
from abstat.units import printable, quantity

_TAIL_BYTES = 4096  # as much as native/logs.c keeps
_TAIL_LINES = 12
# Node.js prints these after the message, and would push it out.
_LIBRARY_FRAME = re.compile(r"(npm error)?\s+at .*(node:|/node_modules/)")
_NOT_RUN = 126  # shells keep the exit codes from here up for their own failures


class RunFailed(AbstatError):
    """A command or hook did not end as it should. `summary` is without the advice and the log."""

    def __init__(
        self, summary: str, advice: str, log: str, job: Job, ending: Ending = Ending.EXITED
    ) -> None:
        message = summary
        if advice:
            message += f" ({advice})"
        super().__init__(message + log)
        self.summary = summary
        self.job = job
        self.has_timed_out = ending == Ending.TIMED_OUT


def too_slow(name: str, patience: float) -> AbstatError:
    """The error for a variant of a suite's row that would keep the other rows waiting."""
    return AbstatError(
        f"{printable(name)} timed out: one run took over {quantity(patience, 's')}, which is too "
        "slow for its share of the budget. Give the suite a timeout, or a larger --max-time."
    )


def tail(path: str | Path) -> str:
    """The end of a log, indented, after a line break; empty if there is none."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as log:
        log.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        text = log.read().decode(errors="replace")
    lines = text.rstrip().splitlines()
    lines = [line for line in lines if not _LIBRARY_FRAME.match(line)][-_TAIL_LINES:]
    return "".join(f"\n  {printable(line.expandtabs())}" for line in lines)


def noexec_hint() -> str:
    """A line to add to an error, if what abstat builds could not have been run."""
    folder = tempfile.gettempdir()
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return f"\n{folder} is mounted noexec, so nothing built there can run; set TMPDIR."
    return ""


def describe_exit(code: int) -> str:
    """How a process ended, to follow its name in a message. A negative code is a signal."""
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def check_run(run: Run, job: Job, name: str, caller: Caller | None = None) -> None:
    """Raise unless the run ended as it should. A variant's `caller` gets advice too."""
    advice = ""
    if run.ending == Ending.EXITED:
        code = os.waitstatus_to_exitcode(run.status)
        if code in job.ok_exit:
            return
        what = describe_exit(code)
        if 0 < code < _NOT_RUN:
            advice = f"if that is normal, use [--ok-exit 0,{code}]"
    elif run.ending == Ending.NOT_STARTED:
        what = f"could not be started: {printable(job.argv[0])}: {os.strerror(run.status)}"
    elif run.ending == Ending.TIMED_OUT:
        what = "timed out"
        advice = "see [--timeout]"
    elif run.ending == Ending.WANTS_TERMINAL:
        what = "tried to use the terminal"
        advice = "ask for any password in [--setup]"
    else:
        what = "was cancelled"
    worded_advice = ""
    if caller:
        worded_advice = advise(advice, caller)
    log = tail(job.stderr)
    if job.trim and job.stderr == DISCARD:
        log = "\nIts stderr is too long to keep while it is timed; see it with --show-output."
    raise RunFailed(f"{printable(name)} {what}", worded_advice, log, job, Ending(run.ending))
