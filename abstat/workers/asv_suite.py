"""A worker for a folder of asv's benchmarks."""

from __future__ import annotations

import collections
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import os
import pickle
import pkgutil
import re
import sys
import traceback
from typing import TYPE_CHECKING, Any, Iterator  # noqa: UP035

from .loops import StagedLoop, compile_loop
from .suite import Execution, Row, Suite, fail

if TYPE_CHECKING:
    from .channel import Channel

_KINDS = {
    "time": r"time_.|Time[A-Z_].",
    "peakmem": r"peakmem_.|PeakMem[A-Z_].",
    "track": r"track_.|Track[A-Z_].",
    "other": r"mem_.|timeraw_.|(Mem|Timeraw)[A-Z_].",
}
_LONGEST_PARAMETERS = 200  # characters of a row's name
_LARGEST_FIGURE = 1e100


def serve(channel: Channel, benchmarks: str, scratch: str) -> None:
    """List the benchmarks in a folder, and run them as abstat asks."""
    sys.path[0] = os.getcwd()
    suite = Suite(channel)
    if not os.path.isdir(benchmarks):
        fail(f"{benchmarks} is not a folder")
    rows: list[Row] = []
    for module in _modules(_import_folder(os.path.abspath(benchmarks))):
        rows += _rows(suite, module, scratch)
    suite.serve(rows, {})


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
        text = re.sub(r" at 0x[0-9a-f]+", "", ", ".join(map(repr, values)))[:_LONGEST_PARAMETERS]
        seen[text] += 1
        repeat = f" ({seen[text]})" if seen[text] > 1 else ""
        yield f"({text}){repeat}", values


def _kind_of(name: str) -> str | None:
    for kind, pattern in _KINDS.items():
        if re.match(pattern, name.split(".")[-1]):
            return kind
    return None


def _rows(suite: Suite, module: Any, scratch: str) -> Iterator[Row]:
    for owner, attribute, function in _functions(module):
        path = module.__name__.split(".")[1:]
        if owner:
            path.append(owner.__name__)
        name = getattr(function, "benchmark_name", ".".join([*path, attribute]))
        kind = _kind_of(name)
        if kind is None or getattr(function, "skip_benchmark", False):
            continue
        case = Case(module, owner, attribute, ())
        about = {}
        if kind == "peakmem":
            about = {"figure": "rss", "unit": "B"}
        elif kind == "track":
            about = {"figure": "value", "unit": str(case.setting("unit", ""))}
        for suffix, values in _combinations(case.setting("params", [])):
            make_case = functools.partial(Case, module, owner, attribute, values)
            run = functools.partial(_run, suite, name + suffix, kind, make_case, scratch)
            yield Row(name + suffix, name + suffix, module.__file__, run, **about)


# Running one.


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
            data = pickle.dumps(make())
            with open("cache.pickle", "wb") as output:
                output.write(data)
        with open("cache.pickle", "rb") as file:
            cache = pickle.load(file)
        if cache is not None:
            self.arguments = (cache, *self.arguments)

    def set_up(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Run its `setup` at each level, and give the arguments and keywords for a call."""
        for hook in self.setups:
            hook(*self.arguments)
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


def _run(suite: Suite, name: str, kind: str, make_case: Any, scratch: str) -> str | None:
    """Execute a row. Say why it was skipped, if it was."""
    if kind == "other":
        return "abstat runs only time_, peakmem_ and track_ benchmarks"
    try:
        case = make_case()
        if case.arguments in case.setting("skip_params", []):
            return "its skip_params name it"
        case.use_cache(scratch)
        if kind == "time":
            _time(case, suite.execution)
            return None
        figure = _figure_from_a_fork(case, kind)
    except NotImplementedError as error:
        return str(error) or "NotImplementedError"
    except ChildProcessError as error:
        fail(f"{name} failed: {error}")
    except Exception:
        fail(f"{traceback.format_exc(-3)}{name} failed")
    if not abs(figure) < _LARGEST_FIGURE:
        return "it gave no figure"
    suite.execution.has_started = True
    suite.execution.figure = figure
    return None


def _time(case: Case, execution: Execution) -> None:
    if execution.refreshes:
        execution.serve(StagedLoop(case.function, case.set_up, case.tear_down), is_fresh=True)
        return
    case.set_up()
    scope = {"_kernel": case.function, "args": case.arguments}
    execution.serve(compile_loop("_kernel(*args)", scope), is_fresh=False)
    if execution.is_trial:
        with execution.watching(case.inputs if case.setups else dict):
            case.function(*case.arguments)
        # An author who sets `number` does not want it repeated without its set-up.
        is_numbered = bool(case.setups) and case.setting("number", 0) > 0
        execution.wants_refresh = bool(execution.changed) or is_numbered
    case.tear_down()


def _figure(case: Case, kind: str) -> float:
    case.set_up()
    value = case.function(*case.arguments)
    if kind == "peakmem":
        with open("/proc/self/status") as status:
            peak_line = next(line for line in status if line.startswith("VmHWM"))
        value = 1024 * int(peak_line.split()[1])
    case.tear_down()
    return float(value)


def _figure_from_a_fork(case: Case, kind: str) -> float:
    """In a child, so that no benchmark's memory counts towards another's. NaN if it is skipped."""
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.write(writer, repr(_figure(case, kind)).encode())
        except NotImplementedError:
            os.write(writer, b"nan")
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb", buffering=0) as pipe:
        text = pipe.read(64)
    if not text:
        raise ChildProcessError("it gave no figure")
    return float(text)
