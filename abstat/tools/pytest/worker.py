"""A worker that is pytest, and stays inside a test's `benchmark` call while abstat times it."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import inspect
import os
import re
import shlex
import sys
import types
from typing import TYPE_CHECKING, Any

import pytest

from ...workers.suite import WorkerRow, WorkerSuite, fail, portable
from .fixture import BenchmarkFixture

if TYPE_CHECKING:
    from ...workers.channel import Channel

_MARKERS = ("benchmark", "codspeed_benchmark")
_FIXTURES = (*_MARKERS, "benchmark_weave")
_SELECTING = ("-k", "-m", "--deselect")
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
# Their options, by the same key, which a project's settings name though they are not installed.
_THEIR_OPTIONS = {
    "no_cov": "--cov --cov-report --cov-config --cov-fail-under --cov-context --cov-precision",
    "numprocesses": "-n --numprocesses --dist --maxprocesses",
    "timeout_method": "--timeout --timeout-method",
}
_THEIR_SWITCHES = {"no_cov": "--no-cov --cov-branch --cov-append --cov-reset --no-cov-on-fail"}


def _any_hook(  # type: ignore[no-untyped-def]
    config, unit, benchmarks, best, worst, sort, machine_info, commit_info, group_by,
    include_data, output_json, benchmarksession, compared_benchmark,
) -> None:  # fmt: skip
    """It is never called."""


def _times_the_whole_test(item: Any) -> bool:
    """Whether it has the marker and no fixture, which pytest-codspeed takes to mean that."""
    return not _takes_the_fixture(item) and any(map(item.get_closest_marker, _MARKERS))


def _is_benchmark(item: Any) -> bool:
    return _takes_the_fixture(item) or _times_the_whole_test(item)


def _is_plain_function(item: Any) -> bool:
    """False of a test that another plugin must run, such as unittest's or an async one."""
    return type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj)


def _takes_the_fixture(item: Any) -> bool:
    fixtures = getattr(item, "fixturenames", ())
    if any(name in fixtures for name in _FIXTURES):
        return True
    return "request" in fixtures and _asks_for_it_by_name(item)


def _asks_for_it_by_name(item: Any) -> bool:
    """Whether the test, or one of its fixtures, calls `request.getfixturevalue("benchmark")`."""
    definitions = item._fixtureinfo.name2fixturedefs.values()
    functions = [getattr(item, "obj", None), *(each[-1].func for each in definitions)]
    parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
    for function in functions:
        code = getattr(inspect.unwrap(function), "__code__", None) if function else None
        if code and "getfixturevalue" in code.co_names:
            words = [each for each in (*code.co_consts, *parameters) if isinstance(each, str)]
            if any(word in _FIXTURES for word in words):
                return True
    return False


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache is too new)
def _other_files_in(folder: os.PathLike[str]) -> set[str]:
    """The files that are not Python's, and so hold no benchmark. None of them is looked up."""
    with os.scandir(folder) as entries:
        files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    return {name for name in files if not name.endswith(".py")}


