"""Choosing the runs that `evals prune` deletes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from evals.core.results import Run, RunStatus
from evals.store.labels import labelled_runs
from evals.store.locks import is_claimed
from evals.store.reader import Reader
from evals.store.results import has_work_left
from evals.util.errors import InputError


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
