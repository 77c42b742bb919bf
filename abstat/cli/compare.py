from typing import Annotated

import typer

from abstat.cli import options as o
from abstat.errors import AbstatError


def compare(
    context: typer.Context,
    commands: Annotated[
        list[str], o.arguments("A B [C...]", "Commands; the first is the baseline.")
    ],
    *,
    sampling: o.Sampling,
    precision: o.Precision = None,
    explain: o.Explain = None,
    runs: Annotated[
        o.Whole,
        o.option("--runs -r", "N", "Short for --blocks N --runs-per-block 1.", min=2, max=10**7),
    ] = None,
    flags: o.CommandFlags,
    pair: o.PairedBy = None,
    no_shell: Annotated[bool, o.option("-N", None, "Short for --shell none.")] = False,
    gating: o.Gating,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Compare commands, in alternating blocks on a pinned core.

    \b
    Example:
      abstat compare ./a ./b --blocks 30
    """
    from abstat.cli.destination import Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import benchmark_from, settings_from, words_to_pair
    from abstat.model.specs import CommandSpec

    if runs:
        if "blocks" in sampling or "runs_per_block" in flags:
            raise AbstatError("--runs sets --blocks and --runs-per-block; give it or them")
        sampling["blocks"] = runs
        flags["runs_per_block"] = 1
    if no_shell:
        if flags.get("shell", "none") != "none":
            raise AbstatError("-N forbids a shell; give it or --shell")
        flags["shell"] = "none"
    if len(commands) == 1 and "serve" in flags:  # one load, for each of the servers
        commands = commands * len(flags["serve"] or ())
    destination = Destination(printing)
    settings = settings_from(sampling, gating, precision=precision, explain=explain)
    if pair and ("results" not in flags or len(commands) > 2 or "params" in flags):
        raise AbstatError("--pair needs --results, and one or two commands with no --param")
    spec = benchmark_from(
        CommandSpec, commands, flags, name="compare", named=False, pair=words_to_pair(pair)
    )
    with live_session(context, settings, destination) as session:
        report = session.compare(spec)
    destination.finish(report, verbose=verbose)
