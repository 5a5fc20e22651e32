"""The aggregate queries, which reduce all the trials of a run to a few rows.

When a run ends their rows are kept, so that a large run is compared or diagnosed at once. Rows are
found by a digest of their query, so a query can be edited here without a migration.
"""

import json
import sqlite3
from enum import StrEnum

from evals.core.diagnosis import NO_CALL
from evals.core.events import AGENT
from evals.core.results import (
    BUILT_IN_METRICS,
    DURATION,
    JUDGE_FAILED,
    NEAR_MISS,
    UNJUDGED_NEAR_MISS,
)
from evals.core.trace import LIMITS, StopReason
from evals.util import jsontext

_FINDINGS = "_trials t JOIN _findings f ON f.trial = t.id WHERE run_id = ?1"

# The trials that the pass rate counts. A run that has metrics alone has only unscored ones.
_COUNTED = """run_id = ?1 AND (status IN ('passed', 'failed') OR status = 'unscored' AND NOT EXISTS
    (SELECT 1 FROM _trials WHERE run_id = ?1 AND status IN ('passed', 'failed')))"""

_MEAN_SPEND = """
    iif(max(unseen), NULL, avg(steps)) AS steps,
    iif(max(unseen OR replies AND input_tokens + output_tokens IS NULL), NULL,
        avg(input_tokens + output_tokens)) AS tokens,
    iif(max(unseen OR replies AND cost_usd IS NULL), NULL, avg(cost_usd)) AS cost_usd"""

# Scores' values are named as `value_name` names them.
_VALUES = f"""
    WITH counted AS (SELECT id, task_id, duration_ms FROM _trials WHERE {_COUNTED})
    SELECT task_id, '{DURATION}' AS name, duration_ms AS value FROM counted
    UNION ALL SELECT task_id, name, value FROM counted JOIN _metrics ON trial = id
    UNION ALL SELECT task_id, iif(name IN {BUILT_IN_METRICS}, name || '.value', name), value
    FROM counted JOIN _scores ON trial = id"""

_TIMED = "run_id = ?1 AND status != 'error' AND duration_ms IS NOT NULL"

_AWAITING_NEAR_MISS = f"{JUDGE_FAILED} {NEAR_MISS}"


def _trials_with_reason(*openings: str) -> str:
    opens = " OR ".join(f"reason GLOB '{opening}[,:]*'" for opening in openings)
    return f"""SELECT count(DISTINCT trial) FROM _trials t JOIN _scores ON trial = t.id
        WHERE run_id = ?1 AND ({opens})"""


def _as_lists(*columns: str) -> str:
    """Select each column as one JSON list. A row for each task or trial is slow to read back."""
    return ", ".join(f"json_group_array({column})" for column in columns)


