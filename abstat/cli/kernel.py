from typing import Annotated

from abstat.cli import options as o
from abstat.cli.parsing import duration, plan_from
from abstat.errors import AbstatError


def kernel(
    kernels: Annotated[
        list[str],
        o.arguments("A B [C...]", "file.py:f, module:f, a Python statement, file.c:f or lib.so:f."),
    ],
    init: Annotated[
        o.Texts, o.option("--init", "CODE", "Python to run first. Once, or once per variant.")
    ] = None,
    init_each: Annotated[
        o.Texts,
        o.option("--init-each", "CODE", "Python to run, untimed, before each call. Likewise."),
    ] = None,
    cflags: Annotated[
        o.Texts, o.option("--cflags", "FLAGS", "Flags for $CC, after -O2. Likewise.")
    ] = None,
    python: Annotated[
        o.Texts, o.option("--python", "PROGRAM", "The interpreter (abstat's own). Likewise.")
    ] = None,
    work: Annotated[
        float | None, o.option("--work", "N", "Items that a call handles, for items per cycle.")
    ] = None,
    blocks: o.Blocks = None,
    max_time: o.MaxTime = None,
    precision: o.Precision = None,
    confidence: o.Confidence = None,
    cpu: o.Cpu = None,
    seed: o.Seed = None,
    runs_per_block: o.RunsPerBlock = None,
    command_name: o.Names = None,
    param: o.Param = None,
    env: o.Env = None,
    show_output: o.ShowOutput = False,
    timeout: o.Timeout = None,
    max_slowdown: o.MaxSlowdown = None,
    metric: o.Metrics = None,
    undecided: o.Undecided = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
    verbose: o.Verbose = False,
) -> None:
    """Compare Python or C functions, in blocks of about a millisecond.

    \b
    Example:
      abstat kernel --init 'xs = list(range(999))' 'sum(xs)' 'math.fsum(xs)'
    """
    from abstat import session as measuring
    from abstat.cli.destination import Output
    from abstat.cli.progress import progress_line
    from abstat.measure.commands.runner import CommandOptions
    from abstat.model.specs import BenchmarkSpec, parse_params, variant_specs

    if work is not None and not 0 < work < 1e30:
        raise AbstatError("--work must be a positive number")
    destination = Output(format, export)
    plan = plan_from(
        confidence=confidence,
        seed=seed,
        blocks=blocks,
        max_time=max_time,
        precision=precision,
        max_slowdown=max_slowdown,
        metric=metric,
        undecided=undecided,
    )
    flags = {"init": init, "init_each": init_each, "cflags": cflags, "python": python}
    if len(kernels) == 1:  # one kernel, built or run in several ways
        kernels = kernels * max(len(values or "1") for values in flags.values())
    spec = BenchmarkSpec(
        "kernel",
        variant_specs(kernels, env or (), name=command_name, **flags),
        kernels=True,
        params=parse_params(param or ()),
        options=CommandOptions(
            runs_per_block=runs_per_block, timeout=duration(timeout, "--timeout")
        ),
        work=work,
    )
    with progress_line(wanted=not show_output) as progress:
        report = measuring.compare(spec, measuring.Settings(plan, cpu, show_output, progress))
    destination.finish(report, verbose=verbose)
