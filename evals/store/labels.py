"""The table `labels`. It stands apart from the scores, so scoring a run again leaves it."""

from collections.abc import Iterable

from evals.core.results import Run
from evals.store.changes import Changes
from evals.store.reader import Reader
from evals.util.jsontext import JsonObject


def labelled_runs(reader: Reader) -> set[str]:
    return set(reader.column("SELECT DISTINCT run_id FROM labels"))


def label_rows(reader: Reader, run: Run) -> Iterable[JsonObject]:
    sql = "SELECT * FROM labels WHERE run_id = ? ORDER BY task_id, repeat"
    return map(dict, reader.query(sql, run.id))


def has_label_since(db: Changes, run_id: str, task_id: str, repeat: int, at: str) -> bool:
    where = "run_id = ? AND task_id = ? AND repeat = ? AND labelled_at >= ?"
    return db.tables.table("labels").count_where(where, db.clean([run_id, task_id, repeat, at])) > 0


def put_label(db: Changes, run_id: str, task_id: str, repeat: int, label: JsonObject) -> None:
    row = {"run_id": run_id, "task_id": task_id, "repeat": repeat, **label}
    cleaned = dict(zip(row, db.clean(list(row.values())), strict=True))
    db.tables.table("labels").insert(cleaned, replace=True)
