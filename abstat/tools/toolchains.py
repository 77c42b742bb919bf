"""What the harnesses of Go and cargo share, since abstat builds their programs itself."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from abstat.errors import AbstatError

# Both Go's and Rust's regular expressions give these a meaning. Rust's refuse `re.escape`'s "\ ".
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_DIGEST_LENGTH = 12


def words_of(key: str, text: str) -> list[str]:
    """The words in the value of a suite's key, split as a shell would."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise AbstatError(f"{key} = {text!r}: {str(error).lower()}") from None


def value_of(key: str, flag: str, rest: Iterator[str]) -> str:
    """A flag's value, which follows its "=" or is the next of the words."""
    _, equals, attached = flag.partition("=")
    value = attached if equals else next(rest, None)
    if value is None:
        raise AbstatError(f"{key}: {flag} needs a value")
    return value


def build_folder(key: str, text: str) -> str:
    """Where a build leaves its files, below the suite's folder.

    Each text has its own, since a suite may build twice with different flags. The dot hides it from
    Go's `./...`.
    """
    digest = hashlib.sha256(os.fsencode(text)).hexdigest()
    return f".abstat-{key}-{digest[:_DIGEST_LENGTH]}"


def read_built(path: Path, key: str) -> str:
    """The text of a file that the build should have written."""
    try:
        return path.read_text(errors="surrogateescape")
    except FileNotFoundError:
        raise AbstatError(f"the programs of `{key}` have not been built: no {path}") from None


def requiring(tool: str, advice: str) -> str:
    """A shell command that ends the build with this advice, unless the tool is installed."""
    message = shlex.quote(f"{tool} is not on the PATH. {advice}")
    return f"command -v {tool} >/dev/null || {{ echo {message} >&2; exit 127; }}"


def package_label(directory: str, suite_folder: Path, otherwise: str) -> str:
    """What a package is called in rows' names: its folder, which is "" for the suite's own.

    It depends on no other package, so that adding one renames no row.
    """
    package = Path(directory).resolve()
    suite = suite_folder.resolve()
    if package == suite:
        return ""
    if package.is_relative_to(suite):
        return str(package.relative_to(suite))
    return otherwise


def qualified(label: str, name: str) -> str:
    """A row's name: the benchmark's own, after the label of its program if that has one."""
    if label:
        return f"{label}:{name}"
    return name


def literal(text: str) -> str:
    """A regular expression for Go or Rust that matches this text."""
    return _SPECIAL.sub(r"\\\g<0>", text)
