"""Printing a command's results, as text or as JSON, and its warnings."""

import contextlib
import json
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from evals.util.errors import EvalsWarning, IncompleteWarning
from evals.util.text import tell

if TYPE_CHECKING:
    from rich.console import RenderableType

    from evals.present.blocks import Screen

_held: list[str] = []


class Output:
    def __init__(self, as_json: bool, db: Path | None) -> None:
        self.as_json, self.db = as_json, db
        self._stdout = _claim_stdout()

    def show(self, screen: "Screen") -> int:
        """Print a screen, and return its exit code."""
        from evals.present.terminal.parts import draw

        if self.as_json:
            self.print_json(screen.document())
        elif screen.sections:
            self.print(draw(screen.sections))
        tell_held()
        for note in screen.notes:
            tell(note)
        return screen.exit_code

    def show_line(self, document: object, text: str) -> int:
        from evals.present.blocks import Line, Screen

        return self.show(Screen(lambda: document, [[Line(text)]]))

    def print(self, view: "RenderableType") -> None:
        from evals.present.terminal.parts import console_on

        console_on(self._stdout).print(view, crop=False)

    def print_json(self, document: object) -> None:
        print(json.dumps(document, indent=2, allow_nan=False), file=self._stdout, flush=True)

    def command(self, verb: str, *arguments: str, options: tuple[str, ...] = ()) -> str:
        """Write a command to suggest, on the same database."""
        from evals.present.figures import command

        return command(verb, *arguments, options=options, db=self.db)

    @contextlib.contextmanager
    def interruptible(self, advice: str = "") -> Iterator[None]:
        """Say how to go on, if the block is interrupted."""
        from evals.engine.session import Interrupted

        try:
            yield
        except Interrupted as stop:
            if stop.run_ids:
                advice = f"Go on with:\n  {self.command('resume', *stop.run_ids)}"
            tell(f"\nInterrupted. Every finished call is saved. {advice}".rstrip())
            raise


def show_warnings() -> None:
    """Ours as plain lines. Those on incomplete runs are held, to stand below the results."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, IncompleteWarning):
            _held.append(f"error: {message}")
        elif issubclass(category, EvalsWarning):
            tell(f"warning: {message}")
        else:
            usual(message, category, *place, **more)

    warnings.simplefilter("always", EvalsWarning)
    warnings.showwarning = show


def tell_held() -> None:
    while _held:
        tell(_held.pop(0))


def _claim_stdout() -> IO[str]:
    """Keep stdout for results. What tools, their children and libraries print goes to stderr."""
    sys.stdout.flush()
    results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return results
