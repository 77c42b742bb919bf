"""The table of tools, by their keys in a suite. No other module imports a tool's folder."""

from abstat.tools.asv.tool import Asv
from abstat.tools.cargo.tool import Cargo
from abstat.tools.catch2.tool import Catch2
from abstat.tools.gbench.tool import GoogleBenchmark
from abstat.tools.go.tool import Go
from abstat.tools.harness import Harness
from abstat.tools.protocol import PythonTool, Tool
from abstat.tools.pytest.tool import Pytest
from abstat.tools.vitest.tool import Vitest

TOOLS: dict[str, Tool] = {
    "pytest": Pytest(),
    "asv": Asv(),
    "go": Go(),
    "cargo": Cargo(),
    "gbench": GoogleBenchmark(),
    "catch2": Catch2(),
    "vitest": Vitest(),
}
_NO_TOOL = Tool()


def tool_for(key: str | None) -> Tool:
    """The tool with this key. A command or a kernel has no key, and gets the defaults."""
    return TOOLS[key] if key else _NO_TOOL


def harnesses() -> dict[str, Harness]:
    """The tools that time their own benchmarks."""
    return {key: tool for key, tool in TOOLS.items() if isinstance(tool, Harness)}


def python_tools() -> dict[str, PythonTool]:
    """The tools whose benchmarks abstat times in workers."""
    return {key: tool for key, tool in TOOLS.items() if isinstance(tool, PythonTool)}
