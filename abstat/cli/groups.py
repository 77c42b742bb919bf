"""Letting a command take a whole group of flags as one parameter.

A group is a TypedDict of typer options. The command gets the flags that were given, under the
names of the spec's fields.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_args, get_type_hints, is_typeddict


def _members(group: type) -> dict[str, Any]:
    return get_type_hints(group, include_extras=True)


def _default(annotation: Any) -> bool | None:
    return False if get_args(annotation)[0] is bool else None


def _option(name: str, annotation: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=_default(annotation), annotation=annotation)


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that the user gave; the others are None."""
    return {key: value for key, value in flags.items() if value is not None}


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it, with a parameter for each flag."""
    groups: dict[str, dict[str, Any]] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_typeddict(parameter.annotation):
            groups[name] = _members(parameter.annotation)
            parameters += [_option(*member) for member in groups[name].items()]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        for name, members in groups.items():
            values = {member: flags.pop(member) for member in members}
            flags[name] = {k: v for k, v in values.items() if v is not _default(members[k])}
        command(**flags)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
