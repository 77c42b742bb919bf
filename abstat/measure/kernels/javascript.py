"""Starting the worker for JavaScript, and recording what it is to run."""

import hashlib
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat import workers
from abstat.errors import AbstatError
from abstat.machine.javascript_calls import RECORDINGS
from abstat.measure.failures import tail
from abstat.measure.hooks import environment
from abstat.model.specs import VariantSpec

TOOLS_FOLDER = "node-tools"  # beside a build's tree, for what abstat installs for its own use
_FOLDER = Path(workers.__file__).parent / "node"
WORKER = str(_FOLDER / "main.cjs")
FLAGS = (
    # V8 compiles and collects on the main thread, so that work falls in the variant's own blocks.
    "--single-threaded",
    # Or V8 inlines a callee only if some earlier code has happened to call that eight times.
    "--no-lazy-feedback-allocation",
    "--allow-natives-syntax",  # to keep the timing loops from the optimising compiler
)
FLAGS_FOR_RECORDINGS = (
    "--expose-gc",
    "--experimental-vm-modules",
    "--experimental-import-meta-resolve",
    "--no-warnings",  # that those two are experimental
)
# V8's profiler gives an inlined function's time to its caller, and so does a loop's that is
# compiled as it runs. The size is that of the functions which V8 always inlines.
_FLAGS_FOR_PROFILES = ("--max-inlined-bytecode-size=27", "--no-use-osr")
_DIGEST_LENGTH = 12
_LARGEST_SEED = 2**31 - 1


def for_life(argv: Sequence[str], draw: int, *, is_profiled: bool) -> tuple[str, ...]:
    """A worker's command, in which a life's draw decides Math.random and the hashes of strings."""
    seed = 1 + draw % _LARGEST_SEED  # V8 takes 0 for no seed
    *node, worker = argv
    node += _FLAGS_FOR_PROFILES if is_profiled else ()
    return *node, f"--random-seed={seed}", f"--hash-seed={seed}", worker


def _tools_of(variant: VariantSpec) -> str:
    return str(Path(variant.tree).with_name(TOOLS_FOLDER)) if variant.tree else ""


def places_of_suite(variant: VariantSpec, tool: str) -> Mapping[str, str]:
    """The folders in a suite's `load` request. The recording outlasts the worker that lists."""
    directory = Path(variant.directory).resolve()
    suite = repr((tool, variant.text, sorted(variant.env.items())))
    name = hashlib.sha256(suite.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return {
        "directory": str(directory),
        "top": str(Path(variant.tree or directory).resolve()),
        "recording": str(directory / RECORDINGS / name),
        "tools": _tools_of(variant),
    }


def record_kernel(node: Sequence[str], variant: VariantSpec, source: str, folder: Path) -> str:
    """Have the project's loader transform a kernel in TypeScript. Gives the recording's path."""
    output = folder / "kernel"
    log = folder / "recorder.log"
    argv = [*node, str(_FOLDER / "scripts.cjs"), source, str(output), _tools_of(variant)]
    with log.open("wb") as errors:
        done = subprocess.run(
            argv,
            cwd=variant.directory or None,
            env=environment(variant),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
    if done.returncode:
        raise AbstatError(f"{variant.text} did not load{tail(log)}")
    return f"{output}.modules"
