"""The command that scores stored trials again."""

from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_session
from evals.config.command_options import ScoreOptions
from evals.config.options import Execution, Selection
from evals.engine.rescoring import rescore
from evals.present.results import ScoreResults
from evals.review.agreement import agreements
from evals.review.label_files import labels_in_file, with_labels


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
        results = ScoreResults(session.db, stored.id, agreed)
        if given:
            results.summaries = [with_labels(reader, results.summaries[0], given)]
        return results
