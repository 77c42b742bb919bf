"""Running a package's benchmarks by `go test` itself, which is also the only way to list them."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.go.building import GoBuild, TestProgram
from abstat.tools.go.own_code import using
from abstat.tools.handover import RUNNER, Handover
from abstat.tools.harness import BuiltProject, Command, ProgramFailed
from abstat.tools.protocol import Listing

# The user's flags follow these, and so override them.
_DEFAULTS = ("-test.run=^$", "-test.benchmem")

# None of these starts at a line's start, since a benchmark may print with no newline.
_RESULT = re.compile(r"(Benchmark(?![a-z])\S*) *\t *\d+(\t.*)?$", re.M)
_SKIPPED = re.compile(r"(?:\.go:\d+: (.*)\n)?--- SKIP: (Benchmark\S*)")
_FAILED = re.compile(r"--- FAIL: (Benchmark\S*)")
_ANNOUNCED = re.compile(r"^Benchmark\S*$", re.M)
_NO_ITERATIONS = re.compile(r"\b0\t *NaN ns/op")
_WITH_CORES = re.compile(r"(.*)-(\d+)")
_NANOSECONDS = re.compile(r"([\d.]+) ns/op")
_FIGURES = re.compile(r"(?<!\d)[1-9]\d*\t *[\d.]+ ns/op.*")


class _GoResult(NamedTuple):
    cores: int
    seconds: float | None  # None if the benchmark reports no time


def exactly(selector: str) -> str:
    """The pattern for one benchmark. Go matches each part between slashes by itself."""
    return "/".join(f"^{toolchains.literal(part)}$" for part in selector.split("/"))


def figures_in(text: str, selector: str, cores: int | None) -> str | None:
    """A benchmark's count and figures, whatever it printed between its name and them."""
    suffix = {None: r"(-\d+)?", 1: ""}.get(cores, f"-{cores}")
    name = re.search(rf"{re.escape(selector)}{suffix} *\t", text)
    figures = name and _FIGURES.search(text, name.end())
    return figures[0] if figures else None


def _seconds_in(figures: str | None) -> float | None:
    match = _NANOSECONDS.search(figures or "")
    return float(match[1]) * 1e-9 if match else None


def _top_level(selector: str) -> str:
    return selector.partition("/")[0]


def _unwanted_patterns(wanted: Mapping[str, str | None]) -> list[str]:
    """The patterns by which Go skips all that --filter cannot keep."""
    patterns = []
    for top_level, start in wanted.items():
        if start is None:
            patterns.append(exactly(top_level))
            continue
        above = top_level
        for part in filter(None, start.split("/")):
            patterns.append(f"{exactly(above)}/{_not_starting_with(part)}")
            above += f"/{part}"
    return patterns


def _not_starting_with(text: str) -> str:
    """Go's patterns cannot negate, so this lists each place at which a name can first differ."""
    ways = []
    for place, letter in enumerate(text):
        ways.append(f"{toolchains.literal(text[:place])}($|[^{letter}])")
    return f"^({'|'.join(ways)})"


