"""Sorts the arguments of `cargo bench` by where they go, since abstat builds and runs apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from abstat.errors import AbstatError
from abstat.tools.toolchains import value_of, words_of

# Those that take a value, from `cargo bench --help` in 1.95. Any other bare word is a filter.
_OPTIONS = {
    "--bench",
    "--bin",
    "--color",
    "--config",
    "--example",
    "--exclude",
    "--features",
    "--jobs",
    "--lockfile-path",
    "--manifest-path",
    "--package",
    "--profile",
    "--target",
    "--test",
    "-F",
    "-Z",
    "-j",
    "-p",
}
_REFUSED = {
    "--message-format": "abstat reads cargo's messages",
    "--no-run": "abstat runs the benchmarks",
    "--target-dir": "each revision must have its own",
}
_SELECT_TARGETS = {"--bench", "--bin", "--example", "--lib", "--test"}
_SELECT_ALL_TARGETS = {"--all-targets", "--benches", "--bins", "--examples", "--tests"}
_GLOB = re.compile(r"[*?\[]")


@dataclass
class CargoFlags:
    """The value of the suite's key `cargo`."""

    toolchain: list[str] = field(default_factory=list)  # rustup's, such as +nightly
    build: list[tuple[str, str | None]] = field(default_factory=list)  # each flag and its value
    filters: list[str] = field(default_factory=list)  # these narrow the listing
    run: list[str] = field(default_factory=list)  # every run of a program gets these

    @property
    def build_words(self) -> list[str]:
        """The flags for cargo itself."""
        words = []
        for flag, value in self.build:
            words.append(flag)
            if value is not None:
                words.append(value)
        return words

    @property
    def names_one_package(self) -> bool:
        """No revision can have a second package among these."""
        return self._names_one({"--package", "-p"}, {"--all", "--workspace"})

    @property
    def names_one_target(self) -> bool:
        """No revision can have a second target in a package."""
        return self._names_one(_SELECT_TARGETS, _SELECT_ALL_TARGETS)

    def _names_one(self, selecting: set[str], selecting_all: set[str]) -> bool:
        names = []
        for flag, value in self.build:
            if flag in selecting_all:
                return False
            if flag in selecting:
                names.append(value or "")
        return len(names) == 1 and not _GLOB.search(names[0])


def parse_flags(text: str) -> CargoFlags:
    """Sort the words of the key `cargo`, and refuse the flags that abstat cannot obey."""
    flags = CargoFlags()
    words = iter(words_of("cargo", text))
    for word in words:
        if word == "--":
            _add_harness_flags(flags, words)
        elif word.startswith("+"):
            flags.toolchain.append(word)
        elif word.startswith("-"):
            flags.build.append(_cargo_flag(word, words))
        else:
            flags.filters.append(word)
    return flags


def _cargo_flag(word: str, rest: Iterator[str]) -> tuple[str, str | None]:
    flag = word.partition("=")[0]
    if flag in _REFUSED:
        raise AbstatError(f"cargo: remove {flag}, since {_REFUSED[flag]}")
    if flag not in _OPTIONS:
        return word, None
    return flag, value_of("cargo", word, rest)


def _add_harness_flags(flags: CargoFlags, words: Iterator[str]) -> None:
    for word in words:
        if word == "--skip":
            flags.filters += [word, value_of("cargo", word, words)]
        elif word == "--exact" or word.startswith("--skip=") or not word.startswith("-"):
            flags.filters.append(word)
        elif word in ("--ignored", "--include-ignored", "--nocapture"):
            flags.run.append(word)
        elif word not in ("--bench", "--noplot"):  # which abstat gives anyway
            raise AbstatError(
                f"cargo: remove {word}, since abstat decides how the benchmarks run and report. "
                "After --, it takes filters, --exact, --skip, --ignored, --include-ignored and "
                "--nocapture"
            )
