"""The page that sets a run's judges against its labels."""

from evals.present.agreement import evidence, headline
from evals.present.html.templating import render
from evals.present.viewer.query import ROWS, Query
from evals.review.agreement import agreements
from evals.store.labels import labels_of, reason_of
from evals.store.reader import Reader


def judges_page(reader: Reader, query: Query, *, reviewing: bool) -> str:
    run = reader.find_run(query.run)
    labels, found = labels_of(reader, run), agreements(reader, run)
    disputes = [
        (trial, one.scorer) for one in found for trial in one.false_passes + one.false_fails
    ]
    rows = [
        (*trial, labels[trial], scorer, reason_of(reader, run, trial, scorer))
        for trial, scorer in disputes[query.skip : query.skip + ROWS + 1]
    ]
    return render(
        "viewer/judges.html",
        **query.paged(rows),
        run=run,
        labels=labels,
        judges=[(one.scorer, headline(one), evidence(one)) for one in found],
        disputes=len(disputes),
        reviewing=reviewing,
    )