class PackageByGo:
    """One package's benchmarks, as their author would run them."""

    def __init__(self, package: TestProgram, build: GoBuild, revision: BuiltProject) -> None:
        self._package = package
        self._build = build
        self._flags = build.flags
        self._revision = revision

    def wanted_by_filter(self) -> dict[str, str | None]:
        """For each benchmark function, how the sub-benchmarks that --filter may want must start."""
        if not self._revision.is_filtered:
            return {}
        argv = [self._package.program, "-test.list=^Benchmark", *self._flags.own]
        printed = self._revision.run(Command(argv), self._package.directory, may_hang=True)
        wanted = {}
        for name in _ANNOUNCED.findall(printed):
            either = map(self._revision.wanted_below, (name, self._row_name(name)))
            starts = [start for start in either if start is not None]
            wanted[name] = max(starts, key=len, default=None)
        return wanted

    def listing(self, wanted: Mapping[str, str | None]) -> Listing:
        """The rows that a brief run shows. That leaves out what `wanted_by_filter` rules out."""
        unwanted = _unwanted_patterns(wanted)
        if not self._flags.cpus:
            return self._listing_on(None, unwanted)
        listing = Listing()
        for cpus in self._flags.cpus:
            listing += self._listing_on(cpus, unwanted)
        return listing

    def times(self, rows: Sequence[ToolRow], seconds: float, *, alone: bool) -> dict[str, float]:
        """The seconds of an iteration of each row that gives a figure."""
        arguments = [f"-test.bench={exactly(rows[0].selector)}"] if alone else []
        if self._flags.cpus:
            arguments.append(f"-test.cpu={','.join({str(row.cores): 1 for row in rows})}")
        try:
            if not alone:
                wanted = self.wanted_by_filter()
                for own in {_top_level(row.selector) for row in rows}:
                    wanted[own] = wanted.get(own) or ""
                arguments += self._skipping(_unwanted_patterns(wanted))
            text = self._revision.run(self._go_test(seconds, arguments), may_hang=True)
        except ProgramFailed as failure:
            text = failure.stdout
        times = {row.name: _seconds_in(figures_in(text, row.selector, row.cores)) for row in rows}
        return {name: time for name, time in times.items() if time}

    def _go_test(
        self, seconds: float, arguments: Sequence[str], handover: Handover | None = None
    ) -> Command:
        flags = self._flags
        argv = ["go", "test", *flags.chdir, "-vet=off", *flags.build]
        env = {**self._build.variables, "TMPDIR": str(self._revision.scratch)}
        if handover:
            argv.append(f"-exec={RUNNER}")
            env |= handover.variables
        argv += [self._package.import_path, *_DEFAULTS, *flags.run, f"-test.bench={flags.bench}"]
        argv += [f"-test.benchtime={seconds:.9f}s", *arguments]
        return Command([*argv, "-args", *flags.own], env)

    def _skipping(self, patterns: Sequence[str]) -> list[str]:
        """The flag that skips these benchmarks, as well as those that the user skips."""
        if not patterns:
            return []
        users = [flag.partition("=")[2] for flag in self._flags.run if "-test.skip=" in flag]
        return [f"-test.skip={'|'.join([*users[-1:], *patterns])}"]

    def _run_briefly(
        self, cpus: int | None, unwanted: Collection[str]
    ) -> tuple[str, Mapping[str, str], dict[str, str]]:
        """What was printed, the variables that go added, and why each broken benchmark broke."""
        broken: dict[str, str] = {}
        while True:
            arguments = ["-test.v", *self._skipping([*unwanted, *map(exactly, broken)])]
            if cpus:
                arguments.append(f"-test.cpu={cpus}")
            handover = Handover(self._revision, then='exec "$@"')
            command = self._go_test(self._revision.brief, arguments, handover)
            try:
                text = self._revision.run(command, may_hang=True)
            except ProgramFailed as failure:
                culprit = _culprit_in(failure.stdout)
                if culprit is None or culprit in broken:
                    raise
                broken[culprit] = str(failure)
            else:
                variables = next(iter(handover.added_variables(command.env).values()), {})
                return text, variables, broken

    def _listing_on(self, cpus: int | None, unwanted: Collection[str]) -> Listing:
        text, variables, broken = self._run_briefly(cpus, unwanted)
        results = _results_in(text)
        left_out = [*unwanted, *map(exactly, broken)]
        # RunParallel sizes its batches by Go's previous run, which under a count is one iteration.
        # The batches are then so small that sharing them out costs more than a quick row does.
        parallel = using(
            "RunParallel", set(map(_top_level, results)), Path(self._package.directory)
        )
        rows = []
        unmeasured = {}
        for selector, result in results.items():
            name = self._row_name(selector, cpus)
            if result.seconds is None:
                unmeasured[name] = "it reports no ns/op"
                continue
            row = ToolRow(
                name=name,
                selector=selector,
                reference=result.seconds,
                program=self._package.program,
                directory=self._package.directory,
                arguments=self._arguments_for_one(selector, results, cpus),
                variables=variables,
                cores=result.cores,
                nearer_ways=self._nearer_ways(selector, results, left_out),
                is_parallel=_top_level(selector) in parallel,
                length_control="seconds" if _top_level(selector) in parallel else "iterations",
            )
            rows.append(row)
        skipped = {}
        for reason, selector in _SKIPPED.findall(text):
            skipped[self._row_name(selector, cpus)] = reason or "it called b.Skip"
        failed = {self._row_name(selector, cpus): why for selector, why in broken.items()}
        return Listing(rows=rows, skipped=skipped, unmeasured=unmeasured, failed=failed)

    def _row_name(self, selector: str, cpus: int | None = None) -> str:
        name = selector
        if _top_level(selector) != "Benchmark":  # which would leave no name
            name = selector.removeprefix("Benchmark")
        if cpus and len(self._flags.cpus) > 1:
            name += f"/cpu={cpus}"
        return toolchains.qualified(self._package.label, name)

    def _arguments(self, *own: str) -> tuple[str, ...]:
        return ("-test.paniconexit0", *_DEFAULTS, *self._flags.run, *own, *self._flags.own)

    def _arguments_for_one(
        self, selector: str, listed: Collection[str], cpus: int | None
    ) -> tuple[str, ...]:
        own = [f"-test.cpu={cpus}"] if cpus else []
        # The pattern for b.Run("a") also matches its sibling b.Run("a/b").
        if any(other.startswith(f"{selector}/") for other in listed):
            own.append(f"-test.skip={exactly(selector)}/.*")
        return self._arguments(*own)

    def _nearer_ways(
        self, selector: str, results: Mapping[str, _GoResult], left_out: Sequence[str]
    ) -> tuple[tuple[str, ...], ...]:
        """With the tool's count of cores: among its siblings, and then after the earlier too."""
        top_levels = list(dict.fromkeys(map(_top_level, results)))
        own = _top_level(selector)
        earlier = top_levels[: top_levels.index(own)]
        patterns = [exactly(own)]
        if earlier:  # each runs its own body, and none of its sub-benchmarks
            patterns.append(f"{exactly(own)}|^({'|'.join(earlier)})$/^$")
        common = [f"-test.cpu={results[selector].cores}"]
        common += self._skipping(left_out)
        return tuple(self._arguments(f"-test.bench={pattern}", *common) for pattern in patterns)


