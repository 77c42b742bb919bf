"""Times one kernel, in a process of its own or in the caller's.

It runs under any Python from 3.7, with no abstat installed. It imports little,
because a run starts it many times, and the kernel's imports should be the kernel's own.
"""

from __future__ import annotations

import itertools
import os
import resource
import sys
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Loop = Callable[[int], "tuple[float, float | None]"]
    """Makes this many calls. Returns their wall time, and CPU time if it is not all the loop's."""
    Facts = dict[str, float]

_CLOCK_SKEW = 20e-6  # the thread's and the process's CPU clocks are not read at one instant

_PLAIN = """
{define} _loop(_calls, {names}):
    _start = _clock()
    for _ in _repeat(None, _calls):
        {body}
    return _clock() - _start, None
"""
_FRESH = """
{define} _loop(_calls, {names}):
    _wall = _cpu = 0.0
    for _ in _repeat(None, _calls):
        {fresh}
        _cpu_start = _cpu_clock()
        _start = _clock()
        {body}
        _wall += _clock() - _start
        _cpu += _cpu_clock() - _cpu_start
    return _wall, _cpu
"""


def _indented(source: str) -> str:
    return source.replace("\n", "\n        ")


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(item) for item in code.co_consts if isinstance(item, types.CodeType))
    return set(code.co_names).union(*inner)


def _compile_loop(body: str, fresh: str, scope: dict[str, Any], define: str = "def") -> Any:
    scope.update(_clock=time.perf_counter, _cpu_clock=time.process_time, _repeat=itertools.repeat)
    template = _FRESH if fresh else _PLAIN
    parts = {"define": define, "body": _indented(body), "fresh": _indented(fresh)}
    code = compile(template.format(names="", **parts), "<kernel>", "exec")
    function = next(item for item in code.co_consts if isinstance(item, types.CodeType))
    # What --init defined becomes local, as in timeit: quick to read, and free to rebind.
    used = _names(function) | set(function.co_varnames) | set(function.co_cellvars)
    names = ", ".join(f"{name}={name}" for name in sorted(used & set(scope)) if name != "_calls")
    exec(compile(template.format(names=names, **parts), "<kernel>", "exec"), scope)
    return scope.pop("_loop")


def _sibling(name: str) -> types.ModuleType:
    from importlib.machinery import SourceFileLoader

    module = types.ModuleType(name)
    path = os.path.join(os.path.dirname(__file__), f"{name}.py")
    SourceFileLoader(name, path).exec_module(module)
    return module


def _is_lazy(value: object) -> bool:
    is_file = hasattr(value, "readable")
    return hasattr(type(value), "__next__") and hasattr(value, "__iter__") and not is_file


def python_loop(
    statement: str, fresh: str, scope: dict[str, Any], manner: str = "usual"
) -> tuple[Loop, Facts]:
    """The loop for a statement, and what its first execution showed.

    A value that is a coroutine or an iterator is run to its end. The `manner` of a variant's
    first worker is "trial", and of later ones "endless" if the trial found that.
    """
    exec(fresh, scope)
    try:
        code = compile(statement, "<kernel>", "eval")
    except SyntaxError:
        code = compile(statement, "<kernel>", "exec")
    trial = _sibling("first_call") if manner == "trial" else None
    before = trial.fingerprints(_names(code), scope) if trial and not fresh else {}
    facts: Facts = {}
    start = time.perf_counter()
    value = eval(code, scope)
    if isinstance(value, (types.CoroutineType, types.AsyncGeneratorType)):
        return _async_loop(statement, fresh, scope, value)
    if _is_lazy(value) and manner != "endless":
        if trial and not trial.ends(value):
            facts["endless"] = 1
        else:
            import collections

            scope["_drain"] = collections.deque(maxlen=0).extend
            scope["_drain"](value)
            statement = f"_drain(({statement}\n))"
    facts["first"] = time.perf_counter() - start
    if trial and before:
        after = trial.fingerprints(_names(code), scope)
        facts.update((f"changed:{name}", 1) for name in before if after.get(name) != before[name])
    return _compile_loop(statement, fresh, scope), facts


