"""The commands that give stored trials a verdict: by scorers, or by a person."""

from dataclasses import asdict
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader, open_session
from evals.config.options import Execution, LabelOptions, ScoreOptions, Selection
from evals.engine.rescoring import rescore
from evals.present.results import ScoreResults
from evals.review.agreement import agreements
from evals.review.label_files import labels_in_file
from evals.review.labels import new_label, record_to_label, save_label
from evals.store.labels import labels_of
from evals.store.locks import holding
from evals.util.jsontext import JsonObject


@command("score")
def score(
    run: str = "last", *, options: ScoreOptions, selection: Selection, execution: Execution
) -> ScoreResults:
    """Score a run's stored traces again, with expectations from `datasets` where they have any.

    Each judge is set against the run's stored labels, or those of the file `labels`.
    """
    with open_session(execution) as session:
        reader = session.reader
        stored = reader.find_run(run)
        given = labels_in_file(reader, stored, Path(options.labels)) if options.labels else None
        with holding(reader, stored) as held:
            rescore(session, held, selection)
            agreed = agreements(reader, reader.find_run(held.id), given)
        return ScoreResults(session.db, stored.id, agreed)


@command("label")
def label(
    run: str, task: str, label: str, *, options: LabelOptions, execution: Execution
) -> JsonObject:
    """Give a trial your own verdict, "pass" or "fail", and return its row of the table `labels`.

    A note or a faulty step that is left out stays as it was. A pass has no faulty step.
    """
    note, step = options.note, options.step
    with (
        open_reader(execution) as reader,
        record_to_label(reader, run, task, options.repeat) as record,
    ):
        trial = (record.task.id, record.trial.repeat)
        earlier = labels_of(reader, record.run).get(trial)
        if earlier and note is None:
            note = earlier.note
        if earlier and step is None and label == "fail":
            step = earlier.step
        save_label(reader.path, record, new_label(record, label, note, step))
        stored = labels_of(reader, record.run)[trial]
    return {"run_id": record.run.id, "task_id": trial[0], "repeat": trial[1], **asdict(stored)}