def _results_in(text: str) -> dict[str, _GoResult]:
    """The results of a verbose run, by the benchmarks' names without their count of cores."""
    results = {}
    for match in _RESULT.finditer(text):
        cores_by_name = {match[1]: 1}
        if parts := _WITH_CORES.fullmatch(match[1]):
            cores_by_name[parts[1]] = int(parts[2])
        # Go announces each by a line of its name, which a result that one merely logs would lack.
        announced = {name: text.rfind(f"{name}\n", 0, match.start()) for name in cores_by_name}
        latest = max(announced, key=announced.__getitem__)
        if announced[latest] >= 0:
            results[latest] = _GoResult(cores_by_name[latest], _seconds_in(match[2]))
    return results


def _panicked_in(text: str) -> str | None:
    """The benchmark that panicked, if Go had time to print its empty result and begin the next."""
    results = list(_RESULT.finditer(text))
    if not results or not _NO_ITERATIONS.search(results[-1][0]):
        return None
    announced: list[str] = _ANNOUNCED.findall(text[: results[-1].start()])
    if not announced:
        return None
    # A benchmark that skips late has an empty result too, but no frame in the panic's trace.
    frame = rf"\.{re.escape(_top_level(announced[-1]))}[.(]"
    return announced[-1] if re.search(frame, text[results[-1].end() :]) else None


def _culprit_in(text: str) -> str | None:
    """The first benchmark that Go says has failed, or that panicked, or else the last begun."""
    announced: list[str] = _ANNOUNCED.findall(text)
    failed = []
    for name in _FAILED.findall(text):
        parts = _WITH_CORES.fullmatch(name)
        failed.append(parts[1] if parts and name not in announced else name)
    for name in failed:
        if not any(other.startswith(f"{name}/") for other in failed):
            return str(name)
    return _panicked_in(text) or (announced[-1] if announced else None)
