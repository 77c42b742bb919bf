import re
from typing import Annotated, Literal

import typer

from abstat.cli import options as o
from abstat.cli.messages import complain
from abstat.errors import AbstatError, CandidateBuildError


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise AbstatError(f"--shard: {text!r} should look like 2/8, counting from 1")
    return int(match[1]), int(match[2])


def check(
    context: typer.Context,
    revisions: Annotated[
        o.Texts,
        o.arguments(
            "[BASE [CANDIDATE]]", "The merge base (also `...`) and the working tree, if left out."
        ),
    ] = None,
    *,
    build: Annotated[o.Text, o.option("--build", "COMMAND", "How to build each revision.")] = None,
    run: Annotated[
        o.Texts, o.option("--run", "COMMAND", "A benchmark, in place of the suite's. Repeatable.")
    ] = None,
    test: Annotated[
        o.Text, o.option("--test", "COMMAND", "The project's tests, which the candidate must pass.")
    ] = None,
    same_output: o.SameAnswers = None,
    serving: o.Serving,
    gating: o.Gating,
    filter: o.Filter = None,
    shard: Annotated[o.Text, o.option("--shard", "I/N", "Run one share of the benchmarks.")] = None,
    layouts: o.Layouts = None,
    builds: o.Builds = None,
    benchmarks_from: Annotated[
        Literal["candidate", "baseline", "own"] | None,
        o.option(
            "--benchmarks-from",
            "SIDE",
            "Whose edited benchmarks both run: candidate, baseline, own.",
        ),
    ] = None,
    measure_identical: Annotated[
        bool,
        o.option("--measure-identical", None, "Measure even the rows that run no changed code."),
    ] = False,
    only_list: Annotated[
        bool, o.option("--list", None, "Only list the rows, their costs, and which are touched.")
    ] = False,
    sampling: o.Sampling,
    precision: o.Precision = None,
    explain: o.Explain = None,
    slice: o.Slice = None,
    timeout: o.Timeout = None,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Gate a change: run the project's suite on two git revisions.

    The suite is in abstat.toml, or [tool.abstat] in pyproject.toml. With neither, it is what
    `abstat init` would find. The margin is 2% unless the suite or --max-slowdown gives another.

    \b
    Example:
      abstat check --build make --run './prog input'
    """
    from abstat.cli.destination import SKIP, Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import pattern, settings_from
    from abstat.model.callers import build as checked
    from abstat.project.check import check as check_project
    from abstat.project.listing import list_costs
    from abstat.project.project import ProjectFlags
    from abstat.project.suite.definition import Overrides
    from abstat.render.listing import listing_of

    destination = Destination(printing)
    settings = settings_from(
        sampling, gating, precision=precision, explain="failures" if explain is None else explain
    )
    for_all = {"slice": slice, "timeout": timeout, "same_output": same_output}
    overrides = checked(Overrides, for_all, "flags")
    flags = ProjectFlags(
        build=build,
        run=run or (),
        serving=serving,
        overrides=overrides,
        filter=pattern(filter),
        shard=_shard(shard),
        layouts=layouts,
        benchmarks_from=benchmarks_from,
        builds=builds,
        measure_identical=measure_identical,
        test=test,
        compares_answers=settings.min_speedup is not None,
    )
    if only_list:
        with live_session(context, settings) as session:
            report = list_costs(revisions or (), flags, session)
        if report.record.ended != "interrupted":
            destination.emit(listing_of(report), highlight=False)
        report.record.check_complete()
        return
    try:
        with live_session(context, settings, destination) as session:
            report = check_project(revisions or (), flags, session)
    except CandidateBuildError as error:
        if settings.undecided != "skip":
            raise
        complain(str(error))
        raise typer.Exit(SKIP) from None
    destination.finish(report, verbose=verbose)
