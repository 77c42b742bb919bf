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

    Loop = Callable[..., "tuple[float, float | None]"]
    """Makes a number of calls. Returns their wall time, and CPU time if it is not all the loop's.

    One in Python also takes `_clock`, which it calls just before and after what is timed.
    """
    Facts = dict[str, float]

_CLOCK_SKEW = 20e-6  # the thread's and the process's CPU clocks are not read at one instant

_TOP_LEVEL_AWAIT = 0x2000 if sys.version_info >= (3, 8) else 0
_IS_COROUTINE = 0x80
_LONGEST_REQUEST = 4096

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


def sibling(name: str) -> types.ModuleType:
    from importlib.machinery import SourceFileLoader

    module = types.ModuleType(name)
    path = os.path.join(os.path.dirname(__file__), f"{name}.py")
    SourceFileLoader(name, path).exec_module(module)
    return module


def _is_lazy(value: object) -> bool:
    is_file = hasattr(value, "readable")
    return hasattr(type(value), "__next__") and hasattr(value, "__iter__") and not is_file


def plain_loop(statement: str, scope: dict[str, Any], fresh: str = "") -> Loop:
    loop: Loop = _compile_loop(statement, fresh, scope)
    return loop


def empty_loop(fresh: bool) -> Loop:
    return plain_loop("_kernel()", {"_kernel": lambda: None}, "pass" if fresh else "")


def _compiled(statement: str) -> Any:
    try:
        return compile(statement, "<kernel>", "eval", _TOP_LEVEL_AWAIT)
    except SyntaxError:
        return compile(statement, "<kernel>", "exec", _TOP_LEVEL_AWAIT)


def python_kernel(
    statement: str, fresh: str, scope: dict[str, Any], manner: str, empty: Loop
) -> Kernel:
    """A statement, after its first execution.

    A value that is a coroutine or an iterator is run to its end. The `manner` of a variant's
    first worker is "trial", or "keep" if its value is wanted; of later ones it is "endless" if
    the trial found that.
    """
    exec(fresh, scope)
    code = _compiled(statement)
    trial = sibling("first_call") if manner in ("trial", "keep") else None
    before = trial.fingerprints(_names(code), scope) if trial and not fresh else {}
    facts: Facts = {}
    start = time.perf_counter()
    value = eval(code, scope)
    if isinstance(value, (types.CoroutineType, types.AsyncGeneratorType)):
        if not code.co_flags & _IS_COROUTINE:
            is_stream = isinstance(value, types.AsyncGeneratorType)
            form = "async for _ in ({}\n): pass" if is_stream else "await ({}\n)"
            statement = form.format(statement)
        return _async_kernel(statement, fresh, scope, value, empty)
    if _is_lazy(value) and manner != "endless":
        kept = None
        if manner == "keep":
            value, kept = itertools.tee(value)
        if trial and not trial.ends(value):
            facts["endless"] = 1
        else:
            import collections

            scope["_drain"] = collections.deque(maxlen=0).extend
            scope["_drain"](value)
            statement, value = f"_drain(({statement}\n))", kept and list(kept)
    facts["first"] = time.perf_counter() - start
    if trial and before:
        after = trial.fingerprints(_names(code), scope)
        facts.update((f"changed:{name}", 1) for name in before if after.get(name) != before[name])
    kernel = Kernel(plain_loop(statement, scope, fresh), empty, facts)
    if manner == "keep":
        kernel.value = sibling("inspection").frozen(value)
    return kernel


def _async_kernel(
    statement: str, fresh: str, scope: dict[str, Any], first: Any, empty: Loop
) -> Kernel:
    import asyncio
    import weakref

    events = asyncio.new_event_loop()

    def run(coroutine: Any) -> Any:
        # A notebook's own loop is running on this thread, and waits for us.
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return events.run_until_complete(coroutine)
        finally:
            asyncio._set_running_loop(outer)

    async def finish() -> Any:
        if isinstance(first, types.CoroutineType):
            return await first
        return [item async for item in first]

    start = time.perf_counter()
    value = run(finish())
    facts = {"first": time.perf_counter() - start}
    loop = _compile_loop(statement, fresh, scope, "async def")
    weakref.finalize(loop, events.close)
    kernel = Kernel(lambda calls, **clock: run(loop(calls, **clock)), empty, facts)
    kernel.value = sibling("inspection").frozen(value)
    return kernel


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


