"""The Python worker's entry point, for kernels in Python and C, and for suites."""

from __future__ import annotations

import os
import sys

from . import ROOT_PACKAGE, collector, traced
from .channel import Channel

_PROTOCOL = 1
_ROOT_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_FRAMES_SHOWN = 3
_LARGE_FRAME = 1 << 16  # words; CPython gives it a block of twice that, and the rest stays free


def main() -> None:
    """Serve abstat until it says stop. The last two arguments are the pipes' numbers."""
    channel = Channel(int(sys.argv[-2]), int(sys.argv[-1]))
    sys.argv = ["kernel"]
    abilities = ["value", "cold", "allocation", "profile"]
    channel.send({"protocol": _PROTOCOL, "pid": os.getpid(), "abilities": abilities})
    _make_room_for_frames()
    try:
        _serve(channel)
    except Exception as error:
        sys.exit(_described(error))
    channel.send({})
    os._exit(0)


def _make_room_for_frames() -> None:
    """Give `_serve` a frame so large that all the calls below it fit in the same block.

    CPython keeps frames in blocks of 16 kB, and maps and unmaps one for each call that crosses an
    edge. A benchmark that happens to lie on one can be four times slower.
    """
    if sys.version_info >= (3, 11):  # noqa: UP036 (workers run on older ones too)
        _serve.__code__ = _serve.__code__.replace(co_stacksize=_LARGE_FRAME)


def _serve(channel: Channel) -> None:
    load = channel.receive()
    traced.begin(None)
    if load["kind"] == "suite":
        module = f"{ROOT_PACKAGE}.tools.{load['tool']}.worker"
        __import__(module)  # importing importlib would slow the start
        sys.modules[module].serve(channel, load["source"], load["folder"])
    else:
        from .loading import load_kernel

        sys.path.insert(0, os.getcwd())
        kernel = load_kernel(load)
        request = load
        traced.begin("")
        while request["request"] != "stop":
            if request["request"] == "enter" and load["kind"] != "c":
                collector.draw_phase("")
            channel.send(kernel.answer(request))
            request = channel.receive()
        traced.end()


def _described(error: Exception) -> str:
    """The error, after the last few places in the user's own files that led to it."""
    import traceback

    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        is_ours = frame.filename.startswith(_ROOT_FOLDER)
        if not is_ours and not frame.filename.startswith("<"):
            lines.append(f"{frame.filename}, line {frame.lineno}, in {frame.name}\n")
    return "".join([*lines[-_FRAMES_SHOWN:], *traceback.format_exception_only(type(error), error)])
