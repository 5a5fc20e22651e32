"""The one writer. It groups the changes of all trials into few commits.

It runs on the event loop, not in a thread: sqlite3 gives up the interpreter lock for every row,
and a thread would wait milliseconds to get it back from a busy loop each time.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any, TypeVar

from evals.core import jsontext
from evals.core.errors import StoreError
from evals.core.events import OUTSIDE_PURPOSES, Event, ModelCall, Said
from evals.core.results import Run, RunStatus, Verdict
from evals.core.secrets import environment_secrets, hide
from evals.core.task import Task
from evals.core.text import encodable
from evals.core.trace import Trace
from evals.store import codec
from evals.store.database import BUSY_SECONDS, connect, explain

Result = TypeVar("Result")

_RETRY_SECONDS = 0.005


def _insert(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(columns.split(',')))})"


_INSERT_RUN = _insert("runs", ", ".join(field.name for field in fields(Run)))
_INSERT_TASK = _insert("tasks", "run_id, position, task_id, tags, task")
_INSERT_MESSAGE = _insert("_messages", "trial, position, step, purpose, shared, message")
_INSERT_MODEL_CALL = _insert("_model_calls", f"trial, position, {codec.MODEL_CALL_COLUMNS}")
_INSERT_TOOL_CALL = _insert("_tool_calls", f"trial, position, {codec.TOOL_CALL_COLUMNS}")
_INSERT_SCORE = _insert("_scores", "trial, position, name, passed, value, reason")
_INSERT_FINDING = _insert(
    "_findings", "trial, position, step, kind, tool, is_primary, detail, expected"
)

# Totals grow with each reply, so a killed run's spend is counted. One NULL makes a total NULL.
_COUNT_REPLY = """
UPDATE _trials SET steps = max(steps, ?), replies = replies + 1,
    input_tokens = ? + iif(replies, input_tokens, 0),
    output_tokens = ? + iif(replies, output_tokens, 0),
    cost_usd = ? + iif(replies, cost_usd, 0)
WHERE id = ?"""
_COUNT_SCORING_REPLY = """
UPDATE _trials SET scoring_replies = scoring_replies + 1,
    scoring_cost_usd = ? + iif(scoring_replies, scoring_cost_usd, 0)
WHERE id = ?"""


class Writer:
    """Each method returns once its change is committed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = connect(path, create=True)
        self._db.execute("PRAGMA busy_timeout = 0")  # waiting here would stall every trial
        self._secrets = environment_secrets()
        self._shared_ids: dict[str, int] = {}
        self._pending: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    async def close(self) -> None:
        """Trials that were cancelled may have left a paid reply waiting for its commit."""
        try:
            if self._pending:
                await self._commit(lambda: None)
        finally:
            self._db.close()

    async def add_run(self, run: Run, tasks: Iterable[Task]) -> None:
        def change() -> None:
            values = [
                jsontext.compact(v) if isinstance(v, dict | list) else v for v in astuple(run)
            ]
            self._execute(_INSERT_RUN, values)
            for position, task in enumerate(tasks):
                tags, body = jsontext.compact(task.tags), jsontext.compact(task.as_json())
                self._execute(_INSERT_TASK, (run.id, position, task.id, tags, body))

        await self._commit(change)

    async def end_run(self, run_id: str, status: RunStatus, at: str, note: str | None) -> None:
        sql = "UPDATE runs SET status = ?, finished_at = ?, note = ? WHERE id = ?"
        await self._commit(lambda: self._execute(sql, (status, at, note, run_id)))

    async def add_trial(self, run_id: str, task_id: str, repeat: int) -> int:
        """Returns the key by which the other methods know the trial."""
        sql = _insert("_trials", "run_id, task_id, repeat")
        return await self._commit(lambda: self._execute(sql, (run_id, task_id, repeat)))

    async def add_events(self, trial: int, position: int, events: Sequence[Event]) -> None:
        def change() -> None:
            for offset, event in enumerate(events):
                self._add_event(trial, position + offset, event)

        await self._commit(change)

    async def end_trial(self, trial: int, trace: Trace, verdict: Verdict) -> None:
        def change() -> None:
            self._execute(
                "UPDATE _trials SET status = ?, stop_reason = ?, output = ?, error = ?,"
                " duration_ms = ? WHERE id = ?",
                (
                    verdict.status,
                    trace.stop_reason,
                    trace.output,
                    trace.error,
                    trace.duration_ms,
                    trial,
                ),
            )
            for position, s in enumerate(verdict.scores):
                self._execute(_INSERT_SCORE, (trial, position, s.name, s.passed, s.value, s.reason))
            for position, f in enumerate(verdict.findings):
                values = (f.step, f.kind, f.tool, f.primary, f.detail, f.expected)
                self._execute(_INSERT_FINDING, (trial, position, *values))

        await self._commit(change)

    def _add_event(self, trial: int, position: int, event: Event) -> None:
        if isinstance(event, Said):
            text = codec.message_text(event.message)
            stored = (self._shared(text), None) if event.message.role == "system" else (None, text)
            self._execute(_INSERT_MESSAGE, (trial, position, event.step, event.purpose, *stored))
        elif isinstance(event, ModelCall):
            values = codec.model_call_values(event, self._shared(event.frame.stored))
            self._execute(_INSERT_MODEL_CALL, (trial, position, *values))
            if event.finish and event.purpose in OUTSIDE_PURPOSES:
                self._db.execute(_COUNT_SCORING_REPLY, (event.cost_usd, trial))
            elif event.finish:
                tokens = (event.usage.input_tokens, event.usage.output_tokens)
                self._db.execute(_COUNT_REPLY, (event.step, *tokens, event.cost_usd, trial))
        else:
            self._execute(_INSERT_TOOL_CALL, (trial, position, *codec.tool_call_values(event)))

    def _shared(self, body: str) -> int:
        if body not in self._shared_ids:
            if len(self._shared_ids) > 1000:  # each task has tools of its own
                self._shared_ids.clear()
            digest = jsontext.digest(body)
            self._execute(
                "INSERT OR IGNORE INTO _shared (digest, body) VALUES (?, ?)", (digest, body)
            )
            found = self._db.execute("SELECT id FROM _shared WHERE digest = ?", (digest,))
            [self._shared_ids[body]] = found.fetchone()
        return self._shared_ids[body]

    def _execute(self, sql: str, values: Iterable[Any]) -> int:
        safe = [hide(encodable(v), self._secrets) if isinstance(v, str) else v for v in values]
        return self._db.execute(sql, safe).lastrowid or 0

    def _commit(self, change: Callable[[], Result]) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._flush, time.monotonic() + BUSY_SECONDS)
        future: asyncio.Future[Result] = loop.create_future()
        self._pending.append((change, future))
        return future

    def _flush(self, deadline: float) -> None:
        failure, results = None, []
        try:
            self._db.execute("BEGIN IMMEDIATE")
            results = [change() for change, _ in self._pending]
            self._db.execute("COMMIT")
        except Exception as error:
            self._db.rollback()
            self._shared_ids.clear()
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if busy and time.monotonic() < deadline:
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._flush, deadline)
                return
            failure = StoreError(explain(error, self._path))
            failure.__cause__ = error
        pending, self._pending = self._pending, []
        for index, (_, future) in enumerate(pending):
            if future.cancelled():
                continue
            if failure:
                future.set_exception(failure)
            else:
                future.set_result(results[index])
