"""A child process on two pipes. It and its descendants end when abstat does."""

import contextlib
import os
import select
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import IO

from abstat.machine.own_clock import WorkerClock
from abstat.machine.process_tree import descendants_of, threads_of
from abstat.machine.processes import LAUNCHER, STDERR, Job

_CHUNK = 1 << 16
_LONGEST_POLL = 2**31 - 1


def start_guarded(job: Job, pipes: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Start a job under the launcher's guard, and let it inherit these pipes."""
    with contextlib.ExitStack() as stack:
        streams: dict[str, IO[bytes] | int] = {STDERR: 2}
        for path in {job.stdout, job.stderr} - {STDERR}:
            streams[path] = stack.enter_context(open(path, "w+b"))
        return subprocess.Popen(
            [LAUNCHER, "guard", str(int(job.trim)), job.program, *job.argv[1:]],
            cwd=job.directory or None,
            env=job.env,
            stdin=subprocess.DEVNULL,
            stdout=streams[job.stdout],
            stderr=streams[job.stderr],
            pass_fds=pipes,
            process_group=0,
        )


class NativePeer:
    """A Peer under the launcher's guard."""

    def __init__(self, job: Job) -> None:
        self._clock = WorkerClock(job.clock_file) if job.clock_file else None
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        with open(requests, "rb"), open(replies, "wb"):  # closes the peer's ends here
            argv = [*job.argv, str(requests), str(replies)]
            self._process = start_guarded(replace(job, argv=argv), (requests, replies))
        self._poller = select.poll()
        self._poller.register(self._replies, select.POLLIN)
        self._unread = b""

    def send(self, line: bytes) -> None:
        unsent = memoryview(line + b"\n")
        if self._clock:
            self._clock.resume()
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(self._requests, unsent) :]

    def receive(self, timeout: float) -> bytes | None:
        chunks = [self._unread]
        while b"\n" not in chunks[-1]:
            if not self._poller.poll(min(timeout * 1e3, _LONGEST_POLL)):
                return None
            chunks.append(os.read(self._replies, _CHUNK))
            if not chunks[-1]:
                return b""
        line, _, self._unread = b"".join(chunks).partition(b"\n")
        return line

    def exit_code(self, timeout: float) -> int | None:
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return None

    def pin(self, cpus: Collection[int]) -> None:
        for process in (self._process.pid, *descendants_of(self._process.pid)):
            for thread in threads_of(process):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, cpus)

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        os.close(self._requests)
        os.close(self._replies)
