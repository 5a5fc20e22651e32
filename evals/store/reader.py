"""Reading runs, trials and traces back."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evals.config.migration import upgrade_scorers, upgrade_spec, upgrade_task
from evals.core.events import Event, Said, ToolCall
from evals.core.messages import Message
from evals.core.request import Frame
from evals.core.results import (
    DURATION,
    DURATION_P95,
    Finding,
    Run,
    RunKind,
    RunStatus,
    RunSummary,
    Score,
    Status,
    Totals,
    Trial,
    TrialRecord,
    value_name,
)
from evals.core.stored_spec import StoredSpec
from evals.core.task import Task
from evals.core.trace import StateSource, StopReason, Trace
from evals.store import codec, search_text
from evals.store.database import connect_to_read, explain, with_sqlite_utils
from evals.store.locks import claim_run, is_claimed, release_run
from evals.store.reductions import Reduction, rows_of
from evals.util.errors import InputError, suggest
from evals.util.jsondiff import patched
from evals.util.jsontext import JsonObject
from evals.util.text import encodable

if TYPE_CHECKING:
    from sqlite_utils import Database

_TRIAL_COLUMNS = ", ".join(field.name for field in fields(Trial)) + ", unseen"
_LISTED = f"(kind != '{RunKind.BISECT}')"


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = connect_to_read(path)
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA query_only = ON")
        search_text.add_functions(self._db)
        self._frame = lru_cache(maxsize=256)(self._read_frame)
        self._shared_message = lru_cache(maxsize=8)(self._read_shared_message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise InputError(explain(error, self.path)) from error

    @cached_property
    def tables(self) -> "Database":
        return with_sqlite_utils(self._db)

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """For the modules of this folder."""
        return self._db.execute(sql, [encodable(v) if isinstance(v, str) else v for v in values])

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries within it see one state of the database, and need not each take its lock."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()

    @contextmanager
    def locked(self, run: Run) -> Iterator[Run]:
        """Take the run's lock, and yield the run as it is now.

        Read its trials inside: SQLite gives the keys of a deleted run's trials to the next run's.
        """
        lock = claim_run(self.path, run.id)
        try:
            current = self.read_again(run)
            if current.status is RunStatus.RUNNING:  # the lock was free, so its process was killed
                current = replace(current, status=RunStatus.INTERRUPTED)
            yield current
        finally:
            release_run(lock)

    def read_again(self, run: Run) -> Run:
        """Return the run as it is stored now. Raises InputError if it has been deleted."""
        try:
            return self.find_run(run.id)
        except InputError:
            raise InputError(f"{run.name} ({run.id}) has just been deleted.") from None

    def reduce(self, run: Run, reduction: Reduction) -> list[Any]:
        return rows_of(self._db, run.id, reduction)

    def excerpt(self, trial: int, phrase: str) -> tuple[str, str, str] | None:
        return search_text.excerpt(self._db, trial, phrase)

    def runs(self, limit: int | None = None, skip: int = 0) -> list[Run]:
        """Newest first, and without the forks of `evals bisect`."""
        return self._runs(
            f"WHERE {_LISTED} ORDER BY rowid DESC LIMIT ? OFFSET ?", limit or -1, skip
        )

    def bisect_forks(self, run: Run) -> list[Run]:
        return self._runs(f"WHERE NOT {_LISTED} AND json_extract(parent, '$.run_id') = ?", run.id)

    def find_run(self, reference: str) -> Run:
        """By id, name (its newest run), `last`, or a unique prefix of an id."""
        newest = "ORDER BY rowid DESC LIMIT 1"
        found = (
            self._runs("WHERE id = ?", reference)
            or self._runs(f"WHERE {_LISTED} AND (name = ?1 OR ?1 = 'last') {newest}", reference)
            or self._runs("WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1", reference)
        )
        if len(found) > 1:
            raise InputError(f'"{reference}" could be any of {", ".join(run.id for run in found)}.')
        if not found:
            names = [
                row[0] for row in self.query(f"SELECT DISTINCT name FROM runs WHERE {_LISTED}")
            ]
            raise InputError(f'there is no run "{reference}". {suggest(reference, names)}')
        return found[0]

    def find_runs(self, references: Sequence[str]) -> list[Run]:
        """With no references, the newest batch."""
        if references:
            return [self.find_run(reference) for reference in references]
        return self.batch(self.find_run("last"))

    def batch(self, run: Run) -> list[Run]:
        return self._runs("WHERE batch_id = ? ORDER BY rowid", run.batch_id)

    def summary(self, run: Run) -> RunSummary:
        [[*values]] = self.reduce(run, Reduction.TOTALS)
        values.append({(passed, of): n for passed, of, n in self.reduce(run, Reduction.TALLIES)})
        [(steps, tokens, cost)] = self.reduce(run, Reduction.MEAN_SPEND)
        [(_, p95)] = self.reduce(run, Reduction.DURATIONS)
        metrics = {"cost_usd": cost, "tokens": tokens, "steps": steps, DURATION: None}
        metrics |= {DURATION_P95: p95, **dict(self.reduce(run, Reduction.MEANS))}
        return RunSummary(run, Totals(*values), metrics)

    def values(self, run: Run, task_id: str, repeat: int) -> dict[str, float]:
        """A trial's duration, its metrics and its scores' values, where they are known."""
        trial, key = "WHERE run_id = ? AND task_id = ? AND repeat = ?", (run.id, task_id, repeat)
        scores = self.query(f"SELECT name, value FROM scores {trial}", *key)
        found = [
            *self.query(f"SELECT '{DURATION}', duration_ms FROM trials {trial}", *key),
            *self.query(f"SELECT name, value FROM metrics {trial}", *key),
            *((value_name(name), value) for name, value in scores),
        ]
        return {name: value for name, value in found if value is not None}

    def task(self, run: Run, task_id: str) -> Task:
        sql = "SELECT task FROM tasks WHERE run_id = ? AND task_id = ?"
        if row := self.query(sql, run.id, task_id).fetchone():
            return _read_task(row[0])
        ids = self.query("SELECT task_id FROM tasks WHERE run_id = ? LIMIT 5000", run.id)
        hint = suggest(task_id, [row[0] for row in ids])
        raise InputError(f'the run {run.name} has no task "{task_id}". {hint}')

    def tasks(self, run: Run) -> Iterator[Task]:
        rows = self.query("SELECT task FROM tasks WHERE run_id = ? ORDER BY position", run.id)
        return (_read_task(row[0]) for row in rows)

    def trials(self, run: Run, task_id: str | None = None) -> Iterator[Trial]:
        """In the order that they started."""
        sql = f"SELECT {_TRIAL_COLUMNS} FROM _trials WHERE run_id = ?"
        if task_id is None:
            rows = self.query(f"{sql} ORDER BY id", run.id)
        else:
            rows = self.query(f"{sql} AND task_id = ? ORDER BY repeat", run.id, task_id)
        return (read_trial(row) for row in rows)

    def example_trial(self, run: Run, status: Status) -> tuple[Trial, str | None] | None:
        """The first trial with this status, and its error."""
        row = self.query(
            f"SELECT {_TRIAL_COLUMNS}, error FROM _trials WHERE run_id = ? AND status = ?"
            " ORDER BY id LIMIT 1",
            *(run.id, status),
        ).fetchone()
        return row and (read_trial(row), row["error"])

    def record(self, run: Run, task_id: str, repeat: int | None = None) -> TrialRecord:
        """One trial in full. With no repeat given, the first that failed, else the first."""
        task = self.task(run, task_id)
        trials = list(self.trials(run, task_id))
        if not trials:
            raise InputError(f'the run {run.name} stopped before it reached the task "{task_id}".')
        if repeat is None:
            order = {Status.FAILED: 0, Status.ERROR: 1, Status.UNSCORED: 2}
            repeat = min(trials, key=lambda trial: order.get(trial.status, 3)).repeat
        row = self.query(
            "SELECT * FROM _trials WHERE run_id = ? AND task_id = ? AND repeat = ?",
            *(run.id, task_id, repeat),
        ).fetchone()
        if row is None:
            repeats = ", ".join(str(trial.repeat) for trial in trials)
            raise InputError(f'the task "{task_id}" has no repeat {repeat}. It has: {repeats}.')
        return self._record(run, task, row)

    def records(self, run: Run, task_id: str) -> list[TrialRecord]:
        """A task's trials in full."""
        task, sql = (
            self.task(run, task_id),
            "SELECT * FROM _trials WHERE run_id = ? AND task_id = ?",
        )
        rows = self.query(f"{sql} ORDER BY repeat", run.id, task_id).fetchall()
        return [self._record(run, task, row) for row in rows]

    def table(self, name: str, runs: Sequence[Run]) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The columns and rows of a documented view, with each run's name in front."""
        rows = self.query(
            f"SELECT runs.name AS run, v.* FROM runs JOIN {name} v ON v.run_id = runs.id"
            f" WHERE runs.id IN ({', '.join('?' * len(runs))})"
            " ORDER BY runs.rowid, v.task_id, v.repeat",
            *(run.id for run in runs),
        )
        return [column[0] for column in rows.description], [tuple(row) for row in rows]

    def _record(self, run: Run, task: Task, row: sqlite3.Row) -> TrialRecord:
        with self.snapshot():  # a running trial's events are in three tables
            events = self._events(row["id"])
        state, source = _final_state(task, events, row["state"])
        trace = Trace(
            events=events,
            stop_reason=row["stop_reason"] and StopReason(row["stop_reason"]),
            output=row["output"],
            state=state,
            state_source=source,
            error=row["error"],
            duration_ms=row["duration_ms"],
        )
        scores = tuple(_score(s) for s in self._of_trial("_scores", row["id"]))
        findings = tuple(read_finding(f) for f in self._of_trial("_findings", row["id"]))
        metrics = dict(self.query("SELECT name, value FROM _metrics WHERE trial = ?", row["id"]))
        return TrialRecord(run, task, read_trial(row), trace, scores, findings, row["id"], metrics)

    def earlier_attempts(self, trial: int) -> list[Trace]:
        """The events that were set aside each time that a trial started again, newest first."""
        [restarts] = self.query("SELECT restarts FROM _trials WHERE id = ?", trial).fetchone()
        return [Trace(self._events(trial, -n << 24), None) for n in range(restarts, 0, -1)]

    def _events(self, trial: int, first: int = 0) -> tuple[Event, ...]:
        events: dict[int, Event] = {}
        for row in self._of_trial("_messages", trial, first):
            own = row["message"]
            message = codec.read_message(own) if own else self._shared_message(row["shared"])
            events[row["position"]] = Said(row["step"], message, row["purpose"])
        for row in self._of_trial("_model_calls", trial, first):
            events[row["position"]] = codec.read_model_call(row, self._frame(row["frame"]))
        for row in self._of_trial("_tool_calls", trial, first):
            events[row["position"]] = codec.read_tool_call(row)
        return tuple(events[position] for position in sorted(events))

    def _of_trial(self, table: str, trial: int, first: int = 0) -> sqlite3.Cursor:
        where = "trial = ? AND position >= ?2 AND position < ?2 + (1 << 24)"
        return self.query(f"SELECT * FROM {table} WHERE {where} ORDER BY position", trial, first)

    def _shared(self, id: int) -> str:
        return str(self.query("SELECT body FROM _shared WHERE id = ?", id).fetchone()[0])

    def _read_shared_message(self, id: int) -> Message:
        return codec.read_message(self._shared(id))

    def _read_frame(self, id: int) -> Frame:
        return Frame.from_json(json.loads(self._shared(id)))

    def searched_lines(self, trial: int) -> list[str]:
        return search_text.lines_of(self._db, trial)

    def _runs(self, clause: str, *values: Any) -> list[Run]:
        rows = self.query(f"SELECT * FROM runs {clause}", *values).fetchall()
        return [self._as_it_is(_run(row)) for row in rows]

    def _as_it_is(self, run: Run) -> Run:
        """A process that was killed had no chance to say so."""
        if run.status is not RunStatus.RUNNING or is_claimed(self.path, run.id):
            return run
        sql = "SELECT * FROM runs WHERE id = ? AND status != 'running'"
        just_ended = self.query(sql, run.id).fetchone()
        return _run(just_ended) if just_ended else replace(run, status=RunStatus.INTERRUPTED)


