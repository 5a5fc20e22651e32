"""The `evals` command: how its subcommands are registered, and how it ends."""

import inspect
import signal
import sys
from collections.abc import Callable
from dataclasses import MISSING
from typing import Annotated, Any, NoReturn

import typer

from evals import __version__
from evals.cli.output import Output, show_warnings, tell_held
from evals.cli.subcommands import COMMANDS
from evals.config.command_options import groups_of
from evals.config.declaring import Option
from evals.util.errors import EvalsError, describe
from evals.util.interrupts import interrupt_on_stop_signals
from evals.util.processes import INTERRUPTED, continue_under_keeper, exit_with
from evals.util.text import visible

INTERNAL_ERROR = 3

app = typer.Typer(
    help="Evaluate LLM agents: compare models and prompts, inspect traces, gate changes in CI.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_JSON = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
_DEBUG = Annotated[bool, typer.Option("--debug/--no-debug", help="Show a traceback with an error.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"evals {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", help="Show the version.", callback=_version),
    debug: bool = typer.Option(False, "--debug", hidden=True),
) -> None:
    pass


def main() -> NoReturn:
    show_warnings()
    name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    code = 0
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's "&" turns it off
        if name not in (None, "view"):  # the browser that `view` opens must outlast it
            continue_under_keeper(f"error: {_unfinished_message(name)}")
        interrupt_on_stop_signals()
        app(prog_name="evals")
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else INTERNAL_ERROR
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BaseException as error:
        tell_held()
        code = _report(error)
    tell_held()
    threads = sys.modules.get("evals.util.threads")
    # A hung tool may hold a lock that Python needs on its way out.
    exit_with(code, waits_for_threads=not (threads and threads.any_busy()))


def _report(error: BaseException) -> int:
    """Python's own exit code for a crash is 1, which would read as a failed gate."""
    if "--debug" in sys.argv:
        sys.excepthook(type(error), error, error.__traceback__)
    if isinstance(error, EvalsError):
        print(f"error: {visible(str(error))}", file=sys.stderr)
        return error.exit_code
    from evals.secrets import hide_in_error

    reason = visible(hide_in_error(describe(error), ()))
    print(f"internal error: {reason}. --debug shows the traceback.", file=sys.stderr)
    return INTERNAL_ERROR


def _register(function: Callable[..., int | None]) -> None:
    """Add a function whose `**options` are those of its command. It returns the exit code.

    If it has the parameter `out`, the command gains --json.
    """
    name = function.__name__.rstrip("_")
    own = dict(inspect.signature(function).parameters)
    del own["options"]
    has_output = own.pop("out", None) is not None
    parameters = [parameter.replace(kind=_KEYWORD) for parameter in own.values()]
    for group in groups_of(name):
        for key, default, declared in group.taken_by(name):
            if not declared.is_python_only:
                parameters.append(_flag(key, default, declared))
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
            raise EvalsError(_unfinished_message(name)) from stop
        raise typer.Exit(code or 0)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command(name, help=inspect.getdoc(function))(command)


def _unfinished_message(command: str | None) -> str:
    """Say that a command was cut short, and how to go on with it."""
    cause = "perhaps by code of yours that exits or crashes Python"
    if command == "gate":
        return f"the gate was ended before its verdict, {cause}. To go on, give --resume."
    return f"the command was ended before it finished, {cause}. `evals runs` shows what is saved."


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


for subcommand in COMMANDS:
    _register(subcommand)
