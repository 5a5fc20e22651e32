"""The `evals` command: how its subcommands are registered, and how it ends."""

import dataclasses
import inspect
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from evals import __version__
from evals.cli import bisecting, chat, gating, init, inspecting, reporting, running, storing
from evals.cli.output import show_warnings, tell_held
from evals.util.collector import collect_seldom, skip_collections_at_exit
from evals.util.errors import EvalsError, InputError, describe
from evals.util.interrupts import interrupt_on_stop_signals
from evals.util.processes import INTERRUPTED, continue_under_keeper, exit_with
from evals.util.text import visible

INTERNAL_ERROR = 3

_TO_INSTALL_THE_REST = "After `make run`, install the rest with `pip install -e .` in the clone."

COMMANDS: list[Callable[..., int | None]] = [
    *(init.init, running.run, running.resume, reporting.runs, running.score),
    *(reporting.compare, reporting.report, gating.trend, gating.baseline, gating.gate),
    *(inspecting.trace, inspecting.diagnose, inspecting.diff, running.fork, bisecting.bisect),
    inspecting.view,
    inspecting.label,
    *(chat.chat, storing.capture, storing.import_, storing.export, storing.delete, storing.prune),
]

app = typer.Typer(
    help="Evaluate LLM agents: compare models and prompts, inspect traces, gate changes in CI.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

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
        try:
            code = function(**given)
        except (SystemExit, typer.Exit) as stop:
            raise EvalsError(_unfinished(function.__name__)) from stop
        raise typer.Exit(code or 0)

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature([*by_name, _DEBUG])  # type: ignore[attr-defined]
    app.command(function.__name__.rstrip("_"), help=inspect.getdoc(function))(command)


for function in COMMANDS:
    register(app, function)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"evals {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_show_version
    ),
    debug: bool = typer.Option(False, "--debug", hidden=True),
) -> None:
    pass


def main() -> NoReturn:
    collect_seldom()
    show_warnings()
    name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    code = 0
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's "&" turns it off
        if name not in (None, "view"):  # the browser that `view` opens must outlast it
            continue_under_keeper(f"error: {_unfinished(name)}")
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
    skip_collections_at_exit()
    # A hung tool may hold a lock that Python needs on its way out.
    exit_with(code, waits_for_threads=not (threads and threads.any_busy()))


def _unfinished(name: str | None) -> str:
    """Say that a command was cut short, and how to go on with it."""
    cause = "perhaps by code of yours that exits or crashes Python"
    if name == "gate":
        return f"the gate was ended before its verdict, {cause}. To go on, give --resume."
    return f"the command was ended before it finished, {cause}. `evals runs` shows what is saved."


def _report(error: BaseException) -> int:
    """Python's own exit code for a crash is 1, which would read as a failed gate."""
    if "--debug" in sys.argv:
        sys.excepthook(type(error), error, error.__traceback__)
    if isinstance(error, ModuleNotFoundError) and (name := str(error.name)).isidentifier():
        error = InputError(f"this needs {name}, which is not installed. {_TO_INSTALL_THE_REST}")
    if isinstance(error, EvalsError):
        print(f"error: {visible(str(error))}", file=sys.stderr)
        return error.exit_code
    from evals.util.secrets import hide_in_error

    reason = visible(hide_in_error(describe(error), ()))
    print(f"internal error: {reason}. --debug shows the traceback.", file=sys.stderr)
    return INTERNAL_ERROR
