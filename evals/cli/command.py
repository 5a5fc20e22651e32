"""Registering a function as a command, with groups of options that commands share."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_DEBUG = inspect.Parameter(
    "debug",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")],
)


def register(app: typer.Typer, function: Callable[..., int | None]) -> None:
    """A parameter whose type is a dataclass stands for that class's fields, as options.

    The function returns the exit code, or None for 0.
    """
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    def command(debug: bool, **given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(
                **{key: given.pop(key) for key in inspect.signature(group).parameters}
            )
        raise typer.Exit(function(**given) or 0)

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature([*by_name, _DEBUG])  # type: ignore[attr-defined]
    app.command(function.__name__.rstrip("_"), help=inspect.getdoc(function))(command)
