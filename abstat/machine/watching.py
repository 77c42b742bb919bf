"""Setting a job up to be traced, and reading what the trace leaves."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from abstat.machine.footprint import Footprint, footprint_in
from abstat.machine.javascript_calls import javascript_calls_in
from abstat.machine.processes import LAUNCHER, Job
from abstat.machine.python_calls import python_calls_in

_TRACER_FOLDER = Path(__file__).parent.parent / "workers" / "tracing"


def watched(job: Job, log: Path, patience: float) -> Job:
    """The job, traced for its first `patience` seconds. More files go beside the log."""
    log.write_bytes(b"")
    lines = [f"{offset} {path}\n" for path, offset in job.watchlist.traps]
    Path(f"{log}.traps").write_bytes(os.fsencode("".join(lines)))
    Path(f"{log}.calls").write_bytes(b"")
    scripts = Path(f"{log}.scripts")
    shutil.rmtree(scripts, ignore_errors=True)
    scripts.mkdir()
    env = {**job.env, "ABSTAT_SCRIPTS": str(scripts)}
    if job.watchlist.python:
        env["ABSTAT_CALLS"] = f"{log}.calls"
        env["ABSTAT_OWN_CODE"] = "\n".join(job.watchlist.python)
        env["ABSTAT_CALLERS"] = "1" if job.watchlist.repeats_rows else ""
        env["PYTHONPATH"] = os.pathsep.join(
            filter(None, [str(_TRACER_FOLDER), env.get("PYTHONPATH")])
        )
    argv = LAUNCHER, "watch", str(log), str(round(patience * 1e9)), job.program, *job.argv
    return replace(job, program=LAUNCHER, argv=argv, env=env)


def footprint_of(log: Path) -> Footprint | None:
    """What a job that was `watched` did. None unless the run was followed to its end."""
    footprint = footprint_in(log.read_bytes())
    if footprint:
        footprint.python = python_calls_in(Path(f"{log}.calls").read_text())
        footprint.javascript = javascript_calls_in(Path(f"{log}.scripts"))
    return footprint
