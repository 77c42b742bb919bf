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


def start_guarded(
    job: Job, pipes: Sequence[int] = (), logs: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Start a job under the launcher's guard, which trims the `logs`. The job inherits both."""
    trimmed = " ".join(map(str, [2, *logs] if job.trim else logs))
    with contextlib.ExitStack() as stack:
        streams: dict[str, IO[bytes] | int] = {STDERR: 2}
        for path in {job.stdout, job.stderr} - {STDERR}:
            streams[path] = stack.enter_context(open(path, "w+b"))
        return subprocess.Popen(
            [LAUNCHER, "guard", trimmed, " ".join(map(str, pipes)), job.program, *job.argv[1:]],
            cwd=job.directory or None,
            env=job.env,
            stdin=subprocess.DEVNULL,
            stdout=streams[job.stdout],
            stderr=streams[job.stderr],
            pass_fds=[*pipes, *logs],
            process_group=0,
        )


class Lines:
    """The reading end of a pipe that carries lines."""

    def __init__(self) -> None:
        self._reading_end, self.writing_end = os.pipe()
        self._poller = select.poll()
        self._poller.register(self._reading_end, select.POLLIN)
        self._unread = b""

    def next(self, timeout: float) -> bytes | None:
        """The next line. None if none comes in time, and empty once the pipe is closed."""
        chunks = [self._unread]
        while b"\n" not in chunks[-1]:
            if not self._poller.poll(min(timeout * 1e3, _LONGEST_POLL)):
                return None
            chunks.append(os.read(self._reading_end, _CHUNK))
            if not chunks[-1]:
                return b""
        line, _, self._unread = b"".join(chunks).partition(b"\n")
        return line

    def close(self) -> None:
        """Close the reading end."""
        os.close(self._reading_end)


class PipedPeer:
    """abstat's end of a Peer's two pipes, and of its clock."""

    _guard: subprocess.Popen[bytes]

    def __init__(self, job: Job) -> None:
        self._clock = WorkerClock(job.clock_file) if job.clock_file else None
        requests, self._requests = os.pipe()
        self._replies = Lines()
        self.own_ends = (requests, self._replies.writing_end)  # to close, once the peer has them

    def send(self, line: bytes) -> None:
        unsent = memoryview(line + b"\n")
        if self._clock:
            self._clock.resume()
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(self._requests, unsent) :]

    def receive(self, timeout: float) -> bytes | None:
        return self._replies.next(timeout)

    def pin(self, cpus: Collection[int]) -> None:
        for process in self._processes():
            for thread in threads_of(process):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, cpus)

    def _processes(self) -> set[int]:
        return {self._guard.pid, *descendants_of(self._guard.pid)}

    def close(self) -> None:
        self._guard.terminate()
        self._guard.wait()
        os.close(self._requests)
        self._replies.close()


class NativePeer(PipedPeer):
    """A Peer under a guard of its own."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        with contextlib.ExitStack() as stack:
            for end in self.own_ends:
                stack.callback(os.close, end)
            argv = [*job.argv, *map(str, self.own_ends)]
            self._guard = start_guarded(replace(job, argv=argv), self.own_ends)

    def exit_code(self, timeout: float) -> int | None:
        try:
            return self._guard.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
