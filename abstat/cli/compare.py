from typing import Annotated

from abstat.cli import options as o
from abstat.cli.parsing import duration, exit_codes, plan_from
from abstat.errors import AbstatError


def compare(
    commands: Annotated[
        list[str], o.arguments("A B [C...]", "Commands; the first is the baseline.")
    ],
    blocks: o.Blocks = None,
    max_time: o.MaxTime = None,
    precision: o.Precision = None,
    confidence: o.Confidence = None,
    slice: o.Slice = False,
    cpu: o.Cpu = None,
    seed: o.Seed = None,
    runs_per_block: o.RunsPerBlock = None,
    runs: Annotated[
        int | None,
        o.option("--runs -r", "N", "Short for --blocks N --runs-per-block 1.", min=2, max=10**7),
    ] = None,
    warmup: o.Warmup = None,
    command_name: o.Names = None,
    param: o.Param = None,
    env: o.Env = None,
    shell: o.Shell = None,
    no_shell: Annotated[bool, o.option("-N", None, "Short for --shell none.")] = False,
    input: o.Input = None,
    output: Annotated[
        o.Texts,
        o.option("--output", "WHERE", "Send stdout to a file, null, pipe or inherit (discarded)."),
    ] = None,
    show_output: o.ShowOutput = False,
    same_output: Annotated[
        bool, o.option("--same-output", None, "Refuse variants whose stdout differs.")
    ] = False,
    timeout: o.Timeout = None,
    ok_exit: o.OkExit = None,
    setup: o.Setup = None,
    cleanup: o.Cleanup = None,
    prepare: o.Prepare = None,
    conclude: o.Conclude = None,
    results: Annotated[
        o.Texts,
        o.option("--results", "FILE", "Read the results that each run writes here; - for stdout."),
    ] = None,
    extract: Annotated[
        o.Texts,
        o.option("--extract", "NAME=REGEX", "Take a number from each run's output. Repeatable."),
    ] = None,
    higher_is_better: o.HigherIsBetter = None,
    max_slowdown: o.MaxSlowdown = None,
    metric: o.Metrics = None,
    undecided: o.Undecided = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
    verbose: o.Verbose = False,
) -> None:
    """Compare commands, in alternating blocks on a pinned core.

    \b
    Example:
      abstat compare ./a ./b --blocks 30
    """
    from abstat import session as measuring
    from abstat.cli.destination import Output
    from abstat.cli.progress import progress_line
    from abstat.measure.commands.runner import CommandOptions
    from abstat.model.specs import BenchmarkSpec, parse_params, variant_specs

    if runs and (blocks or runs_per_block):
        raise AbstatError("--runs sets --blocks and --runs-per-block; give it or them")
    destination = Output(format, export)
    plan = plan_from(
        confidence=confidence,
        seed=seed,
        blocks=blocks or runs,
        max_time=max_time,
        precision=precision,
        max_slowdown=max_slowdown,
        metric=metric,
        undecided=undecided,
    )
    spec = BenchmarkSpec(
        "compare",
        variant_specs(
            commands,
            env or (),
            name=command_name,
            setup=setup,
            cleanup=cleanup,
            prepare=prepare,
            conclude=conclude,
            input=input,
            output=output,
            results=results,
        ),
        params=parse_params(param or ()),
        options=CommandOptions(
            warmup,
            1 if runs else runs_per_block,
            duration(timeout, "--timeout"),
            exit_codes(ok_exit),
            same_output,
        ),
        shell="none" if no_shell else shell,
        slice=slice,
        extract=tuple(extract or ()),
        higher_is_better=tuple(higher_is_better or ()),
    )
    with progress_line(wanted=not show_output) as progress:
        report = measuring.compare(spec, measuring.Settings(plan, cpu, show_output, progress))
    destination.finish(report, verbose=verbose)
