from dataclasses import replace
from typing import Annotated

from abstat.cli import options as o
from abstat.cli.messages import announce
from abstat.cli.parsing import duration, exit_codes, pattern, plan_from
from abstat.errors import AbstatError


def track(
    to: Annotated[str, o.option("--to", "FILE", "The history to append to.")],
    command: Annotated[
        o.Text, o.arguments("[COMMAND]", "The project's suite, if left out.")
    ] = None,
    against: Annotated[
        o.Text,
        o.option("--against", "COMMAND", "A reference to run in turns with it, for a ratio."),
    ] = None,
    filter: o.Filter = None,
    blocks: o.Blocks = None,
    max_time: o.MaxTime = None,
    confidence: o.Confidence = None,
    slice: o.Slice = False,
    cpu: o.Cpu = None,
    seed: o.Seed = None,
    runs_per_block: o.RunsPerBlock = None,
    warmup: o.Warmup = None,
    command_name: o.Names = None,
    env: o.Env = None,
    shell: o.Shell = None,
    input: o.Input = None,
    show_output: o.ShowOutput = False,
    timeout: o.Timeout = None,
    ok_exit: o.OkExit = None,
    setup: o.Setup = None,
    cleanup: o.Cleanup = None,
    prepare: o.Prepare = None,
    conclude: o.Conclude = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
    verbose: o.Verbose = False,
) -> None:
    """Measure a command or the suite, and append to a history.

    \b
    Example:
      abstat track ./b --against ./a --to perf.jsonl
    """
    from abstat.cli.destination import Output
    from abstat.cli.progress import progress_line
    from abstat.history import store as history_file
    from abstat.history.track import entry_of, measure_once
    from abstat.measure.commands.runner import CommandOptions
    from abstat.model.specs import BenchmarkSpec, variant_specs
    from abstat.project.check import Request
    from abstat.session import Settings

    destination = Output(format, export, [to])
    history_file.check_appendable(to)
    plan = plan_from(confidence=confidence, seed=seed, blocks=blocks, max_time=max_time)
    request = Request(slice=slice, timeout=duration(timeout, "--timeout"), filter=pattern(filter))
    hooks = {"setup": setup, "cleanup": cleanup, "prepare": prepare, "conclude": conclude}
    described = (runs_per_block, warmup, command_name, env, shell, input, ok_exit, *hooks.values())
    if command is None and any(value is not None for value in described):
        raise AbstatError("hooks and the like need a command; a suite has its own, in abstat.toml")
    if slice and against is None:
        raise AbstatError("--slice needs --against, for something to take turns with")
    spec = None
    if command is not None:
        (variant,) = variant_specs([command], env or (), name=command_name, input=input, **hooks)
        options = CommandOptions(warmup, runs_per_block, request.timeout, exit_codes(ok_exit))
        spec = BenchmarkSpec(
            variant.name or command, (variant,), options=options, shell=shell, slice=slice
        )
    with progress_line(wanted=not show_output) as progress:
        report = measure_once(
            spec, against, request, Settings(plan, cpu, show_output, progress), announce
        )
    if report.record.ended == "complete":
        try:
            history_file.append(to, entry_of(report))
        except AbstatError as error:
            report = replace(report, record=replace(report.record, error=str(error)))
    destination.finish(report, verbose=verbose)
