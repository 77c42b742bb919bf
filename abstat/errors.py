"""The errors that users see."""


class AbstatError(Exception):
    """A fault in the input or the surroundings. Its message names the cause."""


class CandidateBuildError(AbstatError):
    """The revision under test does not build, which `git bisect` must skip."""


class NothingJudged(AbstatError):
    """There is a gate, and no benchmark has both sides."""


def explained(error: AbstatError | OSError) -> str:
    """An error's message, as a user should see it."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
