"""Whether the workers of a life can be forked from one interpreter, and that parent's job."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from abstat.machine.own_clock import CLOCK_VARIABLE
from abstat.machine.processes import Job
from abstat.measure.kernels.sources import IMPORT_WORKERS, START_PYTHON_WORKER

_CPYTHON = re.compile(r"python[\d.]*t?")
# What the loader, the C library and Python read as they start. A child cannot have its own.
_AT_START_UP = re.compile(
    r"_*PYTHON.*|LD_.*|LANG|LC_.*|LOCPATH|TZ|.*MALLOC.*|GLIBC_TUNABLES|.*SAN_OPTIONS"
)
_NAMES_FILES = re.compile(r".*(PATH|HOME|PREFIX|PRELOAD|AUDIT)")


def parent_of(jobs: Sequence[Job]) -> Job | None:
    """The interpreter from which these workers can all be forked, if there is one."""
    first = jobs[0]
    python = os.path.realpath(first.program)
    is_python = first.argv[-1] == START_PYTHON_WORKER and _is_cpython(python)
    if not is_python or any(_start_of(job) != _start_of(first) for job in jobs):
        return None
    if _has_relative_paths(first) and any(job.directory for job in jobs):
        return None
    flags = first.argv[1:-2]
    code = (
        f"{IMPORT_WORKERS}from _abstat_worker.workers.forking import fork_workers; "
        f"fork_workers([here], wants_site={'-S' not in flags})"
    )
    env = {name: value for name, value in first.env.items() if name != CLOCK_VARIABLE}
    argv = (python, *flags, "-S", "-c", code)
    return replace(first, program=python, argv=argv, env=env, directory="")


def _is_cpython(path: str) -> bool:
    """False of a script that stands in for the interpreter, as pyenv's do."""
    if not _CPYTHON.fullmatch(os.path.basename(path)):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _start_of(job: Job) -> object:
    """All that a worker's interpreter has taken in before `site` runs."""
    own_folder = os.path.dirname(job.clock_file)  # which has a link to the clock's library
    variables = {}
    for name in filter(_AT_START_UP.fullmatch, job.env):
        variables[name] = job.env[name].replace(own_folder, "")
    return os.path.realpath(job.program), job.argv[1:], variables


def _has_relative_paths(job: Job) -> bool:
    """Such a path would lead into the parent's folder, and not into each side's own."""
    for name in filter(_AT_START_UP.fullmatch, job.env):
        if _NAMES_FILES.fullmatch(name) and not all(map(os.path.isabs, job.env[name].split(":"))):
            return True
    return False
