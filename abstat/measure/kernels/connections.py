"""Getting requests to a worker and replies back: over pipes, or within this process."""

import json
import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

from abstat.errors import AbstatError
from abstat.machine.processes import Peer
from abstat.measure.context import RunContext
from abstat.measure.failures import describe_exit, tail, too_slow
from abstat.model.callers import advise
from abstat.model.specs import Call
from abstat.units import printable, quantity
from abstat.workers.kernel import Statement


class Connection(ABC):
    """The way to one worker. The defaults are for a worker with no process of its own."""

    thread: int | None = None  # that makes the calls, if it is one of abstat's own

    @abstractmethod
    def send(self, request: Mapping[str, Any]) -> None:
        """Send a request, without waiting for its reply."""

    @abstractmethod
    def receive(self, patience: float | None = None) -> object:
        """Wait for the next reply. A row that outlasts its `patience` is too slow."""

    def wait_for_end(self) -> None:  # noqa: B027
        """Wait until a worker that has stopped is gone."""

    def pin(self, cpus: Collection[int]) -> None:  # noqa: B027
        """Move all the worker's threads."""

    def close(self) -> None:  # noqa: B027
        """End the worker."""


class ProcessConnection(Connection):
    """A worker in a process of its own. `hint` is added to the message if it dies."""

    def __init__(
        self, name: str, peer: Peer, log: str, context: RunContext, timeout: float, hint: str
    ) -> None:
        self._name = printable(name)
        self._log = log
        self._timeout = timeout
        self._hint = hint
        self._caller = context.settings.caller
        self._peer = peer

    def send(self, request: Mapping[str, Any]) -> None:
        self._peer.send(json.dumps(request).encode())

    def receive(self, patience: float | None = None) -> object:
        line = self._peer.receive(patience or self._timeout)
        if line is None and patience:
            raise too_slow(self._name, patience)
        if line is None:
            waited = quantity(self._timeout, "s")
            advice = advise("[--timeout]", self._caller)
            raise AbstatError(f"{self._name} hung: no answer in {waited} (see {advice})")
        if not line:
            code = self._peer.exit_code(self._timeout)
            ending = "closed its pipe to abstat" if code is None else describe_exit(code)
            raise AbstatError(f"the worker for {self._name} {ending}{tail(self._log)}{self._hint}")
        try:
            return json.loads(line)
        except ValueError:
            raise AbstatError(f"the worker for {self._name} sent {line!r:.60}, not JSON") from None

    def wait_for_end(self) -> None:
        self._peer.exit_code(self._timeout)

    def pin(self, cpus: Collection[int]) -> None:
        self._peer.pin(cpus)

    def close(self) -> None:
        self._peer.close()


def local_kernel(call: Call) -> Statement:
    """A function that `abstat.compare` was given, as a worker's kernel."""
    scope: dict[str, object] = {}
    if call.args:
        scope["args"] = call.args
    if call.kwargs:
        scope["kwargs"] = call.kwargs
    if call.init_each is None:
        return Statement.calling(call.function, "", scope)
    scope["_fresh"] = call.fresh_arguments
    return Statement.calling(call.function, "args = _fresh()", scope)


class LocalConnection(Connection):
    """A kernel in this process. It stays loaded from one life to the next."""

    def __init__(self, kernel: Statement) -> None:
        self.thread = threading.get_native_id()
        self._kernel = kernel
        abilities = ["value", "allocation"]
        self._replies: deque[object] = deque()
        self._replies.append({"protocol": 1, "pid": os.getpid(), "abilities": abilities})

    def send(self, request: Mapping[str, Any]) -> None:
        is_stop = request["request"] == "stop"
        self._replies.append({} if is_stop else self._kernel.answer(dict(request)))

    def receive(self, patience: float | None = None) -> object:
        return self._replies.popleft()
