"""Peers that are the children of one Python interpreter. workers/forking.py is that parent."""

import contextlib
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from abstat.machine.peer import Lines, PipedPeer, start_guarded
from abstat.machine.process_tree import descendants_of
from abstat.machine.processes import STDERR, Job


class ForkedPeer(PipedPeer):
    """One child. The parent reports its id, and later its exit code. Closing one ends them all."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.reports = Lines()
        self._pid = 0
        self._siblings: Sequence[ForkedPeer] = ()

    def join(self, guard: subprocess.Popen[bytes], family: Sequence["ForkedPeer"]) -> None:
        """Wait until the child has been forked, or the parent has failed."""
        self._guard = guard
        self._siblings = [peer for peer in family if peer is not self]
        self._pid = int(self.reports.next(math.inf) or 0)

    def exit_code(self, timeout: float) -> int | None:
        line = self.reports.next(timeout)
        if line is None:
            return None
        return int(line) if line else self._guard.wait()

    def _processes(self) -> set[int]:
        processes = super()._processes()  # with any orphans, whose side is not known
        for sibling in self._siblings:
            processes -= {sibling._pid, *descendants_of(sibling._pid)}
        return processes

    def close(self) -> None:
        super().close()
        self.reports.close()


def fork_peers(parent: Job, jobs: Sequence[Job]) -> list[ForkedPeer]:
    """Start the parent, and have it fork a child for each job."""
    peers = [ForkedPeer(job) for job in jobs]
    with contextlib.ExitStack() as stack:

        def opened(path: str) -> int:
            if path == STDERR:
                return os.dup(2)
            return os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)

        children = []
        inherited: list[int] = []
        logs = []
        for job, peer in zip(jobs, peers, strict=True):
            outputs = [opened(job.stdout), opened(job.stderr)]
            inherited += [*outputs, *peer.own_ends, peer.reports.writing_end]
            logs += outputs[1:] if job.trim else []
            child = {"python": job.program, "env": dict(job.env), "folder": job.directory}
            pipes = {"pipes": peer.own_ends, "reports": peer.reports.writing_end}
            children.append({**child, **pipes, "outputs": outputs})
        for descriptor in inherited:
            stack.callback(os.close, descriptor)
        # Not among the arguments, where any user could read the variables.
        plan = stack.enter_context(tempfile.TemporaryFile("w+"))
        json.dump(children, plan)
        plan.seek(0)
        parent = replace(parent, argv=[*parent.argv, str(plan.fileno())], trim=False)
        guard = start_guarded(parent, list({*inherited, plan.fileno()} - set(logs)), logs)
    for peer in peers:
        peer.join(guard, peers)
    return peers
