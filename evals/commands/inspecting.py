"""The commands that examine stored trials: show, compare, diagnose, score and label them."""

from pathlib import Path
from typing import Any, Literal, overload

from evals.commands.keywords import command
from evals.commands.shared import open_reader, open_session
from evals.config.options import (
    BisectOptions,
    DiagnoseOptions,
    DiffOptions,
    Execution,
    LabelOptions,
    ScoreOptions,
    Selection,
    TraceOptions,
)
from evals.core.results import TrialRecord
from evals.diagnosis.bisection import bisect_all, failed_trials, load_agent_of, possible_writes
from evals.diagnosis.diff import diff_of
from evals.diagnosis.opinion import ask_opinions
from evals.engine.rescoring import rescore
from evals.present.bisection import bisect_plan, writes_refusal
from evals.present.documents import request_document
from evals.present.results import BisectResults, DiagnosisResults, DiffResults, ScoreResults
from evals.review.agreement import agreements
from evals.review.label_files import labels_in_file, with_labels
from evals.review.saving import save_label
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.text import count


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


@overload
def bisect(
    run: str, task: str | None = None, *, dry_run: Literal[True], **more: Any
) -> JsonObject: ...
@overload
def bisect(
    run: str, task: str | None = None, *, dry_run: Literal[False] = ..., **more: Any
) -> BisectResults: ...
@command("bisect")
def bisect(
    run: str,
    task: str | None = None,
    *,
    options: BisectOptions,
    selection: Selection,
    execution: Execution,
) -> BisectResults | JsonObject:
    """Find the step at which a failed trial went wrong; with no task, for each failed trial."""
    with open_session(execution) as session:
        stored = session.reader.find_run(run)
        if not options.dry_run:
            stored = session.resources.enter_context(session.reader.locked(stored))
        trials = failed_trials(session.reader, stored, task, options.repeat)
        loaded = load_agent_of(session, stored, trials, selection)
        writes = possible_writes(session.reader, stored, trials, loaded)
        if options.dry_run:
            return bisect_plan(trials, writes, execution.allow_writes)
        if writes and not execution.allow_writes:
            raise InputError(writes_refusal(writes))
        notice = "Forks run real tools, unless the task has mocks."
        session.tell(f"Bisecting {count(len(trials), 'failed trial')}. {notice}")
        return BisectResults(stored.id, bisect_all(session, stored, loaded, trials))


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
