"""From a command's text to a program and its arguments, with a shell only where one is needed."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence

from abstat.errors import AbstatError

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[\n]|(?:^|\s)[~#]|^\s*[A-Za-z_]\w*=")
_BASH_SYNTAX = re.compile(
    r"&>|\|&|[<>]\(|<<<|\[\[|\$Q|\{[^\s{}]*(?:,|\.\.)[^\s{}]*\}|(?:^|[;&|]\s*)(?:source|time) "
)
_BUILTINS = frozenset(
    ". : ! { alias case cd command eval exec exit export for if read set trap type "  # noqa: SIM905
    "ulimit umask unset until wait while".split()
)
_PLAIN_SHELLS = ("sh", "dash", "ash")


def _unquoted(command: str) -> str:
    """The command with each quoted part as one letter, or as `$` where the shell expands it."""

    def mask(match: re.Match[str]) -> str:
        expands = match[0][0] == '"' and re.search(r"[$`]", match[0])
        return "$" if expands or match[0] == "\\\n" else "Q"

    return _QUOTED.sub(mask, command)


def _needs_bash(command: str) -> bool:
    return bool(_BASH_SYNTAX.search(_unquoted(command).strip()))


def _needs_shell(command: str) -> bool:
    bare = _unquoted(command).strip()
    return bool(_SHELL_SYNTAX.search(bare)) or bare.split()[0] in _BUILTINS or _needs_bash(command)


def has_pipeline(command: str) -> bool:
    """True if a shell runs a pipeline for it: abstat's, or the one that it names itself."""
    named = os.path.basename(command.split()[0]) in (*_PLAIN_SHELLS, "bash", "zsh")
    return bool(re.search(r"(?<![|>])\|(?!\|)", command if named else _unquoted(command)))


def split(text: str, what: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise AbstatError(f"{what}: cannot read {text!r}: {str(error).lower()}") from None
    if not words:
        raise AbstatError(f"{what} is empty")
    return words


def choose_shell(commands: Sequence[str], choice: str | None) -> list[str] | None:
    """The one shell for all of these commands, or None to run them directly."""
    if not all(command.strip() for command in commands):
        raise AbstatError("a command is empty")
    bash_only = next(filter(_needs_bash, commands), None)
    if choice == "none":
        return None
    if choice in (None, "default"):
        if bash_only:
            return ["bash"]
        return ["/bin/sh"] if choice or any(map(_needs_shell, commands)) else None
    shell = split(choice or "", "--shell")
    backgrounded = next((command for command in commands if "&>" in _unquoted(command)), None)
    if backgrounded and os.path.basename(shell[0]) in _PLAIN_SHELLS:
        raise AbstatError(
            f"--shell {choice}: '&>' in {backgrounded!r} would put the command in the "
            "background and time nothing; use --shell bash, or '>file 2>&1'"
        )
    return shell


def arguments(command: str, shell: Sequence[str] | None) -> list[str]:
    return [*shell, "-c", command] if shell else split(command, "a command")


def locate(program: str, env: Mapping[str, str], directory: str) -> str | None:
    """Where a child with this environment and directory finds the program."""
    if "/" in program:
        return os.path.join(directory, program)
    folders = (os.path.join(directory, folder) for folder in os.get_exec_path(env))
    return shutil.which(program, path=os.pathsep.join(folder or "." for folder in folders))


def find(program: str, env: Mapping[str, str], directory: str) -> str:
    if found := locate(program, env, directory):
        return found
    here = os.path.isfile(os.path.join(directory, program))
    raise AbstatError(f"{program!r}: command not found{f'; try ./{program}' if here else ''}")
