"""Deleting runs, and giving their space back."""

import contextlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evals.core.results import RunKind
from evals.store.changes import EVENT_TABLES, VERDICT_TABLES
from evals.store.database import connect, explain, with_sqlite_utils
from evals.store.locks import claim_run, release_run
from evals.util.errors import InputError, StoreError
from evals.util.resources import allow_open_files

if TYPE_CHECKING:
    from sqlite_utils import Database

_UNUSED_SHARED = """id NOT IN (
    SELECT frame FROM _model_calls UNION SELECT shared FROM _messages WHERE shared IS NOT NULL)"""


def delete_runs(path: Path, run_ids: Sequence[str], *, spare_labelled: bool = False) -> int:
    """Delete all of the runs or none, and return the bytes that were freed."""
    with with_sqlite_utils(connect(path, create=False)) as db, contextlib.ExitStack() as locks:
        try:
            locked = _lock_with_forks(locks, db, path, run_ids)
            size_before = _size(db)
            db.execute("PRAGMA foreign_keys = OFF")  # checking them would scan a table for each row
            db.execute("BEGIN IMMEDIATE")
            for run_id in locked:
                if spare_labelled and db.table("labels").count_where("run_id = ?", [run_id]):
                    raise InputError(f"the run {run_id} has just been labelled. Prune again.")
                _delete(db, run_id)
            db.table("_shared").delete_where(_UNUSED_SHARED)
            db.commit()
            db.vacuum()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return max(size_before - _size(db), 0)
        except sqlite3.Error as error:
            raise StoreError(explain(error, path)) from error


def _lock_with_forks(
    locks: contextlib.ExitStack, db: "Database", path: Path, run_ids: Sequence[str]
) -> set[str]:
    """Lock the runs and the forks that `evals bisect` made of them, which no list shows."""
    runs = db.table("runs")
    allow_open_files(runs.count)
    is_fork = "kind = ? AND json_extract(parent, '$.run_id') = ?"
    locked: set[str] = set()
    waiting = list(run_ids)
    while waiting:
        run_id = waiting.pop()
        if run_id not in locked:
            locks.callback(release_run, claim_run(path, run_id))
            locked.add(run_id)
            forks = runs.rows_where(is_fork, [RunKind.BISECT, run_id], select="id")
            waiting += [fork["id"] for fork in forks]
    return locked


def _delete(db: "Database", run_id: str) -> None:
    for table in (*EVENT_TABLES, *VERDICT_TABLES, "_past_scores"):
        db.table(table).delete_where("trial IN (SELECT id FROM _trials WHERE run_id = ?)", [run_id])
    for table in ("_trials", "tasks", "labels", "_reductions"):
        db.table(table).delete_where("run_id = ?", [run_id])
    db.table("runs").delete_where("id = ?", [run_id])


def _size(db: "Database") -> int:
    sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(sql).fetchone()[0])
