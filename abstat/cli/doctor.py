import typer

from abstat.cli import options as o


def doctor(
    context: typer.Context,
    *,
    max_time: o.MaxTime = None,
    cpu: o.Cpu = None,
    printing: o.Printing,
) -> None:
    """Say how far this machine's timings can be trusted. It changes nothing.

    \b
    Example:
      abstat doctor
    """
    from abstat.cli.destination import Destination
    from abstat.cli.live import live_session
    from abstat.cli.parsing import settings_from
    from abstat.doctor.examine import examine
    from abstat.doctor.view import doctor_rendering

    destination = Destination(printing)
    with live_session(context, settings_from(max_time=max_time, cpu=cpu)) as session:
        diagnosis = examine(session)
    destination.emit(doctor_rendering(diagnosis))
