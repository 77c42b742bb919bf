"""The pipes to abstat, which carry one JSON object to a line."""

from __future__ import annotations

import os
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

_CHUNK = 1 << 16

# Importing json doubles the time that a worker takes to start. Its C core alone costs nothing.
try:
    import _json
except ImportError:  # PyPy
    from json import dumps as _encode
    from json import loads as _decode
else:
    _settings: Any = types.SimpleNamespace(
        strict=True,
        object_hook=None,
        object_pairs_hook=None,
        parse_float=float,
        parse_int=int,
        parse_constant=float,
    )
    _scan = _json.make_scanner(_settings)
    _chunks = _json.make_encoder(
        None, str, _json.encode_basestring_ascii, None, ":", ",", False, False, True
    )

    def _encode(message: Message) -> str:  # type: ignore[misc]
        return "".join(_chunks(message, 0))

    def _decode(line: str) -> Any:  # type: ignore[misc]
        return _scan(line, 0)[0]


class Channel:
    """A worker's end of its two pipes."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = requests
        self._replies = replies
        self._unread = b""

    def send(self, reply: Message) -> None:
        """Write one reply."""
        unsent = f"{_encode(reply)}\n".encode()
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
        request: Message = _decode(line.decode())
        os.sched_yield()  # lets abstat, on the same core, go to sleep before the clock starts
        return request
