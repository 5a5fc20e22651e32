"""The commands that give stored trials a verdict: by scorers, or by a person."""

from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader, open_session
from evals.config.options import Execution, LabelOptions, ScoreOptions, Selection
from evals.engine.rescoring import rescore
from evals.present.results import ScoreResults
from evals.review.agreement import agreements
from evals.review.label_files import labels_in_file
from evals.review.saving import save_label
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
        with reader.locked(stored) as held:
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
    repeat, note, step = options.repeat, options.note, options.step
    with open_reader(execution) as reader:
        return save_label(reader, run, task, repeat, label, note, step, keep_earlier=True)
