"""Deleting runs, and giving their space back."""

import contextlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from evals.core.results import RunKind
from evals.store.database import connect, explain
from evals.store.locks import claim_run, release_run
from evals.util.errors import InputError, StoreError
from evals.util.resources import allow_open_files

_OF_A_TRIAL = (
    *("_messages", "_model_calls", "_tool_calls"),
    *("_scores", "_past_scores", "_metrics", "_findings"),
)
_TIDY = (
    "DELETE FROM _shared WHERE id NOT IN"
    " (SELECT frame FROM _model_calls UNION SELECT shared FROM _messages WHERE shared IS NOT NULL)",
)


def delete_runs(path: Path, run_ids: Sequence[str], *, spare_labelled: bool = False) -> int:
    """Delete all of the runs or none, and return the bytes that were freed."""
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(contextlib.closing(connect(path, create=False)))
        try:
            claimed = _claim_with_forks(stack, db, path, run_ids)
            before = _size(db)
            db.execute("PRAGMA foreign_keys = OFF")  # checking them would scan a table for each row
            db.execute("BEGIN IMMEDIATE")
            for run_id in claimed:
                if spare_labelled and _has_labels(db, run_id):
                    raise InputError(f"the run {run_id} has just been labelled. Prune again.")
                _delete(db, run_id)
            for statement in _TIDY:
                db.execute(statement)
            db.execute("COMMIT")
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return max(before - _size(db), 0)
        except sqlite3.Error as error:
            raise StoreError(explain(error, path)) from error


def _claim_with_forks(
    stack: contextlib.ExitStack, db: sqlite3.Connection, path: Path, run_ids: Sequence[str]
) -> set[str]:
    """Lock the runs and the forks that `evals bisect` made of them, which no list shows."""
    forks = "SELECT id FROM runs WHERE kind = ? AND json_extract(parent, '$.run_id') = ?"
    [runs] = db.execute("SELECT count(*) FROM runs").fetchone()
    allow_open_files(runs)
    claimed: set[str] = set()
    waiting = list(run_ids)
    while waiting:
        run_id = waiting.pop()
        if run_id not in claimed:
            stack.callback(release_run, claim_run(path, run_id))
            claimed.add(run_id)
            waiting += [fork for (fork,) in db.execute(forks, (RunKind.BISECT, run_id))]
    return claimed


def _has_labels(db: sqlite3.Connection, run_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM labels WHERE run_id = ?", (run_id,)).fetchone())


def _delete(db: sqlite3.Connection, run_id: str) -> None:
    for table in _OF_A_TRIAL:
        db.execute(
            f"DELETE FROM {table} WHERE trial IN (SELECT id FROM _trials WHERE run_id = ?)",
            (run_id,),
        )
    for table in ("_trials", "tasks", "labels", "_reductions"):
        db.execute(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
    db.execute("DELETE FROM runs WHERE id = ?", (run_id,))


def _size(db: sqlite3.Connection) -> int:
    sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(sql).fetchone()[0])
