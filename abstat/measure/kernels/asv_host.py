"""A worker for a folder of asv's benchmarks.

Like timer.py, which loads it, it runs in the project's environment, with no abstat installed.
"""

from __future__ import annotations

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

if TYPE_CHECKING:
    from abstat.measure.kernels import hosting, timer
else:
    import __main__ as timer

    hosting = timer.sibling("hosting")

_KINDS = {
    "time": r"time_.|Time[A-Z_].",
    "peakmem": r"peakmem_.|PeakMem[A-Z_].",
    "track": r"track_.|Track[A-Z_].",
    "other": r"mem_.|timeraw_.|(Mem|Timeraw)[A-Z_].",
}


def _import_folder(folder: str) -> Any:
    name, start = os.path.basename(folder), os.path.join(folder, "__init__.py")
    spec = importlib.util.spec_from_file_location(name, start) if os.path.exists(start) else None
    spec = spec or importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [folder]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if os.path.exists(start) and spec.loader:
        spec.loader.exec_module(module)
    return module


def _modules(module: Any) -> Iterator[Any]:
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", []), f"{module.__name__}."):
        yield from _modules(importlib.import_module(found.name))


def _functions(module: Any) -> Iterator[tuple[Any, str, Any]]:
    for name, item in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isclass(item) and not inspect.isabstract(item):
            for method, function in inspect.getmembers(item, inspect.isroutine):
                yield item, method, function
        elif inspect.isfunction(item):
            yield None, name, item


class Case:
    """A benchmark with one combination of its parameters."""

    def __init__(self, module: Any, owner: Any, attribute: str, values: tuple[Any, ...]) -> None:
        self.instance = owner and owner()
        self.function = getattr(module if owner is None else self.instance, attribute)
        self._levels = [self.function, *([] if owner is None else [self.instance]), module]
        self.arguments = values

    def setting(self, name: str, default: Any = None) -> Any:
        found = (getattr(level, name, None) for level in self._levels)
        return next((value for value in found if value is not None), default)

    def hooks(self, name: str) -> list[Any]:
        """From the function's own to the module's."""
        found = (getattr(lv, key) for lv in self._levels for key in dir(lv) if key.lower() == name)
        return [hook for hook in found if callable(hook)]

    def use_cache(self, scratch: str) -> None:
        """setup_cache runs once for a revision, in a folder that its benchmarks then run in."""
        make = self.setting("setup_cache")
        place = f"{make.__module__}.{make.__qualname__}" if make else ""
        folder = os.path.join(scratch, hashlib.sha256(place.encode()).hexdigest()[:8])
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        if make:
            if not os.path.exists("cache.pickle"):
                data = pickle.dumps(make())
                with open("cache.pickle", "wb") as output:
                    output.write(data)
            with open("cache.pickle", "rb") as file:
                cache = pickle.load(file)
            if cache is not None:
                self.arguments = (cache, *self.arguments)

    def stages(self) -> tuple[Any, Any]:
        setups, teardowns = self.hooks("setup")[::-1], self.hooks("teardown")

        def set_up() -> Any:
            for hook in setups:
                hook(*self.arguments)
            return self.arguments, {}

        def tear_down(*_: object) -> None:
            for hook in teardowns:
                hook(*self.arguments)

        return set_up, tear_down


def _time(case: Case, visit: hosting.Visit) -> None:
    set_up, tear_down = case.stages()
    has_setup = bool(case.hooks("setup"))
    if visit.manner == "fresh":
        visit.serve(hosting.StagedLoop(case.function, set_up, tear_down), fresh=True)
        return
    set_up()
    scope = {"_kernel": case.function, "args": case.arguments}
    visit.serve(timer.plain_loop("_kernel(*args)", scope), fresh=False)
    if visit.is_trial:
        module = vars(sys.modules[case.function.__module__])
        named = getattr(case.function, "__code__", _time.__code__).co_names

        def inputs() -> dict[str, Any]:
            shared = {name: module[name] for name in named if name in module}
            return {**shared, **getattr(case.instance, "__dict__", {}), "params": case.arguments}

        with visit.watching(inputs if has_setup else dict):
            case.function(*case.arguments)
        if has_setup and case.setting("number", 0) > 0:  # its author does not want it repeated
            visit.changed.append("number")
    tear_down()


def _figure(case: Case, kind: str) -> float:
    set_up, tear_down = case.stages()
    set_up()
    value = case.function(*case.arguments)
    if kind == "peakmem":
        with open("/proc/self/status") as status:
            value = 1024 * next(int(line.split()[1]) for line in status if "VmHWM" in line)
    tear_down()
    return float(value)


def _in_a_fork(case: Case, kind: str) -> float:
    """So that no benchmark's memory counts towards another's. NaN if it is skipped."""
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


def _run(host: hosting.Host, name: str, kind: str, make_case: Any) -> str | None:
    if kind == "other":
        return "abstat runs only time_, peakmem_ and track_ benchmarks"
    try:
        case = make_case()
        if case.arguments in case.setting("skip_params", []):
            return "its skip_params name it"
        case.use_cache(host.folder)
        if kind == "time":
            _time(case, host.visit)
            return None
        value = _in_a_fork(case, kind)
    except NotImplementedError as error:
        return str(error) or "NotImplementedError"
    except ChildProcessError as error:
        host.fail(f"{name} failed: {error}")
    except Exception:
        host.fail(f"{traceback.format_exc(-3)}{name} failed")
    if not abs(value) < 1e100:
        return "it gave no figure"
    host.visit.reached, host.visit.value = True, value
    return None


def _combinations(params: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
    params = list(params)
    if params and not isinstance(params[0], (list, tuple)):
        params = [params]
    seen: dict[str, int] = {}
    for values in itertools.product(*params):
        text = re.sub(r" at 0x[0-9a-f]+", "", ", ".join(map(repr, values)))[:200]
        seen[text] = seen.get(text, 0) + 1
        repeat = f" ({seen[text]})" if seen[text] > 1 else ""
        yield f"({text}){repeat}" if params else "", values


def _rows(host: hosting.Host, module: Any) -> Iterator[hosting.Row]:
    for owner, attribute, function in _functions(module):
        path = [*module.__name__.split(".")[1:], *([owner.__name__] if owner else []), attribute]
        name = getattr(function, "benchmark_name", ".".join(path))
        kinds = [kind for kind, start in _KINDS.items() if re.match(start, name.split(".")[-1])]
        if not kinds or getattr(function, "skip_benchmark", False):
            continue
        case = Case(module, owner, attribute, ())
        about = {
            "peakmem": {"figure": "rss", "unit": "B"},
            "track": {"figure": "value", "unit": str(case.setting("unit", ""))},
        }.get(kinds[0], {})
        for suffix, values in _combinations(case.setting("params", [])):
            make_case = functools.partial(Case, module, owner, attribute, values)
            run = functools.partial(_run, host, name + suffix, kinds[0], make_case)
            yield hosting.Row(name + suffix, name + suffix, module.__file__, run, **about)


def main(channel: timer.Channel, benchmarks: str, folder: str) -> None:
    sys.path[0] = os.getcwd()
    host = hosting.Host(channel, folder)
    if not os.path.isdir(benchmarks):
        host.fail(f"{benchmarks} is not a folder")
    modules = _modules(_import_folder(os.path.abspath(benchmarks)))
    host.serve([row for module in modules for row in _rows(host, module)], {})
    channel.reply({})
