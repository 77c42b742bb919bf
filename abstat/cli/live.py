"""A session that shows its progress on the terminal."""

import contextlib
from collections.abc import Iterator

import typer

from abstat.cli.destination import Destination
from abstat.cli.messages import announce
from abstat.cli.progress import progress_line
from abstat.machine.linux import Linux
from abstat.model.specs import Settings
from abstat.session import Session


@contextlib.contextmanager
def live_session(
    context: typer.Context, settings: Settings, destination: Destination | None = None
) -> Iterator[Session]:
    """On the machine that the command line was run with, or else on this one."""
    with progress_line(wanted=not settings.show_output) as on_progress:
        checkpoints = destination.checkpoints() if destination else None
        yield Session(context.obj or Linux(), settings, on_progress, announce, checkpoints)
