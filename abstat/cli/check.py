import re
from typing import Annotated

import typer

from abstat.cli import options as o
from abstat.cli.messages import announce, complain
from abstat.cli.parsing import duration, pattern, plan_from
from abstat.errors import AbstatError, CandidateBuildError


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise AbstatError(f"--shard: {text!r} should look like 2/8, counting from 1")
    return int(match[1]), int(match[2])


def check(
    revisions: Annotated[
        o.Texts,
        o.arguments("[BASE [CANDIDATE]]", "The merge base and the working tree, if left out."),
    ] = None,
    build: Annotated[o.Text, o.option("--build", "COMMAND", "How to build each revision.")] = None,
    run: Annotated[
        o.Texts, o.option("--run", "COMMAND", "A benchmark, in place of the suite's. Repeatable.")
    ] = None,
    max_slowdown: o.MaxSlowdown = None,
    metric: o.Metrics = None,
    undecided: o.Undecided = None,
    filter: o.Filter = None,
    shard: Annotated[o.Text, o.option("--shard", "I/N", "Run one share of the benchmarks.")] = None,
    blocks: o.Blocks = None,
    max_time: o.MaxTime = None,
    precision: o.Precision = None,
    confidence: o.Confidence = None,
    slice: o.Slice = False,
    cpu: o.Cpu = None,
    seed: o.Seed = None,
    timeout: o.Timeout = None,
    show_output: o.ShowOutput = False,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
    verbose: o.Verbose = False,
) -> None:
    """Gate a change: run the project's suite on two git revisions.

    The suite is in abstat.toml, or [tool.abstat] in pyproject.toml. The margin is 2% unless the
    suite or --max-slowdown gives another.

    \b
    Example:
      abstat check --build make --run './prog input'
    """
    from abstat.cli.destination import SKIP, Output
    from abstat.cli.progress import progress_line
    from abstat.project import check as workflow
    from abstat.session import Settings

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
    request = workflow.Request(
        revisions or (),
        build,
        run or (),
        slice,
        duration(timeout, "--timeout"),
        pattern(filter),
        _shard(shard),
    )
    try:
        with progress_line(wanted=not show_output) as progress:
            report = workflow.check(request, Settings(plan, cpu, show_output, progress), announce)
    except CandidateBuildError as error:
        if plan.undecided != "skip":
            raise
        complain(str(error))
        raise typer.Exit(SKIP) from None
    destination.finish(report, verbose=verbose)
