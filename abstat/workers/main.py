"""The Python worker's entry point, for kernels in Python and C, and for suites."""

from __future__ import annotations

import os
import sys

from .channel import Channel

_PROTOCOL = 1
_FRAMES_SHOWN = 3


def main() -> None:
    """Serve abstat until it says stop. The last two arguments are the pipes' numbers."""
    channel = Channel(int(sys.argv[-2]), int(sys.argv[-1]))
    sys.argv = ["kernel"]
    abilities = ["compare", "allocation", "profile"]
    channel.send({"protocol": _PROTOCOL, "pid": os.getpid(), "abilities": abilities})
    try:
        _serve(channel)
    except Exception as error:
        sys.exit(_described(error))
    channel.send({})
    os._exit(0)


def _serve(channel: Channel) -> None:
    load = channel.receive()
    if load["kind"] == "pytest":
        from . import pytest_suite

        pytest_suite.serve(channel, load["source"], load["folder"])
    elif load["kind"] == "asv":
        from . import asv_suite

        asv_suite.serve(channel, load["source"], load["folder"])
    else:
        from .loading import load_kernel

        sys.path.insert(0, os.getcwd())
        kernel = load_kernel(load)
        request = load
        while request["request"] != "stop":
            channel.send(kernel.answer(request))
            request = channel.receive()


def _described(error: Exception) -> str:
    """The error, after the last few places in the user's own files that led to it."""
    import traceback

    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        is_ours = os.path.dirname(frame.filename) == os.path.dirname(__file__)
        if not is_ours and not frame.filename.startswith("<"):
            lines.append(f"{frame.filename}, line {frame.lineno}, in {frame.name}\n")
    return "".join([*lines[-_FRAMES_SHOWN:], *traceback.format_exception_only(type(error), error)])
