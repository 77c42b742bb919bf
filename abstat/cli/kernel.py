from typing import Annotated

import typer

from abstat.cli import options as o
from abstat.errors import AbstatError


def kernel(
    context: typer.Context,
    kernels: Annotated[
        list[str],
        o.arguments(
            "A B [C...]",
            "file.py:f, module:f, a Python statement, file.js:f, file.ts:f, file.c:f or lib.so:f.",
        ),
    ],
    *,
    flags: o.KernelFlags,
    sampling: o.Sampling,
    precision: o.Precision = None,
    explain: o.Explain = None,
    gating: o.Gating,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Compare Python, JavaScript or C functions, in short blocks.

    \b
    Example:
      abstat kernel --init 'xs = list(range(999))' 'sum(xs)' 'math.fsum(xs)'
    """
    from abstat.cli.destination import Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import benchmark_from, per_variant, settings_from
    from abstat.measure.kernels.sources import is_c_source, language_of
    from abstat.model.specs import KernelSpec

    destination = Destination(printing)
    settings = settings_from(sampling, gating, precision=precision, explain=explain)
    if len(kernels) == 1:  # one kernel, built or run in several ways
        ways = per_variant(KernelSpec, flags)
        ways.pop("name", None)
        kernels *= max(map(len, ways.values()), default=1)
    if "cflags" in flags and not any(map(is_c_source, kernels)):
        raise AbstatError("--cflags: no kernel is a .c file")
    languages = set(map(language_of, kernels))
    if "python" in flags and "python" not in languages:
        raise AbstatError("--python: no kernel is in Python")
    if "node" in flags and "javascript" not in languages:
        raise AbstatError("--node: no kernel is in JavaScript")
    spec = benchmark_from(KernelSpec, kernels, flags, name="kernel", named=False)
    with live_session(context, settings, destination) as session:
        report = session.compare(spec)
    destination.finish(report, verbose=verbose)
