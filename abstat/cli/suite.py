from typing import Annotated

import typer

from abstat.cli import options as o


def suite(
    context: typer.Context,
    *,
    params: o.Params = None,
    env: Annotated[
        o.Texts, o.option("--env", "NAME=VALUE", "A variable, at build and at run. Repeatable.")
    ] = None,
    python: Annotated[
        o.Texts,
        o.option("--python", "PROGRAM", "The Python, or its version. Once, or once per variant."),
    ] = None,
    install: Annotated[
        o.Texts, o.option("--install", "PACKAGES", "More for pip to install. Likewise.")
    ] = None,
    build: Annotated[o.Texts, o.option("--build", "COMMAND", "How to build. Likewise.")] = None,
    pair: o.PairedBy = None,
    filter: o.Filter = None,
    layouts: o.Layouts = None,
    builds: o.Builds = None,
    same_output: o.SameAnswers = None,
    sampling: o.Sampling,
    precision: o.Precision = None,
    explain: o.Explain = None,
    slice: o.Slice = None,
    timeout: o.Timeout = None,
    gating: o.Gating,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Run the working tree's suite, alone or under several settings.

    The suite is the one that `abstat check` runs. The first variant is the baseline.

    \b
    Example:
      abstat suite --param level=2,3 --env 'CFLAGS=-O{level}'
    """
    from abstat.cli.destination import Destination
    from abstat.cli.groups import given
    from abstat.cli.live import live_session
    from abstat.cli.parsing import pattern, settings_from, words_to_pair
    from abstat.model.callers import build as checked
    from abstat.project.project import ProjectFlags
    from abstat.project.suite.configurations import VariedFlags
    from abstat.project.suite.definition import Overrides
    from abstat.project.whole_suite import run_suite

    destination = Destination(printing)
    settings = settings_from(sampling, gating, precision=precision, explain=explain)
    for_all = {"slice": slice, "timeout": timeout, "same_output": same_output}
    flags = ProjectFlags(
        overrides=checked(Overrides, for_all, "flags"),
        filter=pattern(filter),
        layouts=layouts,
        builds=builds,
    )
    varied = {"params": params, "env": env, "python": python, "install": install, "build": build}
    configurations = checked(VariedFlags, given(varied), "flags").configurations()
    words = words_to_pair(pair)
    with live_session(context, settings, destination) as session:
        report = run_suite(configurations, words, flags, session)
    destination.finish(report, verbose=verbose)