def _final_state(
    task: Task, events: Sequence[Event], stored: str | None
) -> tuple[JsonObject, StateSource]:
    if stored is not None:
        return ({}, "unseen") if stored == "null" else (json.loads(stored), "snapshot")
    operations = (op for e in events if isinstance(e, ToolCall) for op in e.state_change)
    try:
        return patched(task.state, operations), "tools"
    except LookupError:  # a running entry has written to the state itself
        return {}, "unseen"


def read_finding(row: sqlite3.Row) -> Finding:
    primary = bool(row["is_primary"])
    return Finding(row["kind"], row["step"], row["detail"], row["tool"], row["expected"], primary)


def _score(row: sqlite3.Row) -> Score:
    passed = None if row["passed"] is None else bool(row["passed"])
    return Score(passed, row["reason"], row["value"], row["name"])


def _read_task(stored: str) -> Task:
    return Task.model_validate(upgrade_task(json.loads(stored)))


def _run(row: sqlite3.Row) -> Run:
    values = dict(row)
    values |= {
        key: json.loads(row[key] or "null") for key in ("agent", "scorers", "parent", "spec")
    }
    values["scorers"] = upgrade_scorers(values["scorers"])
    if values["spec"]:
        values["spec"] = StoredSpec.model_validate(upgrade_spec(values["spec"]))
    return Run(**{**values, "status": RunStatus(row["status"]), "kind": RunKind(row["kind"])})


def read_trial(row: sqlite3.Row) -> Trial:
    values = {name: row[name] for name in Trial.__slots__}
    values["steps"] = None if row["unseen"] else row["steps"]
    return Trial(**{**values, "status": Status(row["status"])})
