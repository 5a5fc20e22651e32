"""Telling cheaply whether the database has changed."""

import time

from evals.store.locks import is_claimed
from evals.store.reader import Reader
from evals.util import jsontext

_TOTALS = """
SELECT count(*), max(rowid), max(finished_at), (SELECT max(id) FROM _trials),
    (SELECT max(rowid) FROM _past_scores), (SELECT max(rowid) FROM _findings),
    (SELECT count(*) || max(labelled_at) FROM labels)
FROM runs"""


def stamp_of(reader: Reader) -> str:
    """Return a text that changes when the results do, and always while a run is in progress."""
    running = reader.column("SELECT id FROM runs WHERE status = 'running'")
    if any(is_claimed(reader.path, run_id) for run_id in running):
        return str(time.time_ns())
    return jsontext.digest([running, *reader.query(_TOTALS).fetchone()])
