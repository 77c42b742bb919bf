"""Is B faster than A, by how much, and how sure is that?"""

from typing import TYPE_CHECKING

from abstat.errors import AbstatError
from abstat.version import VERSION as __version__

if TYPE_CHECKING:
    from abstat.workflows.api import Result, compare

__all__ = ["AbstatError", "Result", "__version__", "compare"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `abstat --help` does not wait for numpy.
    if name in ("Result", "compare"):
        from abstat.workflows import api

        return getattr(api, name)
    raise AttributeError(f"module 'abstat' has no attribute {name!r}")
