import os


def load_numpy_without_threads() -> None:
    """Its idle pool would spin beside the first blocks. Children must not inherit the setting."""
    variable = "OPENBLAS_NUM_THREADS"
    before = os.environ.get(variable)
    os.environ[variable] = "1"
    import numpy  # noqa: F401

    if before is None:
        del os.environ[variable]
    else:
        os.environ[variable] = before
