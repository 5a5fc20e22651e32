"""The commands that give stored trials a verdict: by scorers, or by a person."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from evals.comparison.label_files import labels_in_file
from evals.engine.labelling import new_label, record_to_label, save_label
from evals.engine.rescoring import rescore
from evals.options import (
    BudgetKeywords,
    Several,
    Tasks,
    selection_of,
    session_of,
)
from evals.present.frames import (
    ScoreResults,
)
from evals.store.database import database_path
from evals.store.labels import labels_of
from evals.store.locks import holding
from evals.store.reader import Reader
from evals.util.files import PathLike
from evals.util.jsontext import JsonObject


def score(
    run: str = "last",
    *,
    suite: PathLike | None = None,
    datasets: Several[PathLike | Tasks] = (),
    scorers: Sequence[Any] = (),
    labels: PathLike | None = None,
    **options: Unpack[BudgetKeywords],
) -> ScoreResults:
    """Score a run's stored traces again, with expectations from `datasets` where they have any.

    Each judge is set against the run's stored labels, or those of the file `labels`.
    """
    from evals.comparison.agreement import agreements

    with session_of(options, BudgetKeywords) as session:
        chosen = selection_of({"datasets": datasets, "scorers": scorers}, suite)
        stored = session.reader.find_run(run)
        given = labels_in_file(session.reader, stored, Path(labels)) if labels else None
        with holding(session.reader, stored) as held:
            rescore(session, held, chosen)
            agreed = agreements(session.reader, session.reader.find_run(held.id), given)
        return ScoreResults(session.db, stored.id, agreed)


def label(
    run: str,
    task: str,
    label: str,
    *,
    repeat: int | None = None,
    note: str | None = None,
    step: int | None = None,
    db: PathLike | None = None,
) -> JsonObject:
    """Give a trial your own verdict, "pass" or "fail", and return its row of the table `labels`.

    A note or a faulty step that is left out stays as it was. A pass has no faulty step.
    """
    with Reader(database_path(db)) as reader, record_to_label(reader, run, task, repeat) as record:
        trial = (record.task.id, record.trial.repeat)
        if earlier := labels_of(reader, record.run).get(trial):
            note = earlier.note if note is None else note
            step = earlier.step if step is None and label == "fail" else step
        save_label(reader.path, record, new_label(record, label, note, step))
        stored = labels_of(reader, record.run)[trial]
    return {"run_id": record.run.id, "task_id": trial[0], "repeat": trial[1], **asdict(stored)}
