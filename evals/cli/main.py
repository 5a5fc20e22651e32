"""The `evals` command: how its subcommands are registered, and how it ends."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

import typer

from evals import __version__
from evals.cli import reading, running, storing
from evals.cli.output import show_warnings, tell_held
from evals.cli.registering import register, unfinished_message
from evals.util.errors import EvalsError, describe
from evals.util.interrupts import interrupt_on_stop_signals
from evals.util.processes import INTERRUPTED, continue_under_keeper, exit_with
from evals.util.text import visible

INTERNAL_ERROR = 3

COMMANDS: list[Callable[..., int | None]] = [
    *(storing.init, running.run, running.resume, reading.runs, running.score),
    *(reading.compare, reading.report, reading.trend, running.baseline, running.gate),
    *(reading.trace, reading.diagnose, reading.diff, running.fork, running.bisect),
    *(reading.view, storing.label, running.chat, storing.capture, storing.import_),
    *(storing.export, storing.delete, storing.prune),
]

app = typer.Typer(
    help="Evaluate LLM agents: compare models and prompts, inspect traces, gate changes in CI.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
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
    show_warnings()
    name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    code = 0
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's "&" turns it off
        if name not in (None, "view"):  # the browser that `view` opens must outlast it
            continue_under_keeper(f"error: {unfinished_message(name)}")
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
