"""The one writer. It groups the changes of all trials into few commits.

It runs on the event loop, not in a thread: sqlite3 gives up the interpreter lock for every row,
and a thread would wait milliseconds to get it back from a busy loop each time.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from evals.secrets import HIDDEN, SHOW, environment_secrets, spellings_of
from evals.secrets.credentials import is_distinctive
from evals.store.changes import Changes
from evals.store.database import BUSY_SECONDS, connect, explain
from evals.util.errors import StoreError, warn

Result = TypeVar("Result")

_RETRY_SECONDS = 0.005


class Writer:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.secrets: dict[str, str] = {}
        """What is hidden in all that is written: each spelling of a credential, with its name."""
        for secret, name in environment_secrets().items():
            self.secrets |= dict.fromkeys(spellings_of([secret]), name)
        self._db = connect(path, create=True)
        self._db.execute("PRAGMA busy_timeout = 0")  # waiting here would stall every trial
        self._changes = Changes(self._db, self.secrets)
        self._pending: list[tuple[Callable[[Changes], Any], asyncio.Future[Any]]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        """Commit what is waiting, such as the paid reply of a cancelled trial, and close."""
        try:
            if self._pending:
                await self.commit(lambda changes: None)
        finally:
            self._db.close()
        for name in sorted({self.secrets[secret] for secret in self._changes.hidden}):
            message = f"{name} appeared in a trace, and is stored as {HIDDEN}."
            message += " A replay may therefore differ."
            if name.isidentifier():
                message += f" If it is no secret, set {SHOW}={name}."
            warn(message)

    def hide_also(self, secrets: Iterable[str]) -> None:
        """Hide these secrets from now on, except those that ordinary text may contain."""
        for spelling in spellings_of(filter(is_distinctive, secrets)):
            self.secrets.setdefault(spelling, "a credential of the agent or its model")

    def commit(self, change: Callable[[Changes], Result]) -> asyncio.Future[Result]:
        """Queue a change, and return a future that is done once it is committed.

        The change is made whole or not at all, even if the future is cancelled.
        """
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._flush, time.monotonic() + BUSY_SECONDS)
        future: asyncio.Future[Result] = loop.create_future()
        self._pending.append((change, future))
        return future

    def _flush(self, deadline: float) -> None:
        """Commit all waiting changes at once. A busy database is retried until the deadline."""
        failure, results = None, []
        try:
            self._db.execute("BEGIN IMMEDIATE")
            results = [change(self._changes) for change, _ in self._pending]
            self._db.execute("COMMIT")
        except Exception as error:
            self._db.rollback()
            self._changes.forget()
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if busy and time.monotonic() < deadline:
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._flush, deadline)
                return
            failure = StoreError(explain(error, self.path))
            failure.__cause__ = error
        pending, self._pending = self._pending, []
        for index, (_, future) in enumerate(pending):
            if future.cancelled():
                continue
            if failure:
                future.set_exception(failure)
            else:
                future.set_result(results[index])
