"""The steps of a build, among them those that make the programs of a harness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from abstat.errors import AbstatError
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.build_cache import shapes_builds
from abstat.tools.known import tool_for


@dataclass(frozen=True)
class BuildStep:
    """One shell command of a build."""

    command: str
    shown: str  # what a message calls the command
    env: Mapping[str, str] = field(default_factory=dict)  # added to the build's
    hint: str | None = None  # for when the command fails
    is_harness: bool = False


def harness_builds(specs: Sequence[BenchmarkSpec]) -> list[BuildStep]:
    """What these benchmarks need to have built. Those with the same command share one build."""
    builds: dict[str, BuildStep] = {}
    for spec in specs:
        (variant,) = spec.variants
        command = tool_for(spec.tool).build_command(variant.text)
        if command is None:
            continue
        build = BuildStep(command, line_of(spec), variant.env, is_harness=True)
        first = builds.setdefault(command, build)
        _check_can_share(spec, first, build)
    return list(builds.values())


def line_of(spec: BenchmarkSpec) -> str:
    """The line of a suite that says what this benchmark runs."""
    return f"{spec.tool} = {spec.variants[0].text!r}"


def _check_can_share(spec: BenchmarkSpec, first: BuildStep, other: BuildStep) -> None:
    read_when_run = {"LD_PRELOAD", *tool_for(spec.tool).run_time_variables}
    for variable in sorted({*first.env, *other.env} - read_when_run):
        if shapes_builds(variable) and first.env.get(variable) != other.env.get(variable):
            raise AbstatError(
                f"{spec.name}: env gives {variable} two values for {other.shown}, which is built "
                "only once. Give them one value, or check them one at a time with --filter"
            )
