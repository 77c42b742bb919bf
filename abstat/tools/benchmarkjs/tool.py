"""Finding the scripts that use benchmark.js."""

from abstat.tools.javascript_scripts import ScriptTool


class BenchmarkJs(ScriptTool):
    """The key `benchmarkjs`: any flags for Node, and the scripts."""

    key = "benchmarkjs"
    title = "benchmark.js"
    package = "benchmark"
    fresh_input = "a copy within the benchmark's function"
