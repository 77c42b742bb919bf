"""The table of tools, by their keys in a suite. No other module imports a tool's folder."""

from abstat.tools.asv.tool import Asv
from abstat.tools.benchmarkjs.tool import BenchmarkJs
from abstat.tools.cargo.tool import Cargo
from abstat.tools.catch2.tool import Catch2
from abstat.tools.gbench.tool import GoogleBenchmark
from abstat.tools.go.tool import Go
from abstat.tools.harness import Harness
from abstat.tools.javascript_manifests import MANIFEST
from abstat.tools.mitata.tool import Mitata
from abstat.tools.protocol import PythonTool, Tool, WorkerTool
from abstat.tools.pytest.tool import Pytest
from abstat.tools.python_projects import PYPROJECT
from abstat.tools.tinybench.tool import Tinybench
from abstat.tools.vitest.tool import Vitest

TOOLS: dict[str, Tool] = {
    "pytest": Pytest(),
    "asv": Asv(),
    "go": Go(),
    "cargo": Cargo(),
    "gbench": GoogleBenchmark(),
    "catch2": Catch2(),
    "vitest": Vitest(),
    "tinybench": Tinybench(),
    "mitata": Mitata(),
    "benchmarkjs": BenchmarkJs(),
}
_NO_TOOL = Tool()

MANIFESTS = {
    *(PYPROJECT, "setup.py", MANIFEST),
    *(name for tool in TOOLS.values() for name in tool.manifests),
}
"""The files that make a folder a project of its own."""
LOCKS = {tool.lock for tool in TOOLS.values() if tool.lock}
"""The files that pin the dependencies that are compiled in."""


def tool_for(key: str | None) -> Tool:
    """The tool with this key. A command or a kernel has no key, and gets the defaults."""
    return TOOLS[key] if key else _NO_TOOL


def harnesses() -> dict[str, Harness]:
    """The tools that time their own benchmarks."""
    return {key: tool for key, tool in TOOLS.items() if isinstance(tool, Harness)}


def worker_tools() -> dict[str, WorkerTool]:
    """The tools whose benchmarks abstat times in workers."""
    return {key: tool for key, tool in TOOLS.items() if isinstance(tool, WorkerTool)}


def python_tools() -> dict[str, PythonTool]:
    """Those of the worker's tools that are for Python."""
    return {key: tool for key, tool in TOOLS.items() if isinstance(tool, PythonTool)}
