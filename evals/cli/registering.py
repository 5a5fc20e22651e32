"""Making a typer command of a function, with the flags that config/options.py declares for it."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING
from typing import Annotated, Any

import typer

from evals.cli.output import Output
from evals.config.declaring import Option
from evals.config.options import groups_of
from evals.util.errors import EvalsError

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_JSON = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
_DEBUG = Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")]


def register(app: typer.Typer, function: Callable[..., int | None]) -> None:
    """Add a function whose `**options` are those of its command. It returns the exit code.

    If it has the parameter `out`, the command gains --json.
    """
    name = function.__name__.rstrip("_")
    own = dict(inspect.signature(function).parameters)
    del own["options"]
    has_output = own.pop("out", None) is not None
    parameters = [parameter.replace(kind=_KEYWORD) for parameter in own.values()]
    parameters += _flags(name)
    if has_output:
        parameters.append(inspect.Parameter("as_json", _KEYWORD, default=False, annotation=_JSON))
    parameters.append(inspect.Parameter("debug", _KEYWORD, default=False, annotation=_DEBUG))

    def command(**given: Any) -> None:
        del given["debug"]  # main() reads it, once an error has come
        if has_output:
            given["out"] = Output(given.pop("as_json"), given["db"])
        if given.get("settings"):
            from evals.config.agent import parse_setting

            given["settings"] = dict(map(parse_setting, given["settings"]))
        try:
            code = function(**given)
        except (SystemExit, typer.Exit) as stop:
            raise EvalsError(unfinished_message(name)) from stop
        raise typer.Exit(code or 0)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command(name, help=inspect.getdoc(function))(command)


def unfinished_message(command: str | None) -> str:
    """Say that a command was cut short, and how to go on with it."""
    cause = "perhaps by code of yours that exits or crashes Python"
    if command == "gate":
        return f"the gate was ended before its verdict, {cause}. To go on, give --resume."
    return f"the command was ended before it finished, {cause}. `evals runs` shows what is saved."


def _flags(command: str) -> Iterator[inspect.Parameter]:
    for group in groups_of(command):
        for name, default, declared in group.taken_by(command):
            if not declared.is_python_only:
                yield _flag(name, default, declared)


def _flag(name: str, default: Any, declared: Option) -> inspect.Parameter:
    kind, word = declared.kind, name.replace("_", "-")
    if default is False:
        kind = bool
    elif default in ((), {}):
        kind, default, word = list[kind], None, word.removesuffix("s")  # type: ignore[valid-type]
    elif default is MISSING:
        default = inspect.Parameter.empty
    flags = declared.flags or [f"--{word}"]
    flag = typer.Option(*flags, help=declared.help, metavar=declared.metavar, min=declared.minimum)
    return inspect.Parameter(name, _KEYWORD, default=default, annotation=Annotated[kind, flag])