class Plugin:
    """Takes over pytest's loop, so that it runs a test when abstat asks. pytest calls the hooks."""

    def __init__(self, suite: WorkerSuite) -> None:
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
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: list[str]) -> Any:
        options = early_config.known_args_namespace
        for option, flag in _TURNED_OFF.items():
            if hasattr(options, option):
                args.append(flag)
            else:
                _accept_and_ignore(option, parser, args)
        options.no_cov = True
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        vars(config.option).update(benchmark_skip=False, benchmark_disable=False)
        vars(config.option).update(benchmark_only=True, benchmark_enable=True, codspeed=True)
        for name in _MARKERS:
            config.addinivalue_line("markers", f"{name}: a benchmark")

    @pytest.fixture
    def benchmark(self, request: Any) -> BenchmarkFixture:
        fixture = BenchmarkFixture(request.node, self._suite.execution)
        request.addfinalizer(fixture.unweave)
        return fixture

    @pytest.fixture
    def codspeed_benchmark(self, request: Any) -> BenchmarkFixture:
        return BenchmarkFixture(request.node, self._suite.execution)

    @pytest.fixture
    def benchmark_weave(self, benchmark: BenchmarkFixture) -> Any:
        return benchmark.weave

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        if not _times_the_whole_test(item) or _is_plain_function(item):
            yield
            return
        run_test = item.runtest
        fixture = BenchmarkFixture(item, self._suite.execution)
        item.runtest = lambda: fixture(lambda: run_test())
        yield
        del item.runtest

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        if not _times_the_whole_test(pyfuncitem) or not _is_plain_function(pyfuncitem):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        BenchmarkFixture(pyfuncitem, self._suite.execution)(pyfuncitem.obj, **arguments)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        # pytest would look each one up, and then editing it would spoil the proof of sameness.
        return True if collection_path.name in _other_files_in(collection_path.parent) else None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failure += f"{report.longreprtext}\n{report.nodeid} could not be collected\n"
        elif report.skipped:
            self._skipped[report.nodeid] = _reason(report)

    def pytest_deselected(self, items: list[Any]) -> None:
        if any(word.startswith(_SELECTING) for word in sys.argv[1:]):  # the suite itself chose
            return
        for item in filter(_is_benchmark, items):
            self._skipped[portable(item.nodeid)] = "the project's settings deselect it"

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.failure += str(excrepr)

    def _run(self, item: Any) -> str | None:
        """Run a test. Say why it was skipped, if it was."""
        self._reports = []
        # What comes next is not known, so wider fixtures are kept until it is.
        item.session._setupstate.teardown_exact(item)
        is_last = self._suite.execution.is_cold  # in its process
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None if is_last else item.parent)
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
            if _is_benchmark(item):
                key = portable(item.nodeid)
                run = functools.partial(self._run, item)
                rows.append(WorkerRow(key, key.partition("::")[2], str(item.path), run))
        self._suite.serve(rows, self._skipped)
        return True


def _accept_and_ignore(plugin_option: str, parser: Any, args: list[str]) -> None:
    """Add the options that are given to a plugin that is not there."""
    group = parser.getgroup("abstat")
    for flags, settings in (
        (_THEIR_OPTIONS, {"nargs": "?"}),
        (_THEIR_SWITCHES, {"action": "store_true"}),
    ):
        for flag in flags.get(plugin_option, "").split():
            if any(re.match(rf"{flag}(=|$)" if "--" in flag else flag, word) for word in args):
                # The public method refuses a short flag.
                group._addoption(flag, dest=f"abstat{flag}", **settings)


def _reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "it is expected to fail"
    return str(report.longrepr[-1]).replace("Skipped: ", "", 1)


def _stand_in_for(package: str, inner: str) -> None:
    """Tests import the fixture's class, and some skip or fall back if they cannot."""
    if importlib.util.find_spec(package) is None:
        for name in (package, f"{package}.{inner}"):
            spec = importlib.machinery.ModuleSpec(name, None, is_package=name == package)
            module = importlib.util.module_from_spec(spec)
            module.__doc__ = "PYTEST_DONT_REWRITE"  # or pytest warns that it came too late to
            sys.modules[name] = module
            vars(module).update({"BenchmarkFixture": BenchmarkFixture, inner: module})


def serve(channel: Channel, arguments: str, folder: str) -> None:
    """Collect the benchmarks that these arguments of pytest name, and run them as abstat asks."""
    sys.path[0] = os.getcwd()
    _stand_in_for("pytest_benchmark", "fixture")
    _stand_in_for("pytest_codspeed", "plugin")
    _stand_in_for("pytest_cov", "plugin")  # which settings may load with -p
    pytest.hookspec(_any_hook)
    # A test inside a package is imported from the installed copy.
    os.environ["PY_IGNORE_IMPORTMISMATCH"] = "1"
    suite = WorkerSuite(channel)
    plugin = Plugin(suite)
    ours = [f"-pno:{name}" for name in ("benchmark", "codspeed", "randomly")]
    ours += ["-s", "-qq", "--tb=short", "-o", "required_plugins=", f"--basetemp={folder}/tmp"]
    sys.argv = ["pytest", *shlex.split(arguments), *ours]
    pytest.main(sys.argv[1:], [plugin])
    if plugin.failure or not suite.has_served:
        fail(plugin.failure)
