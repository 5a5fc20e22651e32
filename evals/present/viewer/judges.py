"""The page that sets a run's judges against its labels."""

from evals.present.agreement import evidence, headline
from evals.present.html.templating import render
from evals.present.viewer.query import ROWS, Query
from evals.review.agreement import agreements, disputes
from evals.review.labels import labels_of
from evals.store.reader import Reader
from evals.store.results import score_reason


def judges_page(reader: Reader, query: Query, *, reviewing: bool) -> str:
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
        judges=[(one.scorer, headline(one), evidence(one)) for one in found],
        disputes=len(disputed),
        reviewing=reviewing,
    )
