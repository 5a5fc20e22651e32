"""The viewer's pages that show one trial, or two side by side."""

import json
from collections.abc import Iterator

from evals.core.results import Run, RunStatus, Status, Trial, TrialRecord
from evals.diagnosis.diff import contrasting_pair, diff_of
from evals.present.documents import request_document
from evals.present.html.templating import render
from evals.present.viewer.query import Page, Query
from evals.store.reader import Reader
from evals.util.errors import InputError


def trial_page(reader: Reader, query: Query) -> str:
    record = _record(reader, query)
    live = record.trial.status is Status.RUNNING and record.run.status is RunStatus.RUNNING
    return render(
        "viewer/trial.html",
        record=record,
        run=record.run,
        repeats=list(reader.trials(record.run, record.task.id)),
        others=list(_in_other_runs(reader, record)),
        prefix="",
        live=live,
    )


def request_page(reader: Reader, query: Query) -> str:
    record, number = _record(reader, query), query.number("call") or 0
    calls = record.trace.model_calls
    if not 1 <= number <= len(calls):
        raise InputError(f"this trial has {len(calls)} model calls.")
    call = calls[number - 1]
    body = json.dumps(request_document(record.trace, call), indent=2, ensure_ascii=False)
    return render("viewer/request.html", record=record, run=record.run, call=call, body=body)


def diff_page(reader: Reader, query: Query) -> str:
    runs = query.text("a"), query.text("b")
    found = diff_of(reader, *runs, query.text("task"), query.numbers("repeat"))
    return render("viewer/diff.html", diff=found)


def _in_other_runs(reader: Reader, record: TrialRecord) -> Iterator[tuple[Run, Trial]]:
    """Find a trial to compare with this one in each other run of its batch."""
    for run in reader.batch(record.run):
        if run.id == record.run.id or run.dataset != record.run.dataset:
            continue
        if pair := contrasting_pair(list(reader.trials(run, record.task.id)), [record.trial]):
            yield run, pair[0]


def _record(reader: Reader, query: Query) -> TrialRecord:
    return reader.record(reader.find_run(query.run), query.text("task"), query.number("repeat"))


TRIAL_PAGES: dict[str, Page] = {
    "/diff": diff_page,
    "/runs/{run}/trial": trial_page,
    "/runs/{run}/request": request_page,
}
