"""A worker that is pytest, and stays inside a test's `benchmark` call while abstat times it."""

from __future__ import annotations

import functools
import gc
import importlib.util
import inspect
import os
import shlex
import sys
import types
from typing import TYPE_CHECKING, Any

import pytest

from .loops import StagedLoop, compile_loop
from .suite import Execution, Row, Suite, fail

if TYPE_CHECKING:
    from .channel import Channel

_FIXTURES = ("benchmark", "codspeed_benchmark")  # and markers
# The options and hooks of the plugins that this stands in for, which projects' files name.
_SWITCHES = "skip disable enable only disable-gc autosave save-data verbose quiet"
_OPTIONS = (
    "min-time max-time min-rounds precision confidence timer calibration-precision warmup "
    "warmup-iterations save json compare compare-fail cprofile cprofile-loops cprofile-top "
    "cprofile-dump storage netrc sort group-by columns name time-unit histogram csv"
)
_CODSPEED_OPTIONS = "mode warmup-time max-time max-rounds"
_HOOKS = (
    "scale_unit generate_machine_info update_machine_info generate_commit_info update_commit_info "
    "group_stats generate_json update_json compare_machine_info"
)
# What other plugins are told, by an option of theirs that shows that they are loaded.
_TURNED_OFF = {"no_cov": "--no-cov", "numprocesses": "-n0", "timeout_method": "--timeout=0"}


def _any_hook(  # type: ignore[no-untyped-def]
    config, unit, benchmarks, best, worst, sort, machine_info, commit_info, group_by,
    include_data, output_json, benchmarksession, compared_benchmark,
) -> None:  # fmt: skip
    """It is never called."""


class _Stats(dict):  # type: ignore[type-arg]
    """For tests that look at their own time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(dict.fromkeys(("min", "max", "mean", "median", "total"), seconds))
        self.update(stddev=0.0, iqr=0.0, rounds=1, iterations=1, ops=1 / max(seconds, 1e-9))
        vars(self).update(self, stats=self, data=[seconds])


class BenchmarkFixture:
    """Stands in for the fixture of pytest-benchmark and of pytest-codspeed."""

    enabled = True
    disabled = False

    def __init__(self, item: Any, execution: Execution) -> None:
        marker = item.get_closest_marker("benchmark")
        parameters = getattr(item, "callspec", None)
        self._options = marker.kwargs if marker else {}
        self._execution = execution
        self.name = item.name
        self.fullname = item.nodeid
        self.group = self._options.get("group")
        self.param = getattr(parameters, "id", None)
        self.params = getattr(parameters, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _Stats | None = None

    def _serve(self, loop: Any, *, is_fresh: bool, most_calls: int | None = None) -> None:
        if self._execution.has_started:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        was_collecting = gc.isenabled()
        if self._options.get("disable_gc"):
            gc.disable()
        self._execution.serve(loop, is_fresh=is_fresh, most_calls=most_calls)
        if was_collecting:
            gc.enable()

    def __call__(_self, _target: Any, *args: Any, **kwargs: Any) -> Any:  # any keyword is its own
        latest = [None]
        scope = {"_kernel": _target, "args": args, "kwargs": kwargs, "_latest": latest}
        loop = compile_loop("_latest[0] = _kernel(*args, **kwargs)", scope)
        _self._serve(loop, is_fresh=False)
        if _self._execution.is_trial:
            with _self._execution.watching(lambda: {"arguments": (args, kwargs)}):
                _self._execution.first_call_time = loop(1)[0]
        _self.stats = _Stats(_self._execution.first_call_time)
        return latest[0]

    def pedantic(
        self,
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Time calls that have a set-up. One execution makes no more than the test asks for."""

        def arguments() -> Any:
            made = setup() if setup else None
            return made or (args, kwargs or {})

        loop = StagedLoop(target, arguments, teardown, iterations)
        loop(warmup_rounds)
        self._serve(loop, is_fresh=True, most_calls=rounds)
        remaining = warmup_rounds + rounds - loop.calls
        if remaining and not self._execution.is_trial:
            self._execution.was_cut_short = True
            pytest.skip("its trial has run it to the end")
        loop(remaining)
        self.stats = _Stats(loop.seconds / loop.calls)
        return loop.result


def _times_the_whole_test(item: Any) -> bool:
    """Whether it has pytest-codspeed's bare marker. With settings, it may be pytest-benchmark's."""
    markers = [marker for name in _FIXTURES for marker in item.iter_markers(name)]
    return not _takes_the_fixture(item) and any(not marker.kwargs for marker in markers)