class Reduction(StrEnum):
    # In the order of the fields of `Totals`.
    TOTALS = f"""
    SELECT count(*) AS trials,
        count(*) FILTER (WHERE status = 'passed') AS passed,
        count(*) FILTER (WHERE status = 'failed') AS failed,
        count(*) FILTER (WHERE status = 'error') AS errors,
        count(*) FILTER (WHERE status = 'unscored') AS unscored,
        count(*) FILTER (WHERE stop_reason IN ({", ".join(f"'{r}'" for r in LIMITS)})) AS limits,
        count(*) FILTER (WHERE status = 'running') + max(0, (
            SELECT iif(status = 'complete', 0, repeats) FROM runs WHERE id = ?1
        ) * (SELECT count(*) FROM tasks WHERE run_id = ?1) - count(*)) AS unfinished,
        coalesce(sum(replayed), 0) AS replayed,
        iif(max(unseen), NULL, coalesce(sum(steps), 0)) AS steps,
        iif(max(unseen OR replies AND input_tokens IS NULL), NULL, sum(input_tokens))
            AS input_tokens,
        iif(max(unseen OR replies AND output_tokens IS NULL), NULL, sum(output_tokens))
            AS output_tokens,
        iif(max(unseen OR replies AND cost_usd IS NULL), NULL, sum(cost_usd)) AS cost_usd,
        iif(max(scoring_replies AND scoring_cost_usd IS NULL), NULL, sum(scoring_cost_usd))
            AS scoring_cost_usd,
        sum(duration_ms) AS duration_ms,
        count(*) FILTER (WHERE stop_reason = '{StopReason.CALL_AS_TEXT}') AS calls_as_text,
        ({_trials_with_reason(NEAR_MISS, _AWAITING_NEAR_MISS)}) AS near_misses,
        ({_trials_with_reason(UNJUDGED_NEAR_MISS)}) AS unjudged_near_misses
    FROM _trials WHERE run_id = ?1"""

    TALLIES = """
    SELECT passed, scored, count(*) FROM (
        SELECT sum(status = 'passed') AS passed, count(*) AS scored
        FROM _trials WHERE run_id = ?1 AND status IN ('passed', 'failed') GROUP BY task_id
    ) GROUP BY passed, scored"""

    TASKS = f"""
    SELECT {_as_lists("task_id", "coalesce(passed, 0)", "coalesce(scored, 0)", "digest", "tags")},
        {_as_lists("steps", "tokens", "cost_usd")}
    FROM (
        SELECT task_id, passed, scored, digest, tags, steps, tokens, cost_usd FROM tasks LEFT JOIN (
            SELECT task_id, sum(status = 'passed') AS passed, sum(status != 'unscored') AS scored,
                {_MEAN_SPEND}
            FROM _trials WHERE {_COUNTED} GROUP BY task_id
        ) USING (task_id)
        WHERE run_id = ?1 ORDER BY position
    )"""

    MEAN_SPEND = f"SELECT {_MEAN_SPEND} FROM _trials WHERE {_COUNTED}"

    MEANS = f"SELECT name, avg(value) FROM ({_VALUES}) WHERE value IS NOT NULL GROUP BY name"

    TASK_MEANS = f"""
    SELECT name, json_group_object(task_id, mean) FROM (
        SELECT task_id, name, avg(value) AS mean FROM ({_VALUES}) WHERE value IS NOT NULL
        GROUP BY 1, 2
    ) GROUP BY name"""

    TIMES = f"SELECT {_as_lists('duration_ms', 'task_id')} FROM _trials WHERE {_TIMED}"

    # The median and the 95th percentile, each between the two trials nearest to it.
    DURATIONS = f"""
    WITH ranked AS (
        SELECT duration_ms, row_number() OVER (ORDER BY duration_ms) - 1 AS rank FROM _trials
        WHERE {_TIMED}
    ), last AS (SELECT max(rank) AS last FROM ranked)
    SELECT sum(duration_ms * max(0, 1 - abs(rank - 0.5 * last))),
        sum(duration_ms * max(0, 1 - abs(rank - 0.95 * last)))
    FROM last, ranked"""

    # Each task weighs the same, however often the gate reran it.
    MISTAKES = f"""
    WITH weights AS (
        SELECT task_id, 1.0 / count(*) AS weight FROM _trials
        WHERE run_id = ?1 AND status NOT IN ('error', 'running') GROUP BY task_id
    )
    SELECT kind, sum(weight) / (SELECT count(*) FROM weights)
    FROM (SELECT DISTINCT trial, task_id, kind FROM {_FINDINGS}) JOIN weights USING (task_id)
    GROUP BY kind"""

    TASK_MISTAKES = f"""
    SELECT task_id, kind, 1.0 * count(DISTINCT trial) / (SELECT count(*) FROM _trials
        WHERE run_id = ?1 AND task_id = t.task_id AND status NOT IN ('error', 'running'))
    FROM {_FINDINGS} AND status NOT IN ('error', 'running') GROUP BY 1, 2"""

    CHANGED = """
    SELECT DISTINCT task_id, repeat, status FROM _trials t JOIN _past_scores ON trial = t.id
    WHERE run_id = ?1 AND status IN ('passed', 'failed') GROUP BY t.id, replaced_at
    HAVING status != CASE WHEN min(passed) = 0 THEN 'failed'
        WHEN count(passed) = count(*) THEN 'passed' ELSE 'unscored' END"""

    ERRORED = "SELECT DISTINCT task_id FROM _trials WHERE run_id = ?1 AND status = 'error'"

    INPUT_BY_STEP = f"""
    SELECT c.step, avg(c.input_tokens), count(*)
    FROM _trials t JOIN _model_calls c ON c.trial = t.id
    WHERE run_id = ?1 AND purpose = '{AGENT}' AND c.input_tokens IS NOT NULL
    GROUP BY c.step ORDER BY c.step"""

    # In the order of the fields of `RoleTotals`. A resumed trial holds its earlier replies twice.
    ROLES = """
    SELECT role, count(*) FILTER (WHERE source != 'resume'),
        iif(count(input_tokens) = count(*), sum(input_tokens), NULL),
        iif(count(output_tokens) = count(*), sum(output_tokens), NULL),
        iif(count(cost_usd) = count(*), sum(cost_usd), NULL),
        replace(group_concat(DISTINCT model), ',', ', ')
    FROM model_calls WHERE run_id = ?1 AND role IS NOT NULL AND finish IS NOT NULL
    GROUP BY role ORDER BY role"""

    FRAMES = f"""
    SELECT DISTINCT frame FROM _trials t JOIN _model_calls ON trial = t.id
    WHERE run_id = ?1 AND purpose = '{AGENT}'"""

    # With one max(), SQLite takes the bare columns from that row: the earliest primary finding.
    KINDS = f"""
    SELECT sum(is_primary) AS causes, count(DISTINCT trial) AS trials, task_id, repeat,
        kind, step, detail, tool, expected, is_primary, max(is_primary * 1e12 - trial)
    FROM {_FINDINGS} GROUP BY kind ORDER BY causes DESC, trials DESC, kind"""

    UNEXPLAINED = """
    SELECT task_id, repeat FROM _trials t WHERE run_id = ?1 AND status = 'failed'
    AND NOT EXISTS (SELECT 1 FROM _findings WHERE trial = t.id AND is_primary) ORDER BY id"""

    TOOL_USE = """
    SELECT name, count(*), count(c.error) FROM _trials t JOIN _tool_calls c ON c.trial = t.id
    WHERE run_id = ?1 GROUP BY name ORDER BY 2 DESC, name"""

    # For each trial and expected tool, as many calls as were both expected and made.
    CHOSEN_RIGHTLY = """
    SELECT name, name, sum(
        min(wanted, (SELECT count(*) FROM _tool_calls c WHERE trial = id AND c.name = e.name))
    ) FROM (
        SELECT t.id, json_extract(value, '$.name') AS name, count(*) AS wanted
        FROM _trials t JOIN tasks USING (run_id, task_id), json_each(task, '$.expected_calls')
        WHERE run_id = ?1 GROUP BY 1, 2
    ) e GROUP BY name"""

    CHOSEN_WRONGLY = f"""
    SELECT expected, iif(kind = 'wrong_tool', tool, '{NO_CALL}'), count(*) FROM {_FINDINGS}
    AND kind IN ('wrong_tool', 'missing_call') AND expected IS NOT NULL GROUP BY 1, 2"""


def keep(db: sqlite3.Connection, run_id: str) -> None:
    for reduction in Reduction:
        rows = ",".join(map(json.dumps, db.execute(reduction, (run_id,))))
        values = (run_id, jsontext.digest(reduction), f"[{rows}]")
        db.execute("INSERT OR REPLACE INTO _reductions VALUES (?, ?, ?)", values)
