"""Questions for a git repository. None of them changes its tree, index or refs."""

import os
import re
import subprocess
from pathlib import Path

from abstat.errors import AbstatError

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_CI_TARGETS = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH")
_MERGE_QUEUE = re.compile(r"refs/heads/gh-readonly-queue/(.+)/pr-\d+-\w+")
# Git sets these for its hooks. They would point every build at the user's repository.
_LOCAL_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCAL_VARIABLES}


class Repository:
    def __init__(self, top: Path, **variables: str) -> None:
        self.top, self._variables = top, variables

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        return cls(Path(cls(folder).run("rev-parse", "--show-toplevel")))

    def having(self, top: Path | None = None, /, **variables: str) -> "Repository":
        return Repository(top or self.top, **{**self._variables, **variables})

    def output(self, *arguments: str, input: str = "", **variables: str) -> bytes:
        env = {**clean_environment(), "GIT_OPTIONAL_LOCKS": "0", **self._variables, **variables}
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
            command = next(word for word in arguments if word != "-c" and "=" not in word)
            reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise AbstatError(f"git {command}: {reason}")
        return done.stdout

    def run(self, *arguments: str, input: str = "", **variables: str) -> str:
        return os.fsdecode(self.output(*arguments, input=input, **variables)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The answer, or None where git has none."""
        try:
            return self.run(*arguments)
        except AbstatError:
            return None

    def entries(self, *arguments: str) -> list[str]:
        return [
            entry for entry in self.run(arguments[0], "-z", *arguments[1:]).split("\0") if entry
        ]

    def file_at(self, commit: str, path: Path) -> bytes | None:
        try:
            return self.output("cat-file", "blob", f"{commit}:{path.as_posix()}")
        except AbstatError:
            return None

    def commit(self, revision: str) -> str | None:
        return self.ask(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )

    def trailers(self, key: str, base: str, head: str) -> list[str]:
        form = f"--format=%(trailers:key={key},valueonly,unfold)"
        return list(filter(None, (self.ask("log", form, f"{base}..{head}") or "").splitlines()))

    def is_dirty(self) -> bool:
        return bool(self.ask("status", "--porcelain", "--untracked-files=no"))

    @property
    def _remote(self) -> str:
        remotes = self.run("remote").split()
        return remotes[0] if remotes and "origin" not in remotes else "origin"

    def _fetch_command(self, branch: str | None = None) -> str:
        shallow = self.run("rev-parse", "--is-shallow-repository") == "true"
        remote = self._remote
        refspec = f" +refs/heads/{branch}:refs/remotes/{remote}/{branch}" if branch else " --tags"
        command = f"git fetch{' --unshallow' if shallow else ''} {remote}{refspec}"
        return f"{'this clone is shallow; ' if shallow else ''}run: {command}"

    def resolve(self, revision: str) -> str:
        if commit := self.commit(revision):
            return commit
        if commit := self.commit(f"refs/remotes/{self._remote}/{revision}"):
            return commit
        advice = f" If it exists elsewhere, {self._fetch_command()}" if self.run("remote") else ""
        raise AbstatError(f"{revision!r} is not a revision in this repository.{advice}")

    def _default_branches(self) -> list[str]:
        if queued := _MERGE_QUEUE.fullmatch(os.environ.get("GITHUB_REF", "")):
            return [queued[1]]
        if target := next(filter(None, map(os.environ.get, _CI_TARGETS)), None):
            return [target]
        remote = self._remote
        head = self.ask("symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD") or ""
        named = head.removeprefix(f"{remote}/")
        usual = [*_USUAL_BRANCHES, *filter(None, [self.ask("config", "init.defaultBranch")])]
        # A clone of one branch takes it for the default, and would compare it with itself.
        if named and (named in usual or self.commit(head) != self.commit("HEAD")):
            return [named, *usual]
        whole = "*" in (self.ask("config", f"remote.{remote}.fetch") or "")
        return [*usual, named] if named and whole else usual

    def _copies_of(self, branch: str) -> list[str]:
        """A branch as the remotes have it, or else the local one."""
        tracked = self.ask(
            "rev-parse", "--abbrev-ref", "--end-of-options", f"{branch}@{{upstream}}"
        )
        remote = [f"{self._remote}/{branch}", f"upstream/{branch}"]
        # A topic branch may track itself, or the branch that it came from.
        if tracked and (tracked := tracked.splitlines()[-1]).endswith(f"/{branch}"):
            remote.append(tracked)
        return list(filter(self.commit, remote)) or list(filter(self.commit, [branch]))

    def merge_base(self, branch: str | None, head: str = "HEAD") -> tuple[str, str]:
        """The name of the branch that work is merged into, and where `head` left it."""
        if self.commit(head) is None:
            raise AbstatError("this repository has no commits yet")
        names = [branch] if branch else self._default_branches()
        for name in names:
            if not (refs := self._copies_of(name)):
                continue
            bases = {ref: self.ask("merge-base", "--end-of-options", ref, head) for ref in refs}
            if not (found := [(ref, base) for ref, base in bases.items() if base]):
                raise AbstatError(
                    f"HEAD and {refs[0]} have no common history: {self._fetch_command(name)}"
                )
            # A fork's own copy may be stale, which would blame this work for others'; or it may
            # hold this very work, which would leave nothing to compare.
            if len(found) > 1 and found[0][1] == self.commit(head) and not self.is_dirty():
                del found[0]
            return min(
                found, key=lambda pair: int(self.run("rev-list", "--count", f"{pair[1]}..{head}"))
            )
        if not self.run("remote"):
            raise AbstatError(
                f"there is no branch {names[0]}; name the baseline: abstat check REVISION"
            )
        raise AbstatError(f"the branch {names[0]} is not here: {self._fetch_command(names[0])}")
