"""Summing a run's trials."""

import json
import sqlite3

from evals.core import jsontext
from evals.core.results import RunStatus, Totals
from evals.core.trace import LIMITS

_TOTALS = f"""
SELECT count(*) AS trials,
    count(*) FILTER (WHERE status = 'passed') AS passed,
    count(*) FILTER (WHERE status = 'failed') AS failed,
    count(*) FILTER (WHERE status = 'error') AS errors,
    count(*) FILTER (WHERE status = 'unscored') AS unscored,
    count(*) FILTER (WHERE stop_reason IN ({", ".join(f"'{r}'" for r in LIMITS)})) AS limit_hits,
    count(*) FILTER (WHERE status = 'running') AS unfinished,
    coalesce(sum(replayed), 0) AS replayed,
    coalesce(sum(steps), 0) AS steps,
    iif(max(replies AND input_tokens IS NULL), NULL, sum(input_tokens)) AS input_tokens,
    iif(max(replies AND output_tokens IS NULL), NULL, sum(output_tokens)) AS output_tokens,
    iif(max(replies AND cost_usd IS NULL), NULL, sum(cost_usd)) AS cost_usd,
    iif(max(scoring_replies AND scoring_cost_usd IS NULL), NULL, sum(scoring_cost_usd))
        AS scoring_cost_usd,
    sum(duration_ms) AS duration_ms
FROM _trials WHERE run_id = ?"""

_TALLIES = """
SELECT passed, scored, count(*) FROM (
    SELECT sum(status = 'passed') AS passed, count(*) AS scored
    FROM _trials WHERE run_id = ? AND status IN ('passed', 'failed') GROUP BY task_id
) GROUP BY passed, scored"""


_PLANNED = """
SELECT status, repeats * (SELECT count(*) FROM tasks WHERE run_id = id) FROM runs WHERE id = ?"""


def totals_of(db: sqlite3.Connection, run_id: str) -> Totals:
    kept = db.execute("SELECT totals FROM _totals WHERE run_id = ?", (run_id,)).fetchone()
    counts = json.loads(kept[0]) if kept else _count(db, run_id)
    return Totals(**counts | {"tallies": {(passed, of): n for passed, of, n in counts["tallies"]}})


def keep_totals(db: sqlite3.Connection, run_id: str) -> None:
    counts = jsontext.compact(_count(db, run_id))
    db.execute("INSERT OR REPLACE INTO _totals VALUES (?, ?)", (run_id, counts))


def _count(db: sqlite3.Connection, run_id: str) -> jsontext.JsonObject:
    rows = db.execute(_TOTALS, (run_id,))
    counts = dict(zip((column[0] for column in rows.description), rows.fetchone(), strict=True))
    status, planned = db.execute(_PLANNED, (run_id,)).fetchone()
    if status != RunStatus.COMPLETE:
        counts["unfinished"] += max(planned - counts["trials"], 0)
    return counts | {"tallies": [tuple(row) for row in db.execute(_TALLIES, (run_id,))]}
