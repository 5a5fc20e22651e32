"""Reading runs, trials and traces back."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from evals.core.events import JUDGE, Event, Said
from evals.core.messages import Message
from evals.core.request import Frame
from evals.core.results import (
    DURATION,
    DURATION_P95,
    RoleTotals,
    Run,
    RunKind,
    RunStatus,
    RunSummary,
    Status,
    Totals,
    Trial,
    TrialRecord,
    value_name,
)
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.store import codec, search_text
from evals.store.codec import read_finding, read_run, read_score, read_trial
from evals.store.database import connect_to_read, explain
from evals.store.locks import claim_run, is_claimed, release_run
from evals.store.reductions import Reduction
from evals.store.strata import changed_trials, labelled_trials, strata_of
from evals.util import jsontext
from evals.util.errors import InputError, suggest
from evals.util.text import encodable

_TRIAL_COLUMNS = ", ".join(field.name for field in fields(Trial)) + ", unseen"
ONE_TRIAL = "WHERE run_id = ? AND task_id = ? AND repeat = ?"
_LISTED = f"(kind != '{RunKind.BISECT}')"


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = connect_to_read(path)
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA query_only = ON")
        search_text.add_functions(self._db)
        # Many events share one prompt, list of tools or attachment, so each is parsed once.
        self.frame = lru_cache(maxsize=256)(self._read_frame)
        self._shared_message = lru_cache(maxsize=8)(self._read_shared_message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise InputError(explain(error, self.path)) from error

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Run a query. Only the modules of this folder call it."""
        return self._db.execute(sql, [encodable(v) if isinstance(v, str) else v for v in values])

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.query(sql, *values)]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Make the queries inside it see one state of the database, which is also quicker."""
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
        """Return the rows that were kept when the run ended, or else run the query."""
        sql = "SELECT rows FROM _reductions WHERE run_id = ? AND query = ?"
        kept = self.column(sql, run.id, jsontext.digest(reduction))
        rows = json.loads(kept[0]) if kept else self.query(reduction, run.id)
        return list(map(tuple, rows))

    def excerpt(self, trial: int, phrase: str) -> tuple[str, str, str] | None:
        return search_text.excerpt(self._db, trial, phrase)

    def runs(self, limit: int | None = None, skip: int = 0) -> list[Run]:
        """List the runs, newest first, without the forks of `evals bisect`."""
        page = "ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return self._runs(f"WHERE {_LISTED} {page}", limit or -1, skip)

    def bisect_forks(self, run: Run) -> list[Run]:
        return self._runs(f"WHERE NOT {_LISTED} AND json_extract(parent, '$.run_id') = ?", run.id)

    def find_run(self, reference: str) -> Run:
        """Find a run by id, name (its newest run), `last`, or a unique prefix of an id."""
        newest = "ORDER BY rowid DESC LIMIT 1"
        found = (
            self._runs("WHERE id = ?", reference)
            or self._runs(f"WHERE {_LISTED} AND (name = ?1 OR ?1 = 'last') {newest}", reference)
            or self._runs("WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1", reference)
        )
        if len(found) > 1:
            raise InputError(f'"{reference}" could be any of {", ".join(run.id for run in found)}.')
        if not found:
            names = self.column(f"SELECT DISTINCT name FROM runs WHERE {_LISTED}")
            raise InputError(f'there is no run "{reference}". {suggest(reference, names)}')
        return found[0]

    def find_runs(self, references: Sequence[str]) -> list[Run]:
        """Find the runs that are named or, if none is, the newest batch."""
        if references:
            return [self.find_run(reference) for reference in references]
        return self.batch(self.find_run("last"))

    def batch(self, run: Run) -> list[Run]:
        return self._runs("WHERE batch_id = ? ORDER BY rowid", run.batch_id)

    def brief_summary(self, run: Run) -> RunSummary:
        """Sum a run without its metrics and roles, which take longest while it is in progress."""
        tallies = {(passed, of): n for passed, of, n in self.reduce(run, Reduction.TALLIES)}
        values: list[Any] = [*self.reduce(run, Reduction.TOTALS)[0], tallies]
        totals, labelled = Totals(*values), labelled_trials(self, run)
        strata = strata_of(totals, labelled, changed_trials(self, run)) if labelled else ()
        return RunSummary(run, totals, strata=strata)

    def summary(self, run: Run, *, with_p95: bool = True) -> RunSummary:
        [(steps, tokens, cost)] = self.reduce(run, Reduction.MEAN_SPEND)
        metrics = {"cost_usd": cost, "tokens": tokens, "steps": steps, DURATION: None}
        if with_p95:  # in a run in progress, this sorts every trial
            [(_, metrics[DURATION_P95])] = self.reduce(run, Reduction.DURATIONS)
        metrics |= dict(self.reduce(run, Reduction.MEANS))
        roles = [RoleTotals(*row) for row in self.reduce(run, Reduction.ROLES)]
        return replace(self.brief_summary(run), metrics=metrics, roles=roles)

    def values(self, run: Run, task_id: str, repeat: int) -> dict[str, float]:
        """Return a trial's duration, its metrics and its scores' values, where they are known."""
        key = (run.id, task_id, repeat)
        found = list(self.query(f"SELECT '{DURATION}', duration_ms FROM trials {ONE_TRIAL}", *key))
        found += self.query(f"SELECT name, value FROM metrics {ONE_TRIAL}", *key)
        for name, value in self.query(f"SELECT name, value FROM scores {ONE_TRIAL}", *key):
            found.append((value_name(name), value))
        return {name: value for name, value in found if value is not None}

    def task(self, run: Run, task_id: str) -> Task:
        sql = "SELECT task FROM tasks WHERE run_id = ? AND task_id = ?"
        row = self.query(sql, run.id, task_id).fetchone()
        if row:
            return codec.read_task(row[0])
        ids = self.column("SELECT task_id FROM tasks WHERE run_id = ? LIMIT 5000", run.id)
        raise InputError(f'the run {run.name} has no task "{task_id}". {suggest(task_id, ids)}')

    def tasks(self, run: Run) -> Iterator[Task]:
        rows = self.query("SELECT task FROM tasks WHERE run_id = ? ORDER BY position", run.id)
        return (codec.read_task(row[0]) for row in rows)

    def trials(self, run: Run, task_id: str | None = None) -> Iterator[Trial]:
        """Return a run's trials in the order that they started, or one task's by repeat."""
        sql = f"SELECT {_TRIAL_COLUMNS} FROM _trials WHERE run_id = ?"
        if task_id is None:
            rows = self.query(f"{sql} ORDER BY id", run.id)
        else:
            rows = self.query(f"{sql} AND task_id = ? ORDER BY repeat", run.id, task_id)
        return (read_trial(row) for row in rows)

    def example_trial(self, run: Run, status: Status) -> tuple[Trial, str | None] | None:
        """Return the first trial with this status, and its error."""
        sql = "SELECT * FROM _trials WHERE run_id = ? AND status = ? ORDER BY id LIMIT 1"
        row = self.query(sql, run.id, status).fetchone()
        return row and (read_trial(row), row["error"])

    def record(self, run: Run, task_id: str, repeat: int | None = None) -> TrialRecord:
        """Read one trial in full. With no repeat given, the first that failed, else the first."""
        task = self.task(run, task_id)
        trials = list(self.trials(run, task_id))
        if not trials:
            raise InputError(f'the run {run.name} stopped before it reached the task "{task_id}".')
        if repeat is None:
            order = {Status.FAILED: 0, Status.ERROR: 1, Status.UNSCORED: 2}
            repeat = min(trials, key=lambda trial: order.get(trial.status, 3)).repeat
        row = self.query(f"SELECT * FROM _trials {ONE_TRIAL}", run.id, task_id, repeat).fetchone()
        if row is None:
            repeats = ", ".join(str(trial.repeat) for trial in trials)
            raise InputError(f'the task "{task_id}" has no repeat {repeat}. It has: {repeats}.')
        return self._record(run, task, row)

    def records(self, run: Run, task_id: str) -> list[TrialRecord]:
        """Read a task's trials in full."""
        task = self.task(run, task_id)
        sql = "SELECT * FROM _trials WHERE run_id = ? AND task_id = ? ORDER BY repeat"
        rows = self.query(sql, run.id, task_id).fetchall()
        return [self._record(run, task, row) for row in rows]

    def table(self, name: str, runs: Sequence[Run]) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Return the columns and rows of a documented view, with each run's name in front."""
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
        state, source = codec.read_state(task, events, row["state"])
        reason = row["stop_reason"] and StopReason(row["stop_reason"])
        output, error, duration_ms = row["output"], row["error"], row["duration_ms"]
        own = {"log": row["log"], "our_tools": codec.read_names(row["our_tools"])}
        trace = Trace(events, reason, output, state, error, duration_ms, source, **own)
        scores = tuple(map(read_score, self._of_trial("_scores", row["id"])))
        findings = tuple(map(read_finding, self._of_trial("_findings", row["id"])))
        metrics = dict(self.query("SELECT name, value FROM _metrics WHERE trial = ?", row["id"]))
        record = TrialRecord(
            run, task, read_trial(row), trace, scores, findings, row["id"], metrics
        )
        if any(event.purpose == JUDGE for event in events):
            past = self.query(
                "SELECT * FROM _past_scores WHERE trial = ? ORDER BY rowid", row["id"]
            )
            record = replace(record, past_scores=tuple(map(read_score, past)))
        return record

    def earlier_attempts(self, trial: int) -> list[Trace]:
        """Return the events that each restart of a trial set aside, newest first."""
        [restarts] = self.query("SELECT restarts FROM _trials WHERE id = ?", trial).fetchone()
        return [Trace(self._events(trial, -n << 24), None) for n in range(restarts, 0, -1)]

    def _events(self, trial: int, first: int = 0) -> tuple[Event, ...]:
        """Read the events of one attempt, whose positions start at `first`."""
        events: dict[int, Event] = {}
        for row in self._of_trial("_messages", trial, first):
            own = row["message"]
            message = codec.read_message(own) if own else self._shared_message(row["shared"])
            events[row["position"]] = Said(row["step"], message, row["purpose"])
        for row in self._of_trial("_model_calls", trial, first):
            events[row["position"]] = codec.read_model_call(row, self.frame(row["frame"]))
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
        return [self._with_true_status(read_run(row)) for row in rows]

    def _with_true_status(self, run: Run) -> Run:
        """Mark a run as interrupted if its process was killed, and so could not store that."""
        if run.status is not RunStatus.RUNNING or is_claimed(self.path, run.id):
            return run
        sql = "SELECT * FROM runs WHERE id = ? AND status != 'running'"
        just_ended = self.query(sql, run.id).fetchone()
        return read_run(just_ended) if just_ended else replace(run, status=RunStatus.INTERRUPTED)
