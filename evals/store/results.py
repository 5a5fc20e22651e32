"""Queries that reduce a run, so that no analysis needs every trace in memory."""

import json
from functools import lru_cache

from evals.core.events import AGENT
from evals.core.outcomes import RunResults, TaskResult
from evals.core.results import Run
from evals.store.reader import Reader

_TASKS = """
SELECT task_id, passed, scored, digest, steps, tokens, cost_usd, tags
FROM tasks LEFT JOIN (
    SELECT task_id, sum(status = 'passed') AS passed, count(*) AS scored, avg(steps) AS steps,
        iif(max(replies AND input_tokens + output_tokens IS NULL), NULL,
            avg(input_tokens + output_tokens)) AS tokens,
        iif(max(replies AND cost_usd IS NULL), NULL, avg(cost_usd)) AS cost_usd
    FROM _trials WHERE run_id = ?1 AND status IN ('passed', 'failed') GROUP BY task_id
) USING (task_id)
WHERE run_id = ?1 ORDER BY position"""

# Each task weighs the same, however often the gate reran it.
_MISTAKES = """
WITH weights AS MATERIALIZED (
    SELECT task_id, 1.0 / count(*) AS weight FROM _trials
    WHERE run_id = ?1 AND status NOT IN ('error', 'running') GROUP BY task_id
)
SELECT kind, sum(weight) / (SELECT count(*) FROM weights)
FROM (
    SELECT DISTINCT trial, task_id, kind FROM _trials t JOIN _findings ON trial = t.id
    WHERE run_id = ?1
) JOIN weights USING (task_id) GROUP BY kind"""

_INPUT_BY_STEP = """
SELECT c.step, avg(c.input_tokens), count(*) FROM _trials t JOIN _model_calls c ON c.trial = t.id
WHERE run_id = ? AND purpose = ? AND c.input_tokens IS NOT NULL GROUP BY c.step ORDER BY c.step"""


def run_results(reader: Reader, run: Run) -> RunResults:
    tasks = {
        id: TaskResult(passed or 0, scored or 0, digest, steps, tokens, cost, _tags(tags))
        for id, passed, scored, digest, steps, tokens, cost, tags in reader.query(_TASKS, run.id)
    }
    durations = reader.query(
        "SELECT duration_ms FROM _trials"
        " WHERE run_id = ? AND status != 'error' AND duration_ms IS NOT NULL",
        run.id,
    )
    return RunResults(
        reader.summary(run), tasks, [row[0] for row in durations], mistakes(reader, run)
    )


def mistakes(reader: Reader, run: Run) -> dict[str, float]:
    return {row[0]: row[1] for row in reader.query(_MISTAKES, run.id)}


def input_tokens_by_step(reader: Reader, run: Run) -> list[tuple[int, float, int]]:
    """Each step, with its mean input tokens and the number of trials that reached it."""
    return [tuple(row) for row in reader.query(_INPUT_BY_STEP, run.id, AGENT)]


def scores_named(reader: Reader, run: Run, name: str) -> dict[tuple[str, int], bool | None]:
    sql = "SELECT task_id, repeat, passed FROM scores WHERE run_id = ? AND name = ?"
    rows = reader.query(sql, run.id, name)
    return {(id, repeat): None if passed is None else bool(passed) for id, repeat, passed in rows}


@lru_cache(maxsize=1024)
def _tags(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def earlier_cost(reader: Reader, name: str, model: str) -> float | None:
    """The mean cost of a trial, judges included, in the newest paid run of this name and model."""
    row = reader.query(
        "SELECT avg(cost_usd + coalesce(scoring_cost_usd, 0)) AS mean"
        " FROM runs r JOIN _trials t ON t.run_id = r.id"
        " WHERE name = ? AND model = ? AND kind = 'run' AND NOT replayed"
        " AND t.status IN ('passed', 'failed', 'unscored')"
        " GROUP BY r.rowid HAVING mean IS NOT NULL ORDER BY r.rowid DESC LIMIT 1",
        *(name, model),
    ).fetchone()
    return float(row[0]) if row else None