def _takes_the_fixture(item: Any) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in _FIXTURES)


class Plugin:
    """Takes over pytest's loop, so that it runs a test when abstat asks. pytest calls the hooks."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._reports: list[Any] = []
        self._skipped: dict[str, str] = {}
        self.failure = ""

    def pytest_addhooks(self, pluginmanager: Any) -> None:
        hooks = {f"pytest_benchmark_{name}": _any_hook for name in _HOOKS.split()}
        pluginmanager.add_hookspecs(types.SimpleNamespace(**hooks))

    def pytest_addoption(self, parser: Any) -> None:
        for flag in ["--codspeed", *(f"--benchmark-{name}" for name in _SWITCHES.split())]:
            parser.addoption(flag, action="store_true")
        for prefix, names in (("benchmark", _OPTIONS), ("codspeed", _CODSPEED_OPTIONS)):
            for name in names.split():
                parser.addoption(f"--{prefix}-{name}", nargs="?")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Any:
        options = early_config.known_args_namespace
        args += [flag for option, flag in _TURNED_OFF.items() if hasattr(options, option)]
        options.no_cov = True
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        vars(config.option).update(benchmark_skip=False, benchmark_disable=False)
        vars(config.option).update(benchmark_only=True, benchmark_enable=True, codspeed=True)
        for name in _FIXTURES:
            config.addinivalue_line("markers", f"{name}: a benchmark")

    @pytest.fixture
    def benchmark(self, request: Any) -> BenchmarkFixture:
        return BenchmarkFixture(request.node, self._suite.execution)

    @pytest.fixture
    def codspeed_benchmark(self, request: Any) -> BenchmarkFixture:
        return BenchmarkFixture(request.node, self._suite.execution)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        if not _times_the_whole_test(pyfuncitem) or inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        BenchmarkFixture(pyfuncitem, self._suite.execution)(pyfuncitem.obj, **arguments)
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failure += f"{report.longreprtext}\n{report.nodeid} could not be collected\n"
        elif report.skipped:
            self._skipped[report.nodeid] = _reason(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.failure += str(excrepr)

    def _run(self, item: Any) -> str | None:
        """Run a test. Say why it was skipped, if it was."""
        self._reports = []
        # What comes next is not known, so wider fixtures are kept until it is.
        item.session._setupstate.teardown_exact(item)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        for report in self._reports:
            if report.failed:
                fail(f"{report.longreprtext}\n{item.nodeid} failed")
        return next((_reason(report) for report in self._reports if report.skipped), None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        if self.failure:
            fail(self.failure)
        rows = []
        for item in session.items:
            if _takes_the_fixture(item) or _times_the_whole_test(item):
                name = item.nodeid.partition("::")[2]
                run = functools.partial(self._run, item)
                rows.append(Row(item.nodeid, name, str(item.path), run))
        self._suite.serve(rows, self._skipped)
        return True


def _reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "it is expected to fail"
    return str(report.longrepr[-1]).replace("Skipped: ", "", 1)


def _stand_in_for(package: str, inner: str) -> None:
    """Tests import the fixture's class, and some skip or fall back if they cannot."""
    if importlib.util.find_spec(package) is None:
        for name in (package, f"{package}.{inner}"):
            module = sys.modules[name] = types.ModuleType(name)
            vars(module).update({"BenchmarkFixture": BenchmarkFixture, inner: module})


def serve(channel: Channel, arguments: str, folder: str) -> None:
    """Collect the benchmarks that these arguments of pytest name, and run them as abstat asks."""
    sys.path[0] = os.getcwd()
    _stand_in_for("pytest_benchmark", "fixture")
    _stand_in_for("pytest_codspeed", "plugin")
    pytest.hookspec(_any_hook)
    # A test inside a package is imported from the installed copy.
    os.environ["PY_IGNORE_IMPORTMISMATCH"] = "1"
    suite = Suite(channel)
    plugin = Plugin(suite)
    ours = [f"-pno:{name}" for name in ("benchmark", "codspeed", "randomly")]
    ours += ["-s", "-qq", "--tb=short", "-o", "required_plugins=", f"--basetemp={folder}/tmp"]
    sys.argv = ["pytest", *shlex.split(arguments), *ours]
    pytest.main(sys.argv[1:], [plugin])
    if plugin.failure or not suite.has_served:
        fail(plugin.failure)
