from typing import Annotated

from abstat.cli import options as o
from abstat.errors import AbstatError
from abstat.units import parse_duration

_SHORTEST, _LONGEST = 1, 86400


def clock(
    seconds: Annotated[str, o.option("--seconds", "N", "How long to watch (60).")] = "60",
    load: Annotated[
        bool, o.option("--load", None, "Keep the other cores busy in alternate phases.")
    ] = False,
    cpu: o.Cpu = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
) -> None:
    """Show what a core's frequency really does.

    \b
    Example:
      abstat clock --seconds 20 --load
    """
    from abstat.cli.destination import Output
    from abstat.cli.progress import progress_line
    from abstat.doctor.clock import record_trace
    from abstat.doctor.clock_view import clock_rendering
    from abstat.machine.linux import Host

    length = parse_duration(seconds, "--seconds")
    if not _SHORTEST <= length <= _LONGEST:
        raise AbstatError(f"--seconds should be from {_SHORTEST} to {_LONGEST}")
    destination = Output(format, export)
    with progress_line() as progress:
        trace, interrupted = record_trace(Host(), length, cpu, load=load, on_progress=progress)
    destination.emit(clock_rendering(trace))
    if interrupted:
        raise KeyboardInterrupt
