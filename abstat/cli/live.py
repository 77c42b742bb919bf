"""A session that shows its progress on the terminal."""

import contextlib
from collections.abc import Iterator

import typer

from abstat.cli.destination import Destination
from abstat.cli.messages import mention
from abstat.cli.progress import progress_display
from abstat.machine.linux import Linux
from abstat.measure.progress import Activity
from abstat.model.pacing import Pacing
from abstat.model.specs import Settings
from abstat.session import Session


@contextlib.contextmanager
def live_session(
    context: typer.Context, settings: Settings, destination: Destination | None = None
) -> Iterator[Session]:
    """A session on the machine that the command line was run with, or else on this one."""
    machine, pacing = context.obj
    machine = machine or Linux()
    pacing = pacing or Pacing()
    with (
        destination.recording_errors() if destination else contextlib.nullcontext(),
        progress_display(pacing.log_interval, redraw=not settings.show_output) as display,
    ):
        checkpoints = destination.checkpoints() if destination else None
        yield Session(
            machine,
            settings,
            on_progress=display.show,
            on_checkpoint=checkpoints,
            announce=display.announce,
            warn=mention,
            pacing=pacing,
            activity=Activity(machine.now, display.name_activity),
        )
