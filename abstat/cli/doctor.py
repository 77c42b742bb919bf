from abstat.cli import options as o
from abstat.cli.parsing import plan_from


def doctor(
    max_time: o.MaxTime = None,
    cpu: o.Cpu = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
) -> None:
    """Say how far this machine's timings can be trusted. It changes nothing.

    \b
    Example:
      abstat doctor
    """
    from abstat.cli.destination import Output
    from abstat.cli.progress import progress_line
    from abstat.doctor.examine import examine
    from abstat.doctor.view import doctor_rendering
    from abstat.session import Settings

    destination, plan = Output(format, export), plan_from(max_time=max_time)
    with progress_line() as progress:
        diagnosis = examine(Settings(plan, cpu, on_progress=progress))
    destination.emit(doctor_rendering(diagnosis))
