from abstat.cli import options as o


def init(*, printing: o.Printing) -> None:
    """Find the project's benchmarks, and write abstat.toml.

    It lists the benchmarks that it finds for each tool that it knows. `check` finds the
    same by itself, so the file is needed only to change something.

    \b
    Example:
      abstat init
    """
    from abstat.cli.destination import Destination
    from abstat.project.suite.init import write_suite

    destination = Destination(printing)
    destination.emit(write_suite(), highlight=False)
