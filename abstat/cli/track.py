from dataclasses import replace
from typing import Annotated

import typer

from abstat.cli import options as o
from abstat.cli.messages import mention
from abstat.errors import AbstatError


def track(
    context: typer.Context,
    *,
    to: Annotated[str, o.option("--to", "FILE", "The history to append to.")],
    command: Annotated[
        o.Text, o.arguments("[COMMAND]", "The project's suite, if left out.")
    ] = None,
    against: Annotated[
        o.Text,
        o.option("--against", "COMMAND", "A reference to run in turns with it, for a ratio."),
    ] = None,
    commits: Annotated[
        o.Text,
        o.option("--commits", "A..B", "Measure each commit of a range against a fixed one."),
    ] = None,
    builds: o.Builds = None,
    filter: o.Filter = None,
    sampling: o.Sampling,
    flags: o.TimingFlags,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Measure a command or the suite, and append to a history.

    \b
    Example:
      abstat track ./b --against ./a --to perf.jsonl
    """
    from abstat.cli.destination import Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import benchmark_from, pattern, settings_from
    from abstat.history import store
    from abstat.history.commits import track_commits
    from abstat.history.reading import trends_in
    from abstat.history.track import entry_of, track_command, track_suite
    from abstat.history.view import history_rendering
    from abstat.model.callers import build
    from abstat.model.specs import CommandSpec
    from abstat.project.project import ProjectFlags
    from abstat.project.suite.definition import Overrides

    destination = Destination(printing, [to])
    store.check_appendable(to)
    if commits is not None and against is not None:
        raise AbstatError("--against does not go with --commits, whose reference is a commit")
    of_a_project = command is None or commits is not None
    if of_a_project and flags.keys() - Overrides.model_fields.keys():
        raise AbstatError("hooks and the like need a command; a suite has its own, in abstat.toml")
    if flags.get("slice") and against is None and commits is None:
        raise AbstatError("--slice needs --against, for something to take turns with")
    if command is not None and filter is not None:
        raise AbstatError("--filter chooses among a suite's benchmarks, and a command is given")
    if builds is not None and not of_a_project:
        raise AbstatError("--builds keeps a suite's builds, and a command is given")
    project_flags = ProjectFlags(filter=pattern(filter), builds=builds)
    if of_a_project:
        project_flags = replace(project_flags, overrides=build(Overrides, flags, "flags"))
    if commits is not None:
        with live_session(context, settings_from(sampling)) as session:
            track_commits(
                commits, to, replace(project_flags, run=[command] if command else ()), session
            )
        destination.emit(history_rendering(trends_in(to, None, None, mention)))
        return
    with live_session(context, settings_from(sampling), destination) as session:
        if command is None:
            report = track_suite(project_flags, against, session)
        else:
            spec = benchmark_from(CommandSpec, [command], flags, name=command)
            report = track_command(spec, against, session)
    if report.record.ended == "complete":
        try:
            store.append(to, entry_of(report))
        except AbstatError as error:
            report = replace(report, record=replace(report.record, error=str(error)))
    destination.finish(report, verbose=verbose)