def _async_loop(
    statement: str, fresh: str, scope: dict[str, Any], value: Any
) -> tuple[Loop, Facts]:
    import asyncio
    import weakref

    form = (
        "await ({}\n)" if isinstance(value, types.CoroutineType) else "async for _ in ({}\n): pass"
    )
    events = asyncio.new_event_loop()
    once = _compile_loop(form.format("_first"), "", {"_first": value}, "async def")
    first, _ = events.run_until_complete(once(1))
    loop = _compile_loop(form.format(statement), fresh, scope, "async def")
    weakref.finalize(loop, events.close)
    return lambda calls: events.run_until_complete(loop(calls)), {"first": first}


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _delay() -> float:
    """Seconds for which this thread has been ready and had no core; 0 if that is unknown."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as account:
            return int(account.read(96).split()[1]) / 1e9
    except OSError:
        return 0.0


class Timer:
    """Times blocks of calls, and accounts for the time in which they did not have the core."""

    def __init__(self) -> None:
        self._in_threads: float | None = None  # CPU time of other threads, after the last block

    def time(self, loop: Loop, calls: int) -> Facts:
        """Seconds, by the names of Timing in workers.py."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        delay, before = _delay(), resource.getrusage(resource.RUSAGE_THREAD)
        own_start, cpu_start = time.thread_time(), time.process_time()
        wall, cpu = loop(calls)
        all_cpu, own = time.process_time() - cpu_start, time.thread_time() - own_start
        after, delay = resource.getrusage(resource.RUSAGE_THREAD), _delay() - delay
        children = _has_children() or resource.getrusage(resource.RUSAGE_CHILDREN) != reaped
        helpers = all_cpu - own if all_cpu > 1.2 * own else 0.0
        cpu = all_cpu if cpu is None else cpu
        # The CPU clock is read outside the wall clock, so it also holds the cost of reading them.
        cpu = cpu if helpers else min(cpu, wall)
        # A kernel that counts nothing, as gVisor's, cannot show that there was no sleep.
        awake = after.ru_nvcsw == before.ru_nvcsw and after.ru_nvcsw + after.ru_nivcsw > 0
        lost = max(0.0, wall - cpu if awake else min(wall - cpu, delay - helpers))
        in_threads, earlier = cpu_start - own_start, self._in_threads
        self._in_threads = in_threads + all_cpu - own
        background = 0.0 if earlier is None else in_threads - earlier
        return {
            "wall": wall,
            "cpu": cpu,
            "lost": 0.0 if children else lost,
            "helpers": helpers,
            "children": children,
            "background": background if background > _CLOCK_SKEW else 0.0,
        }


def _import_file(path: str) -> types.ModuleType:
    import importlib.machinery

    folder, name = os.path.split(os.path.splitext(os.path.abspath(path))[0])
    sys.path.insert(0, folder)
    # A file inside a package is imported as part of it, for its relative imports.
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    sys.path.insert(0, folder)
    module = types.ModuleType(name)
    module.__file__, module.__package__ = os.path.abspath(path), name.rpartition(".")[0]
    sys.modules.setdefault(name, module)
    importlib.machinery.SourceFileLoader(name, module.__file__).exec_module(module)
    return module


def _load_c(extension: str, library: str, function: str) -> tuple[Loop, Facts, Loop]:
    import importlib.machinery

    loader = importlib.machinery.ExtensionFileLoader("_cloop", extension)
    module = loader.create_module(
        importlib.machinery.ModuleSpec("_cloop", loader, origin=extension)
    )
    loader.exec_module(module)
    kernel, empty = module.Loop(os.fsencode(library), function.encode()), module.Loop()
    first = {"first": kernel(1)}
    return lambda calls: (kernel(calls), None), first, lambda calls: (empty(calls), None)


def load_callable(
    function: Any, fresh: str, scope: dict[str, Any], manner: str
) -> tuple[Loop, Facts, Loop]:
    """The loop for a function, what its first call showed, and a loop around an empty one."""
    exec(fresh, scope)
    statement = "_kernel(*args)" if "args" in scope else "_kernel()"
    scope["_kernel"] = function
    empty, _ = python_loop("_kernel()", fresh and "pass", {"_kernel": lambda: None})
    return (*python_loop(statement, fresh, scope, manner), empty)


def _load(
    kind: str, source: str, name: str, init: str, fresh: str, manner: str
) -> tuple[Loop, Facts, Loop]:
    if kind == "c":
        return _load_c(init, source, name)
    scope: dict[str, Any] = {}
    if kind == "statement":
        exec(init, scope)
        for missing in set(name.split()) - set(scope):
            scope[missing] = __import__(missing)
        empty, _ = python_loop("pass", fresh and "pass", {})
        return (*python_loop(source, fresh, scope, manner), empty)
    if kind == "file":
        module = _import_file(source)
    else:
        __import__(source)
        module = sys.modules[source]
    scope.update(item for item in vars(module).items() if item[0] != "args")
    exec(init, scope)
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part)
    return load_callable(function, fresh, scope, manner)


def _reply(pipe: int, fields: dict[str, float]) -> None:
    os.write(pipe, " ".join(f"{name}={float(value)!r}" for name, value in fields.items()).encode())


def main() -> None:
    sys.path.insert(0, os.getcwd())
    arguments, requests, replies = sys.argv[1:-2], int(sys.argv[-2]), int(sys.argv[-1])
    sys.argv = ["kernel"]
    loop, first, empty = _load(*arguments)
    loops = {b"kernel": loop, b"empty": empty}
    timer = Timer()
    _reply(replies, first)
    for request in iter(lambda: os.read(requests, 64), b""):
        which, calls = request.split()
        os.sched_yield()  # lets abstat, on the same core, go to sleep before the clock starts
        _reply(replies, timer.time(loops[which], int(calls)))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        for frame in [f for f in frames if f.filename != __file__ and f.filename[0] != "<"][-3:]:
            sys.stderr.write(f"{frame.filename}, line {frame.lineno}, in {frame.name}\n")
        sys.exit("".join(traceback.format_exception_only(type(error), error)))
