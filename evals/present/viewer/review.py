"""The pages about labels, and the viewer's one request that writes: it stores a label."""

import asyncio
import secrets
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import takewhile, tee
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import Markup
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from yarl import URL

from evals.core.results import Run, RunSummary
from evals.present.agreement import evidence, headline
from evals.present.corrected import corrected_note, corrected_progress
from evals.present.html.templating import render
from evals.present.viewer.query import ROWS, Query
from evals.review.agreement import agreements, disputes, scores_to_compare
from evals.review.labels import Label, TrialId, labels_of
from evals.review.queue import Queue
from evals.review.saving import LONGEST_NOTE, Loaded, save_label
from evals.store.reader import Reader
from evals.store.results import score_reason
from evals.util.errors import EvalsError, InputError

REVIEW = "/review"
TOKEN_HEADER = "X-Evals-Token"

# It stands in base.html. No text of a trace can pass for it, since all of that is escaped.
_PLACE_OF_LINK = "<!-- review -->"
_PLACE_IN_QUEUE = ("task", "repeat", "labelled", "labelled_repeat", "end")


class _LabelRequest(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    run: str
    task: str
    repeat: int = Field(ge=1, lt=2**31)
    label: str | None
    note: str | None = None
    step: int | None = None
    loaded: Loaded | None = None


def review_page(reader: Reader, query: Query, *, token: str) -> str:
    run = reader.find_run(query.text("run") or "last")
    disagree = query.text("disagree") not in ("", "0")
    queue = Queue(query.filters(), disagree, query.number("sample"), query.text("seed"))
    labels = labels_of(reader, run)
    queued = queue.trials(reader, run, labels)
    order, from_start = tee(queued.order)
    passed_over = () if queue.disagree else labels
    # By its id, so that a newer run of the same name does not take the review over.
    home = query.url.without_query_params(*_PLACE_IN_QUEUE).update_query(run=run.id)
    values = {
        "run": run,
        "queue": queue,
        "filters": asdict(queue.filters),
        "home": home,
        "corrected": corrected_progress(reader.brief_summary(run)),
        "total": len(queued.trials),
        "done": sum(trial in queued.trials for trial in labels),
        "revealed": _revealed(reader, run, query, labels, home),
    }
    if query.text("task"):
        record = reader.record(run, query.text("task"), query.number("repeat"))
    else:
        first = None if query.text("end") else _first_waiting(from_start, passed_over)
        if first is None:
            return render("viewer/review_end.html", **values)
        record = reader.record(run, *first)
    trial = (record.task.id, record.trial.repeat)
    return render(
        "viewer/review.html",
        **values,
        **_navigation(home, trial, trial in queued.trials, order, passed_over),
        record=record,
        label=labels.get(trial),
        blind=trial not in labels,
        prefix="",
        token=token,
        longest_note=LONGEST_NOTE,
    )


def _corrected(summary: RunSummary) -> str:
    note = corrected_note(summary)
    return note[0].upper() + note[1:]


def _first_waiting(trials: Iterable[TrialId], passed_over: Container[TrialId]) -> TrialId | None:
    return next((trial for trial in trials if trial not in passed_over), None)


def _navigation(
    home: URL,
    trial: TrialId,
    is_queued: bool,
    order: Iterator[TrialId],
    passed_over: Container[TrialId],
) -> dict[str, Any]:
    """Link a trial to its neighbours. One opened by its own URL may be outside the queue."""
    earlier = list(takewhile(lambda other: other != trial, order)) if is_queued else []
    following = next(order, None)
    onward = following
    if following in passed_over:
        onward = _first_waiting(order, passed_over)
    return {
        "place": len(earlier) + 1 if is_queued else 0,
        "here": _url(home, trial),
        "previous": _url(home, earlier[-1]) if earlier else None,
        "next": _url(home, following),
        "onward": _url(home, onward).update_query(labelled=trial[0], labelled_repeat=trial[1]),
    }


def _url(home: URL, trial: TrialId | None) -> URL:
    return home.update_query({"task": trial[0], "repeat": trial[1]} if trial else {"end": 1})


def _revealed(
    reader: Reader, run: Run, query: Query, labels: Mapping[TrialId, Label], home: URL
) -> dict[str, Any] | None:
    """Return what the judges said of the trial that was just labelled."""
    trial = (query.text("labelled"), query.number("labelled_repeat") or 1)
    if trial not in labels:
        return None
    record = reader.record(run, *trial)
    scores = scores_to_compare(record)
    url = _url(home, trial)
    return {"trial": record.trial, "label": labels[trial], "scores": scores, "url": url}


def with_link(html: str, query: Query) -> str:
    """Add the Review link to a page. It keeps a run's filters, or opens the trial shown."""
    url = URL(REVIEW)
    if query.run:
        url = url.with_query(query.url.without_query_params("page", "call").query)
        url = url.update_query(run=query.run)
    elif query.url.path == REVIEW:
        return html
    link = Markup('<a id="review-link" href="{}">Review</a>').format(url)
    return html.replace(_PLACE_OF_LINK, link, 1)


def label_handler(db: Path, token: str) -> Handler:
    async def store(request: web.Request) -> web.Response:
        _check_sender(request, token)
        try:
            sent = _LabelRequest.model_validate_json(await request.read())
            await asyncio.to_thread(_store_label, db, sent)  # it may wait for the run's lock
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the body"
            raise web.HTTPBadRequest(text=f"{where}: {first['msg']}.") from error
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        except EvalsError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        return web.Response(status=204)

    return store


def _store_label(db: Path, sent: _LabelRequest) -> None:
    with Reader(db) as reader:
        save_label(
            reader, sent.run, sent.task, sent.repeat, sent.label, sent.note, sent.step, sent.loaded
        )


def _check_sender(request: web.Request, token: str) -> None:
    """Refuse other sites. They can make a browser post here, but cannot read a page's token."""
    if request.headers.get("Origin") != f"http://{request.host}":
        raise web.HTTPForbidden(text="labels are accepted only from the viewer's own pages.")
    given = request.headers.get(TOKEN_HEADER, "")
    if not (given.isascii() and secrets.compare_digest(given, token)):
        raise web.HTTPForbidden(text="this page is from an earlier start of the viewer. Reload it.")


def judges_page(reader: Reader, query: Query, *, reviewing: bool) -> str:
    """Show how well a run's judges agree with its labels."""
    run = reader.find_run(query.run)
    labels, found = labels_of(reader, run), agreements(reader, run)
    disputed = disputes(found)
    rows = [
        (*trial, labels[trial], scorer, score_reason(reader, run, trial, scorer))
        for trial, scorer in disputed[query.skip : query.skip + ROWS + 1]
    ]
    return render(
        "viewer/judges.html",
        **query.paged(rows),
        run=run,
        labels=labels,
        corrected=_corrected(reader.brief_summary(run)),
        judges=[(one.scorer, headline(one), evidence(one)) for one in found],
        disputes=len(disputed),
        reviewing=reviewing,
    )
