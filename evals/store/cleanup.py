"""Choosing the runs that `evals prune` deletes, deleting runs, and giving their space back."""

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from evals.core.results import Run, RunKind, RunStatus
from evals.store.changes import EVENT_TABLES, VERDICT_TABLES
from evals.store.database import connect, explain, with_sqlite_utils
from evals.store.labels import labelled_runs
from evals.store.locks import claim_run, is_claimed, release_run
from evals.store.reader import Reader
from evals.store.results import has_work_left
from evals.util.errors import InputError, StoreError
from evals.util.resources import allow_open_files

if TYPE_CHECKING:
    from sqlite_utils import Database

_UNUSED_SHARED = """id NOT IN (
    SELECT frame FROM _model_calls UNION SELECT shared FROM _messages WHERE shared IS NOT NULL)"""


@dataclass(frozen=True, slots=True)
class Pruning:
    to_delete: list[Run]
    spared: dict[str, list[Run]]
    """The runs that are too old by the limits but are kept, by the reason."""


def plan_pruning(reader: Reader, keep: int | None, older_than_days: float | None) -> Pruning:
    """Choose the runs that neither limit keeps and that nothing else needs."""
    if keep is None and older_than_days is None:
        raise InputError("say what to keep, with --keep N or --older-than DAYS.")
    runs = reader.runs()
    kept: set[str] = set()
    complete: set[str] = set()
    for series in _series(runs):
        recent = series[: keep or 0]
        recent += [run for run in series if _age_in_days(run) < (older_than_days or 0)]
        kept.update(run.id for run in recent)
        if recent:
            complete.update(_newest_complete(reader, series, keep or 1))
    reasons = {
        "labelled run": labelled_runs(reader),
        "complete run": complete,
        "busy run": {run.id for run in runs if _is_busy(reader, run)},
    }
    reasons["forked run"] = _ancestors(reader, kept.union(*reasons.values()))

    to_delete = []
    spared = defaultdict(list)
    for run in runs:
        if run.id in kept:
            continue
        reason = next((reason for reason, ids in reasons.items() if run.id in ids), None)
        if reason:
            spared[reason].append(run)
        else:
            to_delete.append(run)
    return Pruning(to_delete, dict(spared))


def _series(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs by name and dataset. Files of one name in two folders are two datasets."""
    groups = defaultdict(list)
    for run in runs:
        folder = run.spec and run.spec.dataset_folder
        groups[run.name, run.dataset, folder].append(run)
    return list(groups.values())


def _age_in_days(run: Run) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(run.started_at)) / timedelta(days=1)


def _newest_complete(reader: Reader, series: Sequence[Run], number: int) -> list[str]:
    """Return the ids of the newest complete runs, and of the newest that had all the tasks."""
    complete = [run for run in series if not has_work_left(reader, run)]
    on_all_tasks = [run for run in complete if not _had_some_tasks_only(run)]
    return [run.id for run in (*complete[:number], *on_all_tasks[:number])]


def _had_some_tasks_only(run: Run) -> bool:
    source = run.spec.source if run.spec else None
    return source is not None and not source.takes_all


def _is_busy(reader: Reader, run: Run) -> bool:
    return run.status is RunStatus.RUNNING or is_claimed(reader.path, run.id)


def _ancestors(reader: Reader, run_ids: set[str]) -> set[str]:
    """Return the runs that these were forked from. A fork cannot resume without its parent."""
    sql = "SELECT id, json_extract(parent, '$.run_id') FROM runs WHERE parent IS NOT NULL"
    parents = dict(reader.query(sql).fetchall())
    found = set()
    for run_id in run_ids:
        parent = parents.get(run_id)
        while parent and parent not in found:
            found.add(parent)
            parent = parents.get(parent)
    return found


def delete_runs(path: Path, run_ids: Sequence[str], *, spare_labelled: bool = False) -> int:
    """Delete all of the runs or none, and return the bytes that were freed."""
    db = with_sqlite_utils(connect(path, create=False))
    with db, contextlib.ExitStack() as locks:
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
