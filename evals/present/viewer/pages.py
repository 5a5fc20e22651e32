"""The viewer's pages. Each is a function of the database and its URL alone."""

import json
from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from evals.core.results import Run, RunStatus, Status, Trial, TrialRecord
from evals.diagnosis.diff import contrasting_pair, diff_of
from evals.present.diagnosis import diagnosis_sections
from evals.present.documents import request_document
from evals.present.html.links import ViewerLinks
from evals.present.html.templating import render
from evals.present.runs import results_section, why_cut_short
from evals.present.viewer.comparison import compare_page
from evals.present.viewer.query import ROWS, Page, Query
from evals.review.labels import labels_of
from evals.scoring.findings import KINDS
from evals.store import search
from evals.store.reader import Reader
from evals.store.results import diagnosis_of, run_results
from evals.store.search import Filters
from evals.util.errors import InputError
from evals.util.text import count, listed

_MOST_COUNTED = 1000


def runs_page(reader: Reader, query: Query) -> str:
    summaries = [reader.brief_summary(run) for run in reader.runs(ROWS + 1, query.skip)]
    return render("viewer/runs.html", **query.paged(summaries))


def run_page(reader: Reader, query: Query) -> str:
    run = reader.find_run(query.run)
    summary, live = reader.summary(run, with_p95=False), run.status is RunStatus.RUNNING
    filters = query.filters()
    hits = search.search(reader, run, filters, query.skip, ROWS + 1)
    found = count(summary.totals.trials, "trial")
    if filters != Filters():
        found = f"{_how_many(reader, run, filters, query.skip, len(hits))} of {found}"
    tools = [tool["name"] for tool in run.agent.get("tools", ())]
    if filters.tool or run.status is RunStatus.COMPLETE:  # otherwise it takes a scan of every call
        tools = search.tools_meant(reader, run, filters.tool)
    if filters.tool and tools and tools != [filters.tool]:
        found += f", with a call of {listed(tools)}"
    labels = labels_of(reader, run)
    choices: dict[str, Sequence[str]] = {"status": list(Status), "cause": KINDS, "finding": KINDS}
    if labels or filters.label:
        choices["label"] = search.LABELS
    only_errors = summary.totals.errors and not summary.totals.scored and not live
    return render(
        "viewer/run.html",
        **query.paged(hits),
        run=run,
        results=results_section([summary]),
        cut_short=list(why_cut_short(run, reader.path)),
        why_unscored=only_errors and run_results(reader, run).why_unscored,
        links=ViewerLinks(),
        labels=labels,
        tools=tools,
        to_mark=_to_mark(filters),
        filters=filters,
        is_filtered=filters != Filters(),
        found=found,
        choices=choices,
    )


def _to_mark(filters: Filters) -> str:
    """Return what a trial's address needs for its page to mark the search's hits."""
    asked = {"q": filters.q.strip(), "tool": filters.tool}
    return "".join(f"&{urlencode({name: value})}" for name, value in asked.items() if value)


def _how_many(reader: Reader, run: Run, filters: Filters, skipped: int, hits: int) -> str:
    """Count the matching trials. The last page gives the count without a second search."""
    if hits <= ROWS and (hits or not skipped):
        return f"{skipped + hits:,}"
    number = search.count(reader, run, filters, _MOST_COUNTED + 1)
    return f"Over {_MOST_COUNTED:,}" if number > _MOST_COUNTED else f"{number:,}"


def diagnosis_page(reader: Reader, query: Query) -> str:
    run = reader.find_run(query.run)
    sections = diagnosis_sections(diagnosis_of(reader, run))
    return render("viewer/diagnosis.html", run=run, sections=sections, links=ViewerLinks())


def trial_page(reader: Reader, query: Query) -> str:
    record = _record(reader, query)
    live = record.trial.status is Status.RUNNING and record.run.status is RunStatus.RUNNING
    label = labels_of(reader, record.run).get((record.task.id, record.trial.repeat))
    return render(
        "viewer/trial.html",
        label=label,
        faulty_step=label and label.step,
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


PAGES: dict[str, Page] = {
    "/": runs_page,
    "/compare": compare_page,
    "/diff": diff_page,
    "/runs/{run}": run_page,
    "/runs/{run}/diagnosis": diagnosis_page,
    "/runs/{run}/trial": trial_page,
    "/runs/{run}/request": request_page,
}
