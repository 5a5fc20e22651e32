"""A run's results by task and by step, so that no analysis needs every trace in memory."""

import json
from functools import lru_cache

from evals.core.outcomes import RunResults, TaskResult
from evals.core.results import Run
from evals.store.reader import Reader
from evals.store.reductions import Reduction


def run_results(reader: Reader, run: Run) -> RunResults:
    rows = reader.reduce(run, Reduction.TASKS)
    tasks = {
        id: TaskResult(passed, scored, digest, steps, tokens, cost, _tags(tags))
        for id, passed, scored, digest, steps, tokens, cost, tags in rows
    }
    [(p50, p95)] = reader.reduce(run, Reduction.DURATIONS)
    return RunResults(reader.summary(run), tasks, mistakes(reader, run), p50, p95)


def mistakes(reader: Reader, run: Run) -> dict[str, float]:
    return dict(reader.reduce(run, Reduction.MISTAKES))


def input_tokens_by_step(reader: Reader, run: Run) -> list[tuple[int, float, int]]:
    """Each step, with its mean input tokens and the number of trials that reached it."""
    return [tuple(row) for row in reader.reduce(run, Reduction.INPUT_BY_STEP)]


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
