"""Queries that count a run's findings and tool calls."""

from collections import Counter
from collections.abc import Iterator
from sqlite3 import Row

from evals.core.diagnosis import NO_CALL, Diagnosis, Kind, Located, ToolUse
from evals.core.results import Run
from evals.store.reader import Reader, read_finding

_FINDINGS = "_trials t JOIN _findings f ON f.trial = t.id WHERE run_id = ?"

# With one max(), SQLite takes the bare columns from that row: the earliest primary finding.
_KINDS = f"""
SELECT sum(is_primary) AS causes, count(DISTINCT trial) AS trials,
    max(is_primary * 1e12 - trial), task_id, repeat, f.*
FROM {_FINDINGS} GROUP BY kind ORDER BY causes DESC, trials DESC, kind"""

_UNEXPLAINED = """
SELECT task_id, repeat FROM _trials t WHERE run_id = ? AND status = 'failed'
AND NOT EXISTS (SELECT 1 FROM _findings WHERE trial = t.id AND is_primary) ORDER BY id"""

_MADE = """
SELECT name, count(*), count(c.error) FROM _trials t JOIN _tool_calls c ON c.trial = t.id
WHERE run_id = ? GROUP BY name ORDER BY 2 DESC, name"""

# For each trial and expected tool, as many calls as were both expected and made.
_CHOSEN_RIGHTLY = """
SELECT name,
    sum(min(wanted, (SELECT count(*) FROM _tool_calls c WHERE trial = id AND c.name = e.name)))
FROM (
    SELECT t.id, json_extract(value, '$.name') AS name, count(*) AS wanted
    FROM _trials t JOIN tasks USING (run_id, task_id), json_each(task, '$.expected_calls')
    WHERE run_id = ? GROUP BY 1, 2
) e GROUP BY name"""

_CHOSEN_WRONGLY = f"""
SELECT expected, iif(kind = 'wrong_tool', tool, '{NO_CALL}'), count(*) FROM {_FINDINGS}
AND kind IN ('wrong_tool', 'missing_call') AND expected IS NOT NULL GROUP BY 1, 2"""


def diagnosis_of(reader: Reader, run: Run) -> Diagnosis:
    kinds = reader.query(_KINDS, run.id)
    choices = Counter({(name, name): n for name, n in reader.query(_CHOSEN_RIGHTLY, run.id)})
    choices.update({(a, b): n for a, b, n in reader.query(_CHOSEN_WRONGLY, run.id)})
    tools = {name: ToolUse(name, *counts) for name, *counts in reader.query(_MADE, run.id)}
    for tool in run.agent.get("tools", ()):
        tools.setdefault(tool["name"], ToolUse(tool["name"], 0, 0))
    return Diagnosis(
        summary=reader.summary(run),
        kinds=[Kind(row["kind"], row["causes"], row["trials"], _located(row)) for row in kinds],
        unexplained=[tuple(row) for row in reader.query(_UNEXPLAINED, run.id)],
        choices=dict(+choices),
        tools=list(tools.values()),
    )


def findings_of(reader: Reader, run: Run) -> Iterator[Located]:
    sql = f"SELECT task_id, repeat, f.* FROM {_FINDINGS} ORDER BY t.id, position"
    return map(_located, reader.query(sql, run.id))


def _located(row: Row) -> Located:
    return Located(row["task_id"], row["repeat"], read_finding(row))
