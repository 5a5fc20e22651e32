"""Every change that can be made to the database. The writer decides when each is committed."""

import secrets
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evals.core.events import OUTSIDE_PURPOSES, Event, ModelCall, Said, Source
from evals.core.results import Finding, Run, RunStatus, Status, Verdict
from evals.core.task import Task
from evals.core.trace import Trace
from evals.secrets import hide
from evals.store import codec, reductions, search_text
from evals.store.database import with_sqlite_utils
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.text import encodable

if TYPE_CHECKING:
    from sqlite_utils import Database

EVENT_TABLES = ("_messages", "_model_calls", "_tool_calls")
VERDICT_TABLES = ("_scores", "_metrics", "_findings")


def _insert(table: str, columns: str) -> str:
    placeholders = ", ".join("?" for _ in columns.split(","))
    return f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"


_INSERT_RUN = _insert("runs", ", ".join(field.name for field in fields(Run)))
_INSERT_TASK = _insert("tasks", "digest, tags, task, run_id, task_id, position")
_INSERT_TRIAL = _insert("_trials", "run_id, task_id, repeat")
_INSERT_MESSAGE = _insert("_messages", "trial, position, step, purpose, shared, message")
_INSERT_MODEL_CALL = _insert("_model_calls", f"trial, position, {codec.MODEL_CALL_COLUMNS}")
_INSERT_TOOL_CALL = _insert("_tool_calls", f"trial, position, {codec.TOOL_CALL_COLUMNS}")
_INSERT_SCORE = _insert("_scores", "trial, position, name, passed, value, reason")
_INSERT_METRIC = _insert("_metrics", "trial, name, value")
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
_CLEAR_TOTALS = """
UPDATE _trials SET steps = 0, replies = 0, scoring_replies = 0,
    input_tokens = NULL, output_tokens = NULL, cost_usd = NULL, scoring_cost_usd = NULL
WHERE id = ?"""
_REPLIES_SET_ASIDE = """
SELECT purpose, source, cost_usd, input_tokens, output_tokens FROM _model_calls
WHERE trial = ? AND finish IS NOT NULL"""
# Each restart moves the events so far to a block of 2**24 negative positions.
_SET_ASIDE = """
SET position = position - (SELECT restarts << 24 FROM _trials WHERE id = ?1)
WHERE trial = ?1 AND position >= 0"""
_END_TRIAL = """
UPDATE _trials SET status = ?, stop_reason = ?, output = ?, error = ?, duration_ms = ?,
    unseen = ?, state = ?, log = ?, our_tools = ?
WHERE id = ?"""


