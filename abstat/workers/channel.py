"""The pipes to abstat, which carry one JSON object to a line."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

_CHUNK = 1 << 16


class Channel:
    """A worker's end of its two pipes."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = requests
        self._replies = replies
        self._unread = b""

    def send(self, reply: Message) -> None:
        """Write one reply."""
        unsent = f"{json.dumps(reply, default=str)}\n".encode()
        while unsent:
            unsent = unsent[os.write(self._replies, unsent) :]

    def receive(self) -> Message:
        """Wait for the next request. If abstat has gone, the worker ends."""
        chunks = [self._unread]
        while b"\n" not in chunks[-1]:
            chunks.append(os.read(self._requests, _CHUNK))
            if not chunks[-1]:
                os._exit(0)
        line, _, self._unread = b"".join(chunks).partition(b"\n")
        request: Message = json.loads(line)
        os.sched_yield()  # lets abstat, on the same core, go to sleep before the clock starts
        return request
