"""Sorts the arguments of `go test` by where they go, since abstat builds and runs separately."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from abstat.errors import AbstatError
from abstat.tools.toolchains import value_of, words_of

# From `go help build` and `go help testflag`, in Go 1.26.
_BUILD_SWITCHES = {
    "a",
    "asan",
    "buildvcs",
    "cover",
    "linkshared",
    "modcacherw",
    "msan",
    "race",
    "trimpath",
    "work",
    "x",
}
_BUILD_OPTIONS = {
    "asmflags",
    "buildmode",
    "compiler",
    "covermode",
    "coverpkg",
    "gccgoflags",
    "gcflags",
    "installsuffix",
    "ldflags",
    "mod",
    "modfile",
    "overlay",
    "p",
    "pgo",
    "pkgdir",
    "tags",
    "toolexec",
}
_RUN_SWITCHES = {"benchmem", "failfast", "fullpath", "short", "v"}
_RUN_OPTIONS = {"memprofilerate", "parallel", "run", "shuffle", "skip", "timeout"}
_REFUSED = {
    "abstat decides how long each run is, and --max-time how many": {"benchtime", "count"},
    "abstat builds the programs, runs them and reads their output": {
        "c",
        "exec",
        "json",
        "list",
        "n",
        "o",
    },
    "abstat runs only benchmarks": {"fuzz", "fuzzminimizetime", "fuzztime"},
    "both revisions run many times, and nothing that they write is kept": {
        "artifacts",
        "blockprofile",
        "blockprofilerate",
        "coverprofile",
        "cpuprofile",
        "memprofile",
        "mutexprofile",
        "mutexprofilefraction",
        "outputdir",
        "trace",
    },
}


@dataclass
class GoFlags:
    """The value of the suite's key `go`."""

    packages: list[str] = field(default_factory=list)
    chdir: list[str] = field(default_factory=list)  # -C, which go wants before any other flag
    build: list[str] = field(default_factory=list)
    vet: str = "off"
    bench: str = "."
    cpus: list[int] = field(default_factory=list)
    run: list[str] = field(default_factory=list)  # as a test program spells them
    own: list[str] = field(default_factory=list)  # the program's, from after -args

    @property
    def names_one_package(self) -> bool:
        """No revision can have a second package among these."""
        if len(self.packages) > 1:
            return False
        return not any(_is_pattern(package) for package in self.packages)


def parse_flags(text: str) -> GoFlags:
    """Sort the words of the key `go`, and refuse the flags that abstat cannot obey."""
    flags = GoFlags()
    words = iter(words_of("go", text))
    for word in words:
        if word in ("-args", "--args"):
            flags.own = list(words)
        elif word.startswith("-"):
            _add_flag(flags, word, words)
        elif word.endswith(".go"):
            raise AbstatError(f"go: name the package of {word}, rather than its files")
        else:
            flags.packages.append(word)
    for word in flags.own:
        if word.startswith(("-test.", "--test.")):
            raise AbstatError(f"go: {word} is a flag of go test, so put it before -args")
    return flags


def _add_flag(flags: GoFlags, word: str, rest: Iterator[str]) -> None:
    flag = word.lstrip("-").removeprefix("test.")
    name = flag.partition("=")[0]
    for reason, names in _REFUSED.items():
        if name in names:
            raise AbstatError(f"go: remove -{name}, since {reason}")
    if name in _BUILD_SWITCHES:
        flags.build.append(f"-{flag}")
    elif name in _BUILD_OPTIONS:
        flags.build.append(f"-{name}={value_of('go', word, rest)}")
    elif name in _RUN_SWITCHES:
        flags.run.append(f"-test.{flag}")
    elif name in _RUN_OPTIONS:
        flags.run.append(f"-test.{name}={value_of('go', word, rest)}")
    elif name == "C":
        flags.chdir = ["-C", value_of("go", word, rest)]
    elif name == "vet":
        flags.vet = value_of("go", word, rest)
    elif name == "bench":
        flags.bench = value_of("go", word, rest)
    elif name == "cpu":
        flags.cpus = _cpus(value_of("go", word, rest))
    else:
        raise AbstatError(
            f"go: -{name} is not a flag of go test. If the benchmarks define it, put it after -args"
        )


def _cpus(text: str) -> list[int]:
    counts = set()
    for count in text.split(","):
        if not count.strip().isdecimal() or int(count) < 1:
            raise AbstatError(f"go: -cpu takes positive whole numbers, such as 1,4, not {text!r}")
        counts.add(int(count))
    return sorted(counts)


def _is_pattern(package: str) -> bool:
    """It may match several packages, by `go help packages`."""
    return "..." in package or package in ("all", "cmd", "std", "tool", "work")
