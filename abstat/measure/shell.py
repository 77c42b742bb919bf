"""From a command's text to a program and its arguments, with a shell only where one is needed."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence

from abstat.errors import AbstatError

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)

# These are matched against a command whose quoted parts are masked; see _unquoted.
_SHELL_SYNTAX = re.compile(
    r"""
      [|&;<>()$`*?\[\n]     # operators, expansions and globs
    | (?:^|\s)[~\#]         # a home folder or a comment
    | ^\s*[A-Za-z_]\w*=     # an assignment
    """,
    re.VERBOSE,
)
_BASH_SYNTAX = re.compile(
    r"""
      &> | \|&                              # both streams at once
    | [<>]\( | <<< | \[\[
    | \$Q                                   # $'text'
    | \{[^\s{}]*(?:,|\.\.)[^\s{}]*\}        # {a,b} and {1..3}
    | (?:^|[;&|]\s*)(?:source|time)[ ]
    """,
    re.VERBOSE,
)
_PIPE = re.compile(r"(?<![|>])\|(?!\|)")  # neither || nor >|
_BUILTINS = frozenset(
    ". : ! { alias case cd command eval exec exit export for if read set trap type "  # noqa: SIM905
    "ulimit umask unset until wait while".split()
)
_PLAIN_SHELLS = ("sh", "dash", "ash")
_SHELLS = (*_PLAIN_SHELLS, "bash", "zsh")


def _unquoted(command: str) -> str:
    """The command with each quoted part as one letter, or as `$` where the shell expands it."""

    def mask(match: re.Match[str]) -> str:
        quoted = match[0]
        expands = quoted.startswith('"') and ("$" in quoted or "`" in quoted)
        continues_a_line = quoted == "\\\n"
        if expands or continues_a_line:
            return "$"
        return "Q"

    return _QUOTED.sub(mask, command)


def _needs_bash(command: str) -> bool:
    return bool(_BASH_SYNTAX.search(_unquoted(command).strip()))


def _needs_shell(command: str) -> bool:
    bare = _unquoted(command).strip()
    if _SHELL_SYNTAX.search(bare):
        return True
    program = bare.split()[0]
    return program in _BUILTINS or _needs_bash(command)


def has_pipeline(command: str) -> bool:
    """True if a shell runs a pipeline for it: abstat's, or the one that it names itself."""
    program = os.path.basename(command.split()[0])
    if program not in _SHELLS:
        command = _unquoted(command)
    return bool(_PIPE.search(command))


def split(text: str, what: str) -> list[str]:
    """The words of a text, as a shell would split them. `what` names it in an error."""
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
    if choice == "none":
        return None
    if choice is not None and choice != "default":
        return _named_shell(commands, choice)
    if any(map(_needs_bash, commands)):
        return ["bash"]
    if choice == "default" or any(map(_needs_shell, commands)):
        return ["/bin/sh"]
    return None


def _named_shell(commands: Sequence[str], choice: str) -> list[str]:
    shell = split(choice, "--shell")
    if os.path.basename(shell[0]) not in _PLAIN_SHELLS:
        return shell
    for command in commands:
        if "&>" in _unquoted(command):
            raise AbstatError(
                f"--shell {choice}: '&>' in {command!r} would put the command in the "
                "background and time nothing; use --shell bash, or '>file 2>&1'"
            )
    return shell


def arguments(command: str, shell: Sequence[str] | None) -> list[str]:
    """The argv that runs a command: in this shell, or with none directly."""
    if shell:
        return [*shell, "-c", command]
    return split(command, "a command")


def locate(program: str, env: Mapping[str, str], directory: str) -> str | None:
    """Where a child with this environment and directory finds the program."""
    if "/" in program:
        return os.path.join(directory, program)
    folders = [os.path.join(directory, folder) or "." for folder in os.get_exec_path(env)]
    return shutil.which(program, path=os.pathsep.join(folders))


def find(program: str, env: Mapping[str, str], directory: str) -> str:
    """Locate a program, or raise if it is not on the PATH."""
    found = locate(program, env, directory)
    if found:
        return found
    message = f"{program!r}: command not found"
    if os.path.isfile(os.path.join(directory, program)):
        message += f"; try ./{program}"
    raise AbstatError(message)
