"""Running each variant's --build, before anything is measured."""

from collections.abc import Sequence

from abstat.errors import AbstatError
from abstat.measure.context import RunContext
from abstat.model.specs import BenchmarkSpec, CommandSpec


def build_commands(specs: Sequence[BenchmarkSpec], context: RunContext) -> None:
    """Run each variant's --build, once however many benchmarks share it."""
    command_specs = [spec for spec in specs if isinstance(spec, CommandSpec)]
    _check_builds_are_kept_apart(command_specs)
    builds = {}
    for spec in command_specs:
        for index, variant in enumerate(spec.variants):
            builds[index, variant.build] = (variant, spec.shell)
    for variant, shell in builds.values():
        context.hooks.run(variant.build, "--build", variant, shell)


def _check_builds_are_kept_apart(specs: Sequence[CommandSpec]) -> None:
    build_of: dict[object, str | None] = {}
    for spec in specs:
        for variant in spec.variants:
            run = (variant.text, variant.setup, variant.prepare, repr(variant.env))
            if build_of.setdefault(run, variant.build) != variant.build:
                raise AbstatError(
                    f"--build: {variant.text!r} would run only the last of its builds. Give each "
                    "its own path, as in --build 'make OUT=prog-{n}' './prog-{n}'"
                )
