"""The variants of `abstat suite`. A configuration is one way to build and run the working tree."""

import itertools
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from abstat.errors import AbstatError
from abstat.measure import shell
from abstat.model.expansion import filled, filled_text
from abstat.model.record import distinct
from abstat.model.specs import Spec
from abstat.model.values import DistinctVariables, Parameters
from abstat.project.building.builds import WORKING_TREE
from abstat.project.project import Project
from abstat.project.suite.definition import Definition
from abstat.tools.known import tool_for

_MOST = 32  # configurations, each of which has a build
_ONCE_OR_FOR_EACH = ("python", "install", "build")


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """What one variant has in place of the suite's own settings. Texts may hold {NAME}."""

    name: str
    parameters: Mapping[str, str]
    env: Mapping[str, str]
    python: str | None = None
    install: str | None = None
    build: str | None = None

    def applied_to(self, project: Project) -> Project:
        """The project as this variant builds and runs it."""
        own = project.suite.settings
        env = {self._filled(name): self._filled(value) for name, value in self.env.items()}
        suite = project.suite.with_settings(
            python=self._filled(self.python or own.python or "") or None,
            build=self._filled(self.build or own.build or "") or None,
        )
        definitions = {name: self._in(each, env) for name, each in suite.definitions.items()}
        return replace(
            project,
            suite=replace(suite, definitions=definitions),
            variables=env,
            more_packages=tuple(shlex.split(self._filled(self.install or ""))),
        )

    def check_flags_have_an_effect(self, project: Project) -> None:
        """Refuse a flag that would give variants which are all alike."""
        tools = [each.spec.tool for each in project.suite.definitions.values()]
        may_use_python = any(not key or tool_for(key).interpreter == "python" for key in tools)
        if (self.python or self.install) and not may_use_python:
            raise AbstatError(
                "--python and --install are for Python, which this suite does not run"
            )
        texts = repr((self.env, self.python, self.install, self.build, project.suite.table))
        for name in self.parameters:
            if f"{{{name}}}" not in texts:
                raise AbstatError(
                    f"--param {name}: {{{name}}} appears in no flag, and nowhere in the suite"
                )

    def _filled(self, text: str) -> str:
        return filled_text(text, self.parameters)

    def _in(self, definition: Definition, env: Mapping[str, str]) -> Definition:
        variant = filled(definition.spec.variants[0], self.parameters)
        variant = variant.model_copy(update={"env": {**variant.env, **env}})
        params = definition.spec.params
        unfilled = {name: params[name] for name in params if name not in self.parameters}
        spec = definition.spec.model_copy(update={"variants": (variant,), "params": unfilled})
        return replace(definition, spec=spec)


class VariedFlags(Spec):
    """The flags of `abstat suite` that make its variants."""

    params: Parameters = Field(default_factory=dict)
    env: DistinctVariables = Field(default_factory=dict)
    python: tuple[str, ...] = ()
    install: tuple[str, ...] = ()
    build: tuple[str, ...] = ()

    def configurations(self) -> list[Configuration]:
        """One for each repeat of a flag, with each combination of the parameters' values."""
        repeats = self._repeats()
        if len(repeats) * math.prod(map(len, self.params.values())) > _MOST:
            raise AbstatError(f"the flags give more than {_MOST} variants, each with its own build")
        for packages in self.install:
            shell.split(packages, "--install")  # to refuse unbalanced quotes now
        configurations = []
        for own, values in itertools.product(repeats, itertools.product(*self.params.values())):
            parameters = dict(zip(self.params, values, strict=True))
            name = self._name_of(own, parameters)
            configurations.append(
                Configuration(name=name, parameters=parameters, env=self.env, **own)
            )
        names = distinct(each.name for each in configurations)
        return [replace(each, name=name) for each, name in zip(configurations, names, strict=True)]

    def _repeats(self) -> list[dict[str, str]]:
        given: dict[str, Sequence[str]] = {flag: getattr(self, flag) for flag in _ONCE_OR_FOR_EACH}
        count = max(1, *map(len, given.values()))
        for flag, values in given.items():
            if 1 < len(values) < count:
                raise AbstatError(
                    f"--{flag} is given {len(values)} times; give it once, or once for each of "
                    f"the {count} variants"
                )
        return [
            {flag: values[number % len(values)] for flag, values in given.items() if values}
            for number in range(count)
        ]

    def _name_of(self, own: Mapping[str, str], parameters: Mapping[str, str]) -> str:
        """All that tells a variant from the others."""
        parts = [
            f"Python {value}" if flag == "python" else value
            for flag, value in own.items()
            if len(getattr(self, flag)) > 1
        ]
        parts += map("=".join, parameters.items())
        return ", ".join(parts) or WORKING_TREE.name
