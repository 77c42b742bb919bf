"""abstat history: from a file to each benchmark's trend."""

import gc
import re
from collections.abc import Callable

from abstat.errors import AbstatError
from abstat.history import store as history_file
from abstat.history.entries import Trend
from abstat.history.trends import trend_of


def trends_in(
    file: str, metric: str | None, pattern: re.Pattern[str] | None, mention: Callable[[str], None]
) -> list[Trend]:
    """The trend of each benchmark in a history file that the pattern matches."""
    collecting = gc.isenabled()
    gc.disable()  # a long history makes millions of objects, none of them in a cycle
    try:
        benchmarks = history_file.read(file, mention)
        if pattern and not any(map(pattern.search, benchmarks)):
            raise AbstatError(f"--filter {pattern.pattern!r} matches no benchmark")
        return [
            trend_of(name, courses, metric)
            for name, courses in benchmarks.items()
            if pattern is None or pattern.search(name)
        ]
    finally:
        if collecting:
            gc.enable()
