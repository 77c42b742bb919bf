"""Finding the scripts that use tinybench."""

from abstat.tools.javascript_scripts import ScriptTool


class Tinybench(ScriptTool):
    """The key `tinybench`: any flags for Node, and the scripts."""

    key = "tinybench"
    title = "tinybench"
    package = "tinybench"
    fresh_input = "the task's option beforeEach"
