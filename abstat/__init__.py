"""Is B faster than A, by how much, and how sure is that?"""

from typing import TYPE_CHECKING

from abstat.errors import AbstatError

if TYPE_CHECKING:
    from abstat.api import Result, compare, load

__version__ = "0.1.0"
__all__ = ["AbstatError", "Result", "__version__", "compare", "load"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `abstat --help` does not wait for numpy.
    if name in ("Result", "compare", "load"):
        from abstat import api

        return getattr(api, name)
    raise AttributeError(f"module 'abstat' has no attribute {name!r}")
