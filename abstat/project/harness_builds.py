"""The commands with which abstat builds the programs of a harness, such as Go's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.model.specs import BenchmarkSpec, HarnessSuiteSpec
from abstat.project.build_cache import shapes_builds
from abstat.tools.known import harnesses

# These look like a toolchain's variables, but only a program that is running reads them.
_READ_WHEN_RUN = {
    "GODEBUG",
    "GOGC",
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "GOTRACEBACK",
    "LD_PRELOAD",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "RUST_MIN_STACK",
}


@dataclass(frozen=True)
class HarnessBuild:
    """One command that builds a harness's programs."""

    key: str  # as the suite has it, which stands for the command in messages
    command: str
    env: Mapping[str, str]  # the benchmark's own variables


def harness_builds(specs: Sequence[BenchmarkSpec]) -> list[HarnessBuild]:
    """What these benchmarks need to have built. Those with the same command share one build."""
    builds: dict[str, HarnessBuild] = {}
    for spec in specs:
        if not isinstance(spec, HarnessSuiteSpec):
            continue
        (variant,) = spec.variants
        command = harnesses()[spec.tool].build_command(variant.text)
        if command is None:
            continue
        build = HarnessBuild(key_of(spec), command, variant.env)
        first = builds.setdefault(command, build)
        _check_can_share(spec.name, first, build)
    return list(builds.values())


def key_of(spec: HarnessSuiteSpec) -> str:
    """The line of a suite that says what this benchmark runs, such as `go = './...'`."""
    return f"{spec.tool} = {spec.variants[0].text!r}"


def _check_can_share(name: str, first: HarnessBuild, other: HarnessBuild) -> None:
    for variable in sorted({*first.env, *other.env} - _READ_WHEN_RUN):
        if shapes_builds(variable) and first.env.get(variable) != other.env.get(variable):
            raise AbstatError(
                f"{name}: env gives {variable} two values for {other.key}, which is built only "
                "once. Give them one value, or check them one at a time with --filter"
            )
