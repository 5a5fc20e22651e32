"""Today's command line without a process for each command, which costs more than most of them."""

import contextlib
import os
import tempfile

import typer

from evals.cli.main import app
from evals.util.errors import EvalsError
from tests.support.project import Done

_app = typer.main.get_command(app)


@contextlib.contextmanager
def _stdout_to(file):
    """By its descriptor, which a command takes over to keep tools' prints out of its results."""
    saved = os.dup(1)
    os.dup2(file.fileno(), 1)
    try:
        with open(1, "w", closefd=False) as stream, contextlib.redirect_stdout(stream):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def command(*arguments):
    """Run a command in the working directory."""
    code, error_text = 0, ""
    with tempfile.TemporaryFile("w+") as out:
        try:
            with _stdout_to(out):
                _app([str(argument) for argument in arguments], prog_name="evals")
        except SystemExit as stop:
            code = stop.code
        except EvalsError as error:
            code, error_text = error.exit_code, str(error)
        out.seek(0)
        return Done(code, out.read(), error_text)


def succeeds(*arguments):
    done = command(*arguments)
    assert done.code == 0, (arguments, done)
    return done
