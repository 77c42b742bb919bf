"""Saying why a process failed."""

import os
import signal
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.launcher import Ending, Job, Run
from abstat.units import printable

_TAIL_BYTES, _TAIL_LINES = 4096, 12


class RunFailed(AbstatError):
    pass


def tail(path: str | Path) -> str:
    """The end of a log, indented, after a line break; empty if there is none."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as log:
        log.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        lines = log.read().decode(errors="replace").rstrip().splitlines()[-_TAIL_LINES:]
    return "".join(f"\n  {printable(line.expandtabs())}" for line in lines)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def check_run(run: Run, job: Job, name: str, advice: str = "") -> None:
    """Raise unless the run ended as it should. `advice` is given for an unexpected exit code."""
    if run.ending == Ending.EXITED:
        code = os.waitstatus_to_exitcode(run.status)
        if code in job.ok_exit:
            return
        what = describe_exit(code) + (advice.format(code=code) if 0 < code < 126 else "")
    elif run.ending == Ending.NOT_STARTED:
        what = f"could not be started: {os.strerror(run.status)}"
    elif run.ending == Ending.TIMED_OUT:
        what = "timed out (see --timeout)"
    elif run.ending == Ending.WANTS_TERMINAL:
        what = "tried to use the terminal; ask for any password in --setup"
    else:
        what = "was cancelled"
    raise RunFailed(f"{printable(name)} {what}{tail(job.stderr)}")
