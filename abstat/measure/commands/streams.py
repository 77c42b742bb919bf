"""Where a command's stdin comes from, and where its stdout goes."""

import os
import shutil
import stat

from abstat.errors import AbstatError
from abstat.machine.processes import DISCARD, STDERR
from abstat.measure.context import RunContext
from abstat.model.specs import CommandVariant

_OUTPUTS = {"pipe": DISCARD, "null": os.devnull, "inherit": STDERR}


def input_of(variant: CommandVariant, context: RunContext) -> str:
    """The path that each run of a variant reads as its stdin."""
    if variant.input is None or variant.input == "null":
        return os.devnull
    path = os.path.join(variant.directory, variant.input)
    if os.path.isdir(path) or not (os.path.exists(path) or variant.setup or variant.prepare):
        raise AbstatError(f"--input: {variant.input} is not a file")
    if not os.path.exists(path) or not stat.S_ISFIFO(os.stat(path).st_mode):
        return path
    # A pipe can be read only once, and every run needs all of it.
    if path not in context.piped_inputs:
        context.piped_inputs[path] = str(context.new_folder() / "input")
        with open(path, "rb") as pipe, open(context.piped_inputs[path], "wb") as copy:
            shutil.copyfileobj(pipe, copy)
    return context.piped_inputs[path]


def output_of(output: str, directory: str) -> str:
    """Where a run in this directory writes its stdout, given the value of --output."""
    if output in _OUTPUTS:
        return _OUTPUTS[output]
    path = os.path.abspath(os.path.join(directory, output))
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
        raise AbstatError(f"--output: cannot write {output}")
    return path


def pass_on(data: bytes, stream: str) -> None:
    """Send what was captured from a run to where it would otherwise have gone."""
    with open(os.dup(2) if stream == STDERR else stream, "wb") as target:
        target.write(data)
