from typing import Annotated

from abstat.cli import options as o
from abstat.cli.messages import mention


def history(
    file: Annotated[str, o.arguments("FILE", "A history written by abstat track.")],
    *,
    metric: Annotated[
        o.Text,
        o.option("--metric", "NAME", "What to judge (ratio if there is one, else cycles or wall)."),
    ] = None,
    filter: o.Filter = None,
    printing: o.Printing,
) -> None:
    """Draw each benchmark over time, and name its steps.

    \b
    Example:
      abstat history perf.jsonl
    """
    from abstat.cli.destination import Destination
    from abstat.cli.parsing import pattern
    from abstat.history.reading import trends_in
    from abstat.history.view import history_rendering

    destination = Destination(printing, [file])
    destination.emit(history_rendering(trends_in(file, metric, pattern(filter), mention)))
