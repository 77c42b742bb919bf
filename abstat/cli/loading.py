"""Loading the numerical libraries."""

import os


def load_numerics_without_threads() -> None:
    """numpy and scipy each start a thread pool, which would spin beside the first blocks."""
    variable = "OPENBLAS_NUM_THREADS"
    before = os.environ.get(variable)
    os.environ[variable] = "1"
    import abstat.stats.special  # noqa: F401

    # The programs under test must not inherit the setting.
    if before is None:
        del os.environ[variable]
    else:
        os.environ[variable] = before
