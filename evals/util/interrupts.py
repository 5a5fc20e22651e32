"""Making every signal that asks a command to stop act as one Ctrl-C."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

from evals.util.keeper import SAME_SIGNAL_SECONDS, STOP_SIGNALS

_actions: list[Callable[[], object]] = []


def interrupt_on_stop_signals() -> None:
    """Make stop signals raise KeyboardInterrupt, or call the action of `on_interrupt`."""
    terminals = [stream for stream in (1, 2) if os.isatty(stream)]
    first_at: float | None = None

    def interrupt(number: int, frame: object) -> None:
        nonlocal first_at
        if signal.Signals(number).name == "SIGHUP":  # or a tear-down that prints would fail
            for stream in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        if first_at is None:
            first_at = time.monotonic()
            if not _actions:
                raise KeyboardInterrupt
            _actions[-1]()
        elif time.monotonic() - first_at > SAME_SIGNAL_SECONDS:
            raise KeyboardInterrupt

    _handle_stop_signals(interrupt)


def ignore_stop_signals() -> None:
    """Ignore stop signals in a process that its parent stops. Its own children still get them."""
    _handle_stop_signals(lambda number, frame: None)


def _handle_stop_signals(handler: Callable[[int, object], None]) -> None:
    """Install a handler for each stop signal that is not turned off, as by `nohup`."""
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]

    def restore() -> None:
        for number in numbers:
            if signal.getsignal(number) is handler:
                signal.signal(number, signal.SIG_DFL)

    for number in numbers:
        signal.signal(number, handler)
    if hasattr(os, "register_at_fork"):  # users' code may fork, and `terminate` its children
        os.register_at_fork(after_in_child=restore)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Undo what a library does to the handlers of the stop signals meanwhile."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)


@contextlib.contextmanager
def on_interrupt(action: Callable[[], object]) -> Iterator[None]:
    """Have the first stop signal call this action, in place of raising KeyboardInterrupt."""
    _actions.append(action)
    try:
        yield
    finally:
        _actions.remove(action)