class Changes:
    def __init__(self, db: sqlite3.Connection, secrets: Collection[str]) -> None:
        self._db = db
        self._secrets = secrets
        self.hidden: set[str] = set()
        """The secrets that were found in a row, and hidden."""
        self._shared_ids: dict[str, int] = {}

    @cached_property
    def tables(self) -> "Database":
        return with_sqlite_utils(self._db)

    def forget(self) -> None:
        """Forget the ids of shared texts, which a rollback or a deletion may have removed."""
        self._shared_ids.clear()

    def has_run(self, run_id: str) -> bool:
        return self._exists("runs WHERE id = ?", run_id)

    def has_task(self, run_id: str, task_id: str) -> bool:
        return self._exists("tasks WHERE run_id = ? AND task_id = ?", run_id, task_id)

    def add_run(self, run: Run, tasks: Iterable[Task]) -> None:
        row = asdict(run)
        row["spec"] = run.spec and run.spec.model_dump(mode="json", exclude_unset=True)
        values = [jsontext.compact(v) if isinstance(v, dict | list) else v for v in row.values()]
        self._execute(_INSERT_RUN, values)
        for position, task in enumerate(tasks):
            self.add_task(run.id, task, position)

    def add_task(self, run_id: str, task: Task, position: int) -> None:
        self._execute(_INSERT_TASK, (*_task_values(task), run_id, task.id, position))

    def end_run(self, run_id: str, status: RunStatus, at: str | None, note: str | None) -> None:
        sql = "UPDATE runs SET status = ?, finished_at = ?, note = ? WHERE id = ?"
        self._execute(sql, (status, at, note, run_id))
        if status is not RunStatus.INTERRUPTED:  # on a large run this would hold up Ctrl-C
            reductions.keep(self._db, run_id)

    def relabel_run(self, run_id: str, name: str, model: str) -> None:
        self._execute("UPDATE runs SET name = ?, model = ? WHERE id = ?", (name, model, run_id))

    def set_role(self, trial: int, positions: Iterable[int], role: str) -> None:
        sql = "UPDATE _model_calls SET role = ? WHERE trial = ? AND position = ?"
        self._db.executemany(sql, [(encodable(role), trial, position) for position in positions])

    def extend_run(self, run_id: str, at: str) -> None:
        """Mark a run complete after one more trial. Unlike `end_run`, this reads no trials."""
        sql = "UPDATE runs SET status = 'complete', finished_at = ? WHERE id = ?"
        self._execute(sql, (at, run_id))
        self.drop_reductions(run_id)

    def reopen_run(self, run_id: str) -> None:
        sql = "UPDATE runs SET status = 'running', finished_at = NULL, note = NULL WHERE id = ?"
        self._execute(sql, (run_id,))
        self.drop_reductions(run_id)

    def reopen_trial(self, trial: int, restart: bool) -> None:
        """Mark a trial running. A restart sets its events aside, and keeps their cost."""
        reset = "status = 'running', stop_reason = NULL, error = NULL, state = NULL"
        self._execute(f"UPDATE _trials SET {reset} WHERE id = ?", (trial,))
        self._execute("DELETE FROM _texts WHERE trial = ?", (trial,))
        if restart:
            sql = "UPDATE _trials SET restarts = restarts + 1, steps = 0 WHERE id = ?"
            self._execute(sql, (trial,))
            for table in EVENT_TABLES:
                self._execute(f"UPDATE {table} {_SET_ASIDE}", (trial,))

    def drop_reductions(self, run_id: str) -> None:
        """Delete a finished run's saved aggregates. Call it before its trials change."""
        self._db.execute("DELETE FROM _reductions WHERE run_id = ?", (run_id,))

    def keep_reductions(self, run_id: str) -> None:
        if self._exists("runs WHERE id = ? AND status != 'running'", run_id):
            reductions.keep(self._db, run_id)

    def add_finding(self, trial: int, position: int, found: Finding) -> None:
        values = (found.step, found.kind, found.tool, found.primary, found.detail, found.expected)
        self._execute(_INSERT_FINDING, (trial, position, *values))

    def set_cause(self, trial: int, cause: Finding) -> None:
        """Replace a trial's cause. The earlier one stays as a finding, if of another kind."""
        self._execute("DELETE FROM _findings WHERE trial = ? AND kind = ?", (trial, cause.kind))
        self._execute("UPDATE _findings SET is_primary = 0 WHERE trial = ?", (trial,))
        sql = "SELECT coalesce(max(position), -1) + 1 FROM _findings WHERE trial = ?"
        self.add_finding(trial, self._db.execute(sql, (trial,)).fetchone()[0], cause)

    def add_trial(self, run_id: str, task_id: str, repeat: int) -> int:
        """Add a trial, and return the key by which the other methods know it."""
        return self._execute(_INSERT_TRIAL, (run_id, task_id, repeat))

    def drop_trial(self, run_id: str, task_id: str, repeat: int) -> None:
        """Delete a trial if it is there, with its task if that has no other trial."""
        same = "WHERE run_id = ?1 AND task_id = ?2"
        self._execute(f"DELETE FROM _trials {same} AND repeat = ?3", (run_id, task_id, repeat))
        self._execute(
            f"DELETE FROM tasks {same} AND NOT EXISTS (SELECT 1 FROM _trials {same})",
            (run_id, task_id),
        )

    def add_events(self, trial: int, position: int, events: Sequence[Event]) -> None:
        for at, event in enumerate(events, position):
            if isinstance(event, Said):
                self._add_message(trial, at, event)
            elif isinstance(event, ModelCall):
                self._add_model_call(trial, at, event)
            else:
                self._execute(_INSERT_TOOL_CALL, (trial, at, *codec.tool_call_values(event)))

    def replace_events(self, trial: int, events: Sequence[Event]) -> None:
        """Replace a running trial's events. Those that a restart has set aside stay, and count."""
        for table in EVENT_TABLES:
            self._execute(f"DELETE FROM {table} WHERE trial = ? AND position >= 0", (trial,))
        self._execute(_CLEAR_TOTALS, (trial,))
        for row in self._db.execute(_REPLIES_SET_ASIDE, (trial,)).fetchall():
            self._count_reply(trial, 0, *row)
        self.add_events(trial, 0, events)

    def end_trial(self, trial: int, trace: Trace, verdict: Verdict) -> None:
        ending = (trace.stop_reason, trace.output, trace.error, trace.duration_ms)
        unseen = not trace.shows_steps and verdict.status not in (Status.ERROR, Status.RUNNING)
        our_tools = None if trace.our_tools is None else jsontext.compact(trace.our_tools)
        world = (codec.state_text(trace), trace.log, our_tools)
        self._execute(_END_TRIAL, (verdict.status, *ending, unseen, *world, trial))
        for position, score in enumerate(verdict.scores):
            values = (score.name, score.passed, score.value, score.reason)
            self._execute(_INSERT_SCORE, (trial, position, *values))
        for name, value in verdict.metrics.items():
            self._execute(_INSERT_METRIC, (trial, name, value))
        for position, finding in enumerate(verdict.findings):
            self.add_finding(trial, position, finding)
        search_text.save(self._db, trial)

    def replace_verdict(self, trial: int, trace: Trace, verdict: Verdict, at: str) -> None:
        """Store a new verdict. The old scores are kept, as they may be paid for or imported."""
        keep = "INSERT INTO _past_scores SELECT trial, ?, name, passed, value, reason FROM _scores"
        self._execute(f"{keep} WHERE trial = ?", (at, trial))
        for table in VERDICT_TABLES:
            self._execute(f"DELETE FROM {table} WHERE trial = ?", (trial,))
        self.end_trial(trial, trace, verdict)

    def replace_scoring(
        self, run_id: str, scorers: list[JsonObject], tasks: Iterable[Task]
    ) -> None:
        sql = "UPDATE runs SET scorers = ? WHERE id = ?"
        self._execute(sql, (jsontext.compact(scorers), run_id))
        for task in tasks:
            sql = "UPDATE tasks SET digest = ?, tags = ?, task = ? WHERE run_id = ? AND task_id = ?"
            self._execute(sql, (*_task_values(task), run_id, task.id))

    def _add_message(self, trial: int, position: int, said: Said) -> None:
        text = codec.message_text(said.message)
        is_shared = said.message.role == "system" or said.message.attachment
        stored = (self._shared_id(text), None) if is_shared else (None, text)
        self._execute(_INSERT_MESSAGE, (trial, position, said.step, said.purpose, *stored))

    def _add_model_call(self, trial: int, position: int, call: ModelCall) -> None:
        values = codec.model_call_values(call, self._shared_id(call.frame.stored))
        self._execute(_INSERT_MODEL_CALL, (trial, position, *values))
        if call.source in (Source.REPLAY, Source.CACHE):
            self._db.execute("UPDATE _trials SET replayed = 1 WHERE id = ?", (trial,))
        if call.finish:
            tokens = (call.usage.input_tokens, call.usage.output_tokens)
            self._count_reply(trial, call.step, call.purpose, call.source, call.cost_usd, *tokens)

    def _count_reply(
        self,
        trial: int,
        step: int,
        purpose: str,
        source: str,
        cost: float | None,
        *tokens: int | None,
    ) -> None:
        if purpose in OUTSIDE_PURPOSES:
            self._db.execute(_COUNT_SCORING_REPLY, (cost, trial))
            return
        if source in (Source.FORK, Source.RESUME):  # counted when it was first made
            tokens = (0, 0)
        self._db.execute(_COUNT_REPLY, (step, *tokens, cost, trial))

    def _shared_id(self, body: str) -> int:
        """Store a text that many trials have in common, unless it is there, and return its id."""
        if body not in self._shared_ids:
            if len(self._shared_ids) > 1000:  # a dataset may give each task tools of its own
                self._shared_ids.clear()
            digest = jsontext.digest(body)
            sql = "INSERT OR IGNORE INTO _shared (digest, body) VALUES (?, ?)"
            self._execute(sql, (digest, body))
            found = self._db.execute("SELECT id FROM _shared WHERE digest = ?", (digest,))
            self._shared_ids[body] = found.fetchone()[0]
        return self._shared_ids[body]

    def _exists(self, rows: str, *values: Any) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {rows}", values).fetchone())

    def _execute(self, sql: str, values: Sequence[Any]) -> int:
        return self._db.execute(sql, self.clean(values)).lastrowid or 0

    def clean(self, values: Sequence[Any]) -> Sequence[Any]:
        """Return a row's values with credentials hidden, and with text that SQLite can store."""
        # One look at all of the text is quickest, since few rows need a change.
        text = "\0".join([value for value in values if isinstance(value, str)])
        found = [secret for secret in self._secrets if secret in text]
        if not found and text.isascii():
            return values
        self.hidden.update(found)
        return [hide(encodable(v), found) if isinstance(v, str) else v for v in values]


def _task_values(task: Task) -> tuple[str, str, str]:
    return task.digest, jsontext.compact(task.tags), jsontext.compact(task.as_json())


def new_id() -> str:
    return id_of(secrets.token_hex(8))


def id_of(hex_digits: str) -> str:
    """Make an id that starts with a letter, so that no spreadsheet takes it for a number."""
    return "abcdf"[int(hex_digits[-4:], 16) % 5] + hex_digits[:7]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
