"""What the work is waiting for, kept so that a command that stalls can say so."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

Waits = list[str]
"""What one piece of work waits for. The last began most recently, and is the most exact."""

OUTSIDE_TRIALS: Waits = []
current_waits: ContextVar[Waits] = ContextVar("waits", default=OUTSIDE_TRIALS)


@contextlib.contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """Note a wait of the current piece of work. `what` completes "It waits for ..."."""
    waits = current_waits.get()
    waits.append(what)
    try:
        yield
    finally:
        waits.remove(what)
