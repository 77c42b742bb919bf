"""Finding the scripts that use mitata."""

from abstat.tools.javascript_scripts import ScriptTool


class Mitata(ScriptTool):
    """The key `mitata`: any flags for Node, and the scripts."""

    key = "mitata"
    title = "mitata"
    package = "mitata"
    fresh_input = "a computed parameter"
