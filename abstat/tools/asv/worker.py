"""A worker for a folder of asv's benchmarks."""

from __future__ import annotations

import collections
import copy
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import os
import pathlib
import pickle
import pkgutil
import re
import subprocess
import sys
import textwrap
from typing import TYPE_CHECKING, Any, Iterator  # noqa: UP035

from ...workers.first_call import fingerprint
from ...workers.loops import StagedLoop, clocks
from ...workers.suite import Execution, Unmeasurable, WorkerRow, WorkerSuite, fail, portable

if TYPE_CHECKING:
    from ...workers.channel import Channel

_KINDS = {
    "time": r"time_.|Time[A-Z_].",
    "peakmem": r"peakmem_.|PeakMem[A-Z_].",
    "track": r"track_.|Track[A-Z_].",
    "mem": r"mem_.|Mem[A-Z_].",
    "timeraw": r"timeraw_.|Timeraw[A-Z_].",
}
_LONGEST_PARAMETERS = 200  # characters of a row's name
_LARGEST_FIGURE = 1e100
# Its arguments are the statement, its set-up and the project's folder. It imports what asv's does.
_TIME_RAW = """
import sys, time, timeit
statement, setup, sys.path[0] = sys.argv[1:]
readings = []
def timer(wall=time.perf_counter, cpu=time.process_time):
    readings.append((wall(), cpu()))
    return 0.0
timeit.timeit(statement, setup, timer, 1)
print("\\n", *(end - start for start, end in zip(*readings)), file=sys.__stdout__)
"""


class _Skipped(Exception):
    """The project skips a benchmark. The message says why."""


def serve(channel: Channel, benchmarks: str, scratch: str) -> None:
    """List the benchmarks in a folder, and run them as abstat asks."""
    sys.path[0] = os.getcwd()
    suite = WorkerSuite(channel, forks=True)  # as asv does
    if not os.path.isdir(benchmarks):
        fail(f"{benchmarks} is not a folder")
    _set_variables(pathlib.Path(benchmarks).resolve())
    rows: list[WorkerRow] = []
    for module in _modules(_import_folder(os.path.abspath(benchmarks))):
        rows += _rows(suite, module, scratch)
    suite.serve(rows, {})


def _set_variables(folder: pathlib.Path) -> None:
    """Set those that asv gives its benchmarks."""
    with_settings = [each for each in (folder, *folder.parents) if any(each.glob("asv.conf.json*"))]
    os.environ.update(
        ASV="true",
        ASV_CONF_DIR=str(with_settings[0] if with_settings else folder.parent),
        ASV_BUILD_DIR=os.getcwd(),
        ASV_ENV_DIR=sys.prefix,
        ASV_ENV_NAME="abstat",
        ASV_ENV_TYPE="existing",
    )


# Finding the benchmarks.


def _import_folder(folder: str) -> Any:
    name = os.path.basename(folder)
    init_file = os.path.join(folder, "__init__.py")
    spec = None
    if os.path.exists(init_file):
        spec = importlib.util.spec_from_file_location(name, init_file)
    spec = spec or importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [folder]
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    if os.path.exists(init_file) and spec.loader:
        spec.loader.exec_module(module)
    return module


def _modules(module: Any) -> Iterator[Any]:
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", []), f"{module.__name__}."):
        yield from _modules(importlib.import_module(found.name))