class Kernel:
    """What is loaded, and its answers to abstat's requests."""

    def __init__(self, loop: Loop, empty: Loop, first_call: Facts) -> None:
        self.loop, self.first_call = loop, first_call
        self.value: object = None  # of the first call, where it is wanted
        self.module: str | None = None  # its own, whose name differs between variants
        self._loops, self.timer = {"kernel": loop, "empty": empty}, Timer()
        self._inspector: Any = None

    def answer(self, verb: str, argument: str) -> Facts:
        if verb in self._loops:
            return self.timer.time(self._loops[verb], int(argument))
        self._inspector = self._inspector or sibling("inspection").Inspector(self)
        facts: Facts = getattr(self._inspector, verb)(argument)
        return facts


class Channel:
    """The pipes to abstat."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests, self._replies = requests, replies

    def reply(self, facts: Facts) -> None:
        text = " ".join(f"{name}={float(value)!r}" for name, value in facts.items())
        os.write(self._replies, (text or "done=1").encode())

    def request(self) -> tuple[str, str]:
        verb, _, argument = os.fsdecode(os.read(self._requests, _LONGEST_REQUEST)).partition(" ")
        os.sched_yield()  # lets abstat, on the same core, go to sleep before the clock starts
        return verb or "leave", argument

    def serve(self, kernel: Kernel) -> None:
        self.reply(kernel.first_call)
        verb, argument = self.request()
        while verb != "leave":
            self.reply(kernel.answer(verb, argument))
            verb, argument = self.request()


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


def _load_c(extension: str, library: str, function: str) -> Kernel:
    import importlib.machinery

    loader = importlib.machinery.ExtensionFileLoader("_cloop", extension)
    module = loader.create_module(
        importlib.machinery.ModuleSpec("_cloop", loader, origin=extension)
    )
    loader.exec_module(module)
    kernel, empty = module.Loop(os.fsencode(library), function.encode()), module.Loop()
    start = time.perf_counter()
    value = kernel.once()
    first = {"first": time.perf_counter() - start}
    loaded = Kernel(lambda calls: (kernel(calls), None), lambda calls: (empty(calls), None), first)
    loaded.value = {"text": repr(value)}
    return loaded


def load_callable(function: Any, fresh: str, scope: dict[str, Any], manner: str) -> Kernel:
    exec(fresh, scope)
    arguments = [stars + name for name, stars in (("args", "*"), ("kwargs", "**")) if name in scope]
    scope["_kernel"] = function
    statement = f"_kernel({', '.join(arguments)})"
    kernel = python_kernel(statement, fresh, scope, manner, empty_loop(bool(fresh)))
    kernel.module = getattr(function, "__module__", None)
    return kernel


def _load(kind: str, source: str, name: str, init: str, fresh: str, manner: str) -> Kernel:
    if kind == "c":
        return _load_c(init, source, name)
    scope: dict[str, Any] = {}
    if kind == "statement":
        exec(init, scope)
        for missing in set(name.split()) - set(scope):
            scope[missing] = __import__(missing)
        return python_kernel(source, fresh, scope, manner, plain_loop("pass", {}, fresh and "pass"))
    if kind == "file":
        module = _import_file(source)
    else:
        __import__(source)
        module = sys.modules[source]
    scope.update(item for item in vars(module).items() if item[0] not in ("args", "kwargs"))
    exec(init, scope)
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part)
    return load_callable(function, fresh, scope, manner)


def main() -> None:
    arguments, channel = sys.argv[1:-2], Channel(int(sys.argv[-2]), int(sys.argv[-1]))
    sys.argv = ["kernel"]
    if arguments[0] in ("pytest", "asv"):
        sibling(f"{arguments[0]}_host").main(channel, *arguments[1:])
    else:
        sys.path.insert(0, os.getcwd())
        channel.serve(_load(*arguments))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        for frame in [f for f in frames if f.filename != __file__ and f.filename[0] != "<"][-3:]:
            sys.stderr.write(f"{frame.filename}, line {frame.lineno}, in {frame.name}\n")
        sys.exit("".join(traceback.format_exception_only(type(error), error)))
