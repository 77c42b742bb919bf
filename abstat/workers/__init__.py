"""What runs inside a worker. docs/workers.md describes how a worker and abstat talk.

The Python files run under any Python from 3.7, with no abstat installed, so they import only each
other and the standard library. They import little, because a run starts hundreds of workers.
"""

ROOT_PACKAGE = __name__.partition(".")[0]
"""What abstat's folder is imported as. In a worker that is not "abstat", which may be measured."""
