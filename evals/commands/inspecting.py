"""The commands that examine stored trials: show, compare, diagnose and label them."""

from evals.commands.keywords import command
from evals.commands.shared import open_reader, open_session
from evals.config.command_options import DiagnoseOptions, DiffOptions, LabelOptions, TraceOptions
from evals.config.options import Execution
from evals.core.results import TrialRecord
from evals.diagnosis.diff import diff_of
from evals.diagnosis.opinion import ask_opinions
from evals.present.documents import request_document
from evals.present.results import DiagnosisResults, DiffResults
from evals.review.saving import save_label
from evals.util.jsontext import JsonObject


@command("trace")
def trace(
    run: str, task: str, *, options: TraceOptions, execution: Execution
) -> TrialRecord | JsonObject:
    """Return a trial with its `trace`, `scores` and `findings`, or the `request` of one step."""
    with open_reader(execution) as reader:
        record = reader.record(reader.find_run(run), task, options.repeat)
    if options.request is None:
        return record
    return request_document(record.trace, record.trace.call_at(options.request))


@command("diagnose")
def diagnose(
    run: str = "last", *, options: DiagnoseOptions, execution: Execution
) -> DiagnosisResults:
    """Rank the causes of a run's failures. `judge` is a model to ask about those with none."""
    with open_session(execution) as session:
        stored = session.reader.find_run(run)
        if options.judge:
            ask_opinions(session, stored, options.judge)
        return DiagnosisResults(session.db, stored.id)


@command("diff")
def diff(
    first: str, second: str, task: str, *, options: DiffOptions, execution: Execution
) -> DiffResults:
    """Align two runs' trials of a task step by step, and find their first difference."""
    with open_reader(execution) as reader:
        return DiffResults(diff_of(reader, first, second, task, list(options.repeats)))


@command("label")
def label(
    run: str, task: str, label: str, *, options: LabelOptions, execution: Execution
) -> JsonObject:
    """Give a trial your own verdict, "pass" or "fail", and return its row of the table `labels`.

    A note or a faulty step that is left out stays as it was. A pass has no faulty step.
    """
    repeat, note, step = options.repeat, options.note, options.step
    with open_reader(execution) as reader:
        return save_label(reader, run, task, repeat, label, note, step)
