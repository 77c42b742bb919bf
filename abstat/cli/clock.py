from typing import Annotated

import typer

from abstat.cli import options as o


def clock(
    context: typer.Context,
    *,
    seconds: Annotated[str, o.option("--seconds", "N", "How long to watch (60).")] = "60",
    load: Annotated[
        bool, o.option("--load", None, "Keep the other cores busy in alternate phases.")
    ] = False,
    cpu: o.Cpu = None,
    printing: o.Printing,
) -> None:
    """Show what a core's frequency really does.

    \b
    Example:
      abstat clock --seconds 20 --load
    """
    from abstat.cli.destination import Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import settings_from
    from abstat.doctor.clock import ClockSpec, record_trace
    from abstat.doctor.clock_view import clock_rendering
    from abstat.model.callers import build

    spec = build(ClockSpec, {"seconds": seconds, "load": load}, "flags")
    destination = Destination(printing)
    with live_session(context, settings_from(cpu=cpu)) as session:
        trace, interrupted = record_trace(spec, session)
    destination.emit(clock_rendering(trace))
    if interrupted:
        raise KeyboardInterrupt
