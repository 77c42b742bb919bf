"""The commands with which abstat builds the programs of a harness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.build_cache import shapes_builds
from abstat.tools.known import tool_for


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
        (variant,) = spec.variants
        command = tool_for(spec.tool).build_command(variant.text)
        if command is None:
            continue
        build = HarnessBuild(key_of(spec), command, variant.env)
        first = builds.setdefault(command, build)
        _check_can_share(spec, first, build)
    return list(builds.values())


def key_of(spec: BenchmarkSpec) -> str:
    """The line of a suite that says what this benchmark runs."""
    return f"{spec.tool} = {spec.variants[0].text!r}"


def _check_can_share(spec: BenchmarkSpec, first: HarnessBuild, other: HarnessBuild) -> None:
    read_when_run = {"LD_PRELOAD", *tool_for(spec.tool).run_time_variables}
    for variable in sorted({*first.env, *other.env} - read_when_run):
        if shapes_builds(variable) and first.env.get(variable) != other.env.get(variable):
            raise AbstatError(
                f"{spec.name}: env gives {variable} two values for {other.key}, which is built "
                "only once. Give them one value, or check them one at a time with --filter"
            )
