"""Giving several jobs the same addresses, which are drawn anew each time.

Two processes that share a core at different addresses can collide in its branch predictor.
native/preload/addresses.c says how the addresses are moved.
"""

import ctypes
import os
import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abstat.machine.own_clock import LIBRARIES, preloading
from abstat.machine.processes import Job

VARIABLE = "ABSTAT_ADDRESSES"  # as in native/addresses.h
_ADDR_NO_RANDOMIZE = 0x40000
_ONLY_ASK = 0xFFFFFFFF
_POINTER = 8  # bytes


def why_unavailable() -> str | None:
    """What keeps abstat from choosing a program's addresses on this system, if anything does."""
    if platform.machine() not in ("x86_64", "aarch64"):
        return "it needs x86-64 or AArch64"
    personality = ctypes.CDLL(None).personality
    personality.argtypes = [ctypes.c_ulong]
    before = personality(_ONLY_ASK)
    if before < 0 or personality(before | _ADDR_NO_RANDOMIZE) < 0:
        return "the system refuses personality(ADDR_NO_RANDOMIZE)"
    personality(before)
    return None


def at_same_addresses(jobs: Sequence[Job], draw: int, folder: Path) -> list[Job]:
    """The jobs, each with the addresses of this draw. The link to the library goes in `folder`."""
    library = LIBRARIES / "_addresses.so"
    largest = max(map(_size_on_stack, jobs))
    moved = []
    for job in jobs:
        filler = "_" * (largest - _size_on_stack(job))  # so that the stacks start level
        env = {**job.env, VARIABLE: f"{draw}{filler}"}
        moved.append(replace(job, env=preloading(env, library, folder, "LD_AUDIT") or job.env))
    return moved


def _size_on_stack(job: Job) -> int:
    texts = [*job.argv, *(f"{name}={value}" for name, value in job.env.items())]
    return len(job.program) + sum(len(os.fsencode(text)) + 1 + _POINTER for text in texts)
