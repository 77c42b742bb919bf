"""Questions for a git repository. None of them changes its tree, index or refs."""

import functools
import os
import subprocess
from pathlib import Path

from abstat.errors import AbstatError

# Git sets these for its hooks. They would point every build at the user's repository.
_HOOK_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
)


def clean_environment() -> dict[str, str]:
    """abstat's environment, less the variables that tie git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


class Repository:
    """Runs git in the folder `top`, with these variables added to its environment."""

    def __init__(self, top: Path, **variables: str) -> None:
        self.top = top
        self._variables = variables
        self.fact = functools.cache(functools.partial(self.run, "rev-parse"))  # that cannot change

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        """The repository whose working tree holds this folder."""
        top = cls(folder).run("rev-parse", "--show-toplevel")
        return cls(Path(top))

    def with_variables(self, top: Path | None = None, /, **variables: str) -> "Repository":
        """The same repository with more variables, and perhaps run from another folder."""
        return Repository(top or self.top, **(self._variables | variables))

    def _output(self, *arguments: str, input: str = "") -> bytes:
        env = {**clean_environment(), "GIT_OPTIONAL_LOCKS": "0", **self._variables}
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.top,
                env=env,
                input=os.fsencode(input),
                capture_output=True,
            )
        except FileNotFoundError:
            raise AbstatError("git is needed, and was not found") from None
        if done.returncode:
            # Settings, as in `-c key=value`, come before the subcommand.
            subcommand = next(word for word in arguments if word != "-c" and "=" not in word)
            reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise AbstatError(f"git {subcommand}: {reason}")
        return done.stdout

    def run(self, *arguments: str, input: str = "") -> str:
        """What a git command prints. Its failure is an error."""
        return os.fsdecode(self._output(*arguments, input=input)).removesuffix("\n")

    def try_run(self, *arguments: str) -> str | None:
        """What a git command prints, or None if it fails."""
        try:
            return self.run(*arguments)
        except AbstatError:
            return None

    def listing(self, subcommand: str, *arguments: str) -> list[str]:
        """The items that a subcommand lists, whatever characters their paths hold."""
        items = self.run(subcommand, "-z", *arguments).split("\0")
        return [item for item in items if item]

    def file_at(self, revision: str, path: Path) -> bytes | None:
        """A file's contents in a commit or a tree, or None if it is not there."""
        try:
            return self._output("cat-file", "blob", f"{revision}:{path.as_posix()}")
        except AbstatError:
            return None

    def commit(self, revision: str) -> str | None:
        """The hash of the commit that a revision names, or None."""
        return self.try_run(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )

    def resolve(self, revision: str) -> str:
        """The hash of a revision that the user named. A branch may be only the remote's."""
        commit = self.commit(revision) or self.commit(f"refs/remotes/{self.remote()}/{revision}")
        if commit:
            return commit
        message = f"{revision!r} is not a revision in this repository."
        if self.has_remote():
            message += f" If it exists elsewhere, {self.fetch_advice()}"
        raise AbstatError(message)

    def is_dirty(self) -> bool:
        """True if a tracked file has changes that are not committed."""
        return bool(self.try_run("status", "--porcelain", "--untracked-files=no"))

    def has_remote(self) -> bool:
        """True if there is anywhere to fetch from."""
        return bool(self.run("remote"))

    def remote(self) -> str:
        """The name of the main remote: origin, unless there are only others."""
        remotes = self.run("remote").split()
        if remotes and "origin" not in remotes:
            return remotes[0]
        return "origin"

    def fetch_advice(self, branch: str | None = None) -> str:
        """The end of a message, with the command that fetches a branch, or else the tags."""
        remote = self.remote()
        wanted = "--tags"
        if branch:
            wanted = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
        if self.run("rev-parse", "--is-shallow-repository") == "true":
            return f"this clone is shallow; run: git fetch --unshallow {remote} {wanted}"
        return f"run: git fetch {remote} {wanted}"