def _functions(module: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each public function and method, with its class if it has one, and its name."""
    for name, item in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isclass(item) and not inspect.isabstract(item):
            for method, function in inspect.getmembers(item, inspect.isroutine):
                yield item, method, function
        elif inspect.isfunction(item):
            yield None, name, item


def _combinations(params: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each combination of parameters, after what it adds to the row's name."""
    params = list(params)
    if not params:
        yield "", ()
        return
    if not isinstance(params[0], (list, tuple)):
        params = [params]
    seen: collections.Counter[str] = collections.Counter()
    for values in itertools.product(*params):
        text = re.sub(r" at 0x[0-9a-f]+", "", ", ".join(map(repr, values)))
        text = portable(text)[:_LONGEST_PARAMETERS]
        seen[text] += 1
        repeat = f" ({seen[text]})" if seen[text] > 1 else ""
        yield f"({text}){repeat}", values


def _kind_of(name: str) -> str | None:
    for kind, pattern in _KINDS.items():
        if re.match(pattern, name.split(".")[-1]):
            return kind
    return None


def _rows(suite: WorkerSuite, module: Any, scratch: str) -> Iterator[WorkerRow]:
    for owner, attribute, function in _functions(module):
        path = module.__name__.split(".")[1:]
        if owner:
            path.append(owner.__name__)
        name = getattr(function, "benchmark_name", ".".join([*path, attribute]))
        kind = _kind_of(name)
        if kind is None:
            continue
        case = Case(module, owner, attribute, ())
        about = {}
        if kind == "peakmem":
            about = {"figure": "rss", "unit": "B"}
        elif kind == "mem":
            about = {"figure": "size", "unit": "B"}
        elif kind == "track":
            about = {"figure": "value", "unit": str(case.setting("unit", ""))}
        for suffix, values in _combinations(case.setting("params", [])):
            make_case = functools.partial(Case, module, owner, attribute, values)
            run = functools.partial(_run, suite, kind, make_case, scratch)
            yield WorkerRow(name + suffix, name + suffix, module.__file__, run, **about)


# Running one.


def _unless_skipped(set_up: Any, *arguments: Any) -> Any:
    """Run a set-up, which may skip its benchmark."""
    try:
        return set_up(*arguments)
    except NotImplementedError as error:
        raise _Skipped(str(error) or "NotImplementedError") from None


class Case:
    """A benchmark with one combination of its parameters."""

    def __init__(self, module: Any, owner: Any, attribute: str, values: tuple[Any, ...]) -> None:
        self.arguments = values
        if owner is None:
            self.instance = None
            self.function = getattr(module, attribute)
            self._levels = [self.function, module]
        else:
            self.instance = owner()
            self.function = getattr(self.instance, attribute)
            self._levels = [self.function, self.instance, module]
        self.setups = self._hooks("setup")[::-1]
        self._teardowns = self._hooks("teardown")

    def setting(self, name: str, default: Any = None) -> Any:
        """An attribute such as `params`, from the function, else its class, else its module."""
        for level in self._levels:
            value = getattr(level, name, None)
            if value is not None:
                return value
        return default

    def _hooks(self, name: str) -> list[Any]:
        """Those of this name in any case, from the function's own to the module's."""
        hooks = []
        for level in self._levels:
            hooks += [getattr(level, key) for key in dir(level) if key.lower() == name]
        return list(filter(callable, hooks))

    def use_cache(self, scratch: str) -> None:
        """Run setup_cache once for a revision, in a folder that its benchmarks then run in."""
        make = self.setting("setup_cache")
        place = f"{make.__module__}.{make.__qualname__}" if make else ""
        folder = os.path.join(scratch, hashlib.sha256(place.encode()).hexdigest()[:8])
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        if not make:
            return
        if not os.path.exists("cache.pickle"):
            data = pickle.dumps(_unless_skipped(make))
            with open("cache.pickle", "wb") as output:
                output.write(data)
        with open("cache.pickle", "rb") as file:
            cache = pickle.load(file)
        if cache is not None:
            self.arguments = (cache, *self.arguments)

    def set_up(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Run its `setup` at each level, and give the arguments and keywords for a call."""
        for hook in self.setups:
            _unless_skipped(hook, *self.arguments)
        return self.arguments, {}

    def tear_down(self, *_: object) -> None:
        """Run its `teardown` at each level."""
        for hook in self._teardowns:
            hook(*self.arguments)

    def inputs(self) -> dict[str, Any]:
        """What a call could change: the globals that it names, its instance and its parameters."""
        module = vars(sys.modules[self.function.__module__])
        code = getattr(self.function, "__code__", None)
        names = code.co_names if code else ()
        named = {name: module[name] for name in names if name in module}
        return {**named, **getattr(self.instance, "__dict__", {}), "params": self.arguments}


def _run(suite: WorkerSuite, kind: str, make_case: Any, scratch: str) -> str | None:
    """Execute a row. Say why it was skipped, if it was."""
    case = make_case()
    if getattr(case.function, "skip_benchmark", False):
        return "it is marked with skip_benchmark"
    if case.arguments in case.setting("skip_params", []):
        return "its skip_params name it"
    try:
        case.use_cache(scratch)
        if kind == "time":
            _time(case, suite.execution)
        elif kind == "timeraw":
            _time_raw(case, suite.execution)
        else:
            _read_figure(case, kind, suite.execution)
    except _Skipped as reason:
        return str(reason)
    except NotImplementedError as error:
        if type(error).__name__ != "SkipNotImplemented":  # the one way for a body to skip itself
            raise
        return str(error) or "SkipNotImplemented"
    return None


def _time(case: Case, execution: Execution) -> None:
    if execution.refreshes:
        serve = execution.run_cold_staged if execution.is_cold else execution.serve_staged
        serve(StagedLoop(case.function, case.set_up, case.tear_down))
        return
    case.set_up()
    if execution.is_cold:
        execution.run_cold(case.function, {"args": case.arguments})
        case.tear_down()
        return
    may_refresh = execution.is_trial and bool(case.setups)
    before = _fingerprints(case) if may_refresh else None
    first = execution.call_first(case.function, {"args": case.arguments})
    # An author who sets `number` does not want it repeated without its set-up.
    if may_refresh and (case.setting("number", 0) > 0 or _fingerprints(case) != before):
        execution.shown.update(wants_refresh=True, unfinished=first.was_lazy)
    else:
        execution.serve_calls(first)
    case.tear_down()


def _fingerprints(case: Case) -> dict[str, int]:
    return {name: fingerprint(value) for name, value in case.inputs().items()}


def _time_raw(case: Case, execution: Execution) -> None:
    """Each call is a new interpreter, which times the code that the benchmark returns."""
    case.set_up()
    code = case.function(*case.arguments)
    statement, setup = (code, "") if isinstance(code, str) else code
    arguments = [textwrap.dedent(statement), textwrap.dedent(setup), sys.path[0]]
    env = {**os.environ, **case.setting("env", {})}

    def loop(calls: int, _clock: Any = clocks.wall) -> tuple[float, float]:
        wall = 0.0
        cpu = 0.0
        _clock()
        for _ in range(calls):
            printed = subprocess.check_output(
                [sys.executable, "-c", _TIME_RAW, *arguments], env=env
            )
            own_wall, own_cpu = map(float, printed.split()[-2:])
            wall += own_wall
            cpu += own_cpu
        _clock()
        return wall, cpu

    execution.serve_staged(loop)
    case.tear_down()


def _read_figure(case: Case, kind: str, execution: Execution) -> None:
    case.set_up()
    figure = case.function(*case.arguments)
    if kind == "peakmem":
        figure = _peak_memory()
    elif kind == "mem":
        figure = _size_of(figure)
    case.tear_down()
    if figure is None or not abs(float(figure)) < _LARGEST_FIGURE:
        raise _Skipped("it gave no figure")
    execution.has_started = True
    execution.shown["figure"] = float(figure)


def _peak_memory() -> int:
    with open("/proc/self/status") as status:
        peak_line = next(line for line in status if line.startswith("VmHWM"))
    return 1024 * int(peak_line.split()[1])


def _size_of(value: object) -> int:
    """The bytes that a copy of it would add, which is what asv reports."""
    try:
        asizeof = importlib.import_module("pympler.asizeof").asizeof
    except ImportError:
        raise Unmeasurable("mem_ benchmarks need pympler in the suite's install key") from None
    return int(asizeof([value, copy.copy(value)]) - asizeof([value, value]))
