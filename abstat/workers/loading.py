"""From abstat's `load` request to a kernel: a statement, a Python function or a C function."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import time
import types

from .entered import EnteredRow
from .kernel import FirstCall, Kernel, Statement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Message


def load_kernel(request: Message) -> Kernel:
    """Import what the request names, and run its --init."""
    if request["kind"] == "c":
        return _CFunction(request["source"], request["function"])
    scope: dict[str, Any] = {}
    if request["kind"] == "statement":
        exec(request["init"], scope)
        for name in request["imports"]:
            if name not in scope:
                scope[name] = __import__(name)
        return Statement(request["source"], request["init_each"], scope)
    if request["kind"] == "file":
        module = _import_file(request["source"])
    else:
        module = importlib.import_module(request["source"])
    scope.update(vars(module))
    for name in ("args", "kwargs"):  # only the init code may give the arguments
        scope.pop(name, None)
    exec(request["init"], scope)
    function: Any = module
    for attribute in request["function"].split("."):
        function = getattr(function, attribute)
    return Statement.calling(function, request["init_each"], scope)


def _import_file(path: str) -> types.ModuleType:
    folder, name = os.path.split(os.path.splitext(path)[0])
    sys.path.insert(0, folder)
    # A file inside a package is imported as part of it, for its relative imports.
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    sys.path.insert(0, folder)
    module = types.ModuleType(name)
    module.__file__ = path
    module.__package__ = name.rpartition(".")[0]
    sys.modules.setdefault(name, module)
    importlib.machinery.SourceFileLoader(name, path).exec_module(module)
    return module


class _CFunction(Kernel):
    """A function in a shared library. It is loaded only by abstat's own interpreter."""

    def __init__(self, library: str, function: str) -> None:
        from ._cloop import Loop

        super().__init__()
        self._loop = Loop(os.fsencode(library), function.encode())
        self._empty = Loop()

    def call_first(self, *, is_trial: bool, keeps_value: bool, learnt: Message) -> FirstCall:
        start = time.perf_counter()
        value = self._loop.once()
        seconds = time.perf_counter() - start
        entered = EnteredRow(
            lambda calls: (self._loop(calls), None), lambda calls: (self._empty(calls), None)
        )
        return FirstCall(entered, seconds, value)
