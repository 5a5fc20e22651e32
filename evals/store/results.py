"""A run's results by task, step and finding, so that no analysis needs every trace in memory."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from evals.core.diagnosis import Diagnosis, FindingCount, Located, ToolUse
from evals.core.events import AGENT
from evals.core.results import (
    FAULT_FINDINGS,
    JUDGE_FAILED,
    Finding,
    Run,
    RunStatus,
    Status,
    Trial,
    TrialRecord,
)
from evals.core.task_results import RunResults, TaskResults
from evals.store import search_text
from evals.store.codec import read_finding
from evals.store.reader import ONE_TRIAL, Reader
from evals.store.reductions import Reduction

_EXCEPTION = re.compile(r"\w+(Error|Exception)(?=:|$)")


def run_results(reader: Reader, run: Run) -> RunResults:
    [(p50, p95)] = reader.reduce(run, Reduction.DURATIONS)
    times, timed = map(json.loads, reader.reduce(run, Reduction.TIMES)[0])
    summary = reader.summary(run)
    example = None if summary.totals.scored else reader.example_trial(run, Status.ERROR)
    error = example[1] if example else None
    return RunResults(
        summary, _task_results(reader, run), mistakes(reader, run), p50, p95, times, timed, error
    )


def _task_results(reader: Reader, run: Run) -> TaskResults:
    columns = map(json.loads, reader.reduce(run, Reduction.TASKS)[0])
    ids, passed, scored, digests, tags, steps, tokens, cost = columns
    spend = {"steps": steps, "tokens": tokens, "cost_usd": cost}
    metrics = {name: json.loads(means) for name, means in reader.reduce(run, Reduction.TASK_MEANS)}
    return TaskResults(ids, passed, scored, digests, list(map(_tags, tags)), spend, metrics)


def mistakes(reader: Reader, run: Run) -> dict[str, float]:
    """Return the share of trials with each kind of finding. Each task weighs the same."""
    return dict(reader.reduce(run, Reduction.MISTAKES))


def mistakes_on(reader: Reader, run: Run, task_ids: Collection[str]) -> dict[str, float]:
    """Return `mistakes` for these tasks alone."""
    shares: defaultdict[str, float] = defaultdict(float)
    for task_id, kind, share in reader.reduce(run, Reduction.TASK_MISTAKES):
        if task_id in task_ids:
            shares[kind] += share / len(task_ids)
    return dict(shares)


def errored_tasks(reader: Reader, run: Run) -> set[str]:
    return {task_id for (task_id,) in reader.reduce(run, Reduction.ERRORED)}


def input_tokens_by_step(reader: Reader, run: Run) -> list[tuple[int, float, int]]:
    """Return each step, with its mean input tokens and the number of trials that reached it."""
    return reader.reduce(run, Reduction.INPUT_BY_STEP)


def trials_containing(
    reader: Reader, run: Run, phrase: str, most: int
) -> list[tuple[str, int, int]]:
    """Return the task id, repeat and key of the trials whose text contains a phrase."""
    sql = f"SELECT task_id, repeat, id FROM _trials t WHERE run_id = ? AND {search_text.CONTAINS}"
    rows = reader.query(f"{sql} LIMIT ?", run.id, search_text.normalized(phrase), most)
    return [tuple(row) for row in rows]


def reasons_of(reader: Reader, trial: Trial) -> list[str]:
    """Return a trial's error, and the reason of each score that did not pass."""
    key = trial.run_id, trial.task_id, trial.repeat
    errors = reader.column(f"SELECT error FROM _trials {ONE_TRIAL} AND error IS NOT NULL", *key)
    sql = f"SELECT name || ': ' || reason FROM scores {ONE_TRIAL} AND passed IS NOT 1"
    return errors + reader.column(sql, *key)


def scores_named(reader: Reader, run: Run, name: str) -> dict[tuple[str, int], bool | None]:
    sql = "SELECT task_id, repeat, passed FROM scores WHERE run_id = ? AND name = ?"
    rows = reader.query(sql, run.id, name)
    return {(id, repeat): None if passed is None else bool(passed) for id, repeat, passed in rows}


def verdicts_by_status(reader: Reader, run: Run) -> dict[tuple[str, int], bool]:
    """Return whether each trial passed, for those that passed or failed."""
    sql = "SELECT task_id, repeat, status FROM _trials WHERE run_id = ? AND status IN (?, ?)"
    rows = reader.query(sql, run.id, Status.PASSED, Status.FAILED)
    return {(task_id, repeat): status == Status.PASSED for task_id, repeat, status in rows}


def score_reason(reader: Reader, run: Run, trial: tuple[str, int], scorer: str) -> str:
    sql = f"SELECT reason FROM scores {ONE_TRIAL} AND name = ?"
    row = reader.query(sql, run.id, *trial, scorer).fetchone()
    return row[0] if row else ""


@lru_cache(maxsize=1024)
def _tags(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def earlier_cost(reader: Reader, name: str, model: str) -> float | None:
    """Return a trial's mean cost, with judges, in the newest paid run of this name and model."""
    row = reader.query(
        "SELECT avg(cost_usd + coalesce(scoring_cost_usd, 0)) AS mean"
        " FROM runs r JOIN _trials t ON t.run_id = r.id"
        " WHERE name = ? AND model = ? AND kind = 'run' AND NOT replayed"
        " AND t.status IN ('passed', 'failed', 'unscored')"
        " GROUP BY r.rowid HAVING mean IS NOT NULL ORDER BY r.rowid DESC LIMIT 1",
        *(name, model),
    ).fetchone()
    return float(row[0]) if row else None


def diagnosis_of(reader: Reader, run: Run) -> Diagnosis:
    choices: Counter[tuple[str, str]] = Counter()
    for reduction in (Reduction.CHOSEN_RIGHTLY, Reduction.CHOSEN_WRONGLY):
        for expected, chosen, number in reader.reduce(run, reduction):
            if number:
                choices[expected, chosen] += number
    tools = {row[0]: ToolUse(*row) for row in reader.reduce(run, Reduction.TOOL_USE)}
    for tool in run.agent.get("tools", ()):
        tools.setdefault(tool["name"], ToolUse(tool["name"], 0, 0))
    return Diagnosis(
        summary=reader.summary(run),
        kinds=[_kind(row) for row in reader.reduce(run, Reduction.KINDS)],
        unexplained=reader.reduce(run, Reduction.UNEXPLAINED),
        choices=dict(choices),
        tools=list(tools.values()),
        descriptions=_tool_descriptions(reader, run) if choices else {},
    )


def _tool_descriptions(reader: Reader, run: Run) -> dict[str, str]:
    """Describe the agent's tools. A program brings its own, which only its requests show."""
    if run.agent.get("tools"):
        return {tool["name"]: tool["description"] for tool in run.agent["tools"]}
    frames = [reader.frame(id) for (id,) in reader.reduce(run, Reduction.FRAMES)]
    return {tool.name: tool.description for frame in frames for tool in frame.tools}


def findings_of(reader: Reader, run: Run) -> Iterator[Located]:
    rows = reader.query(
        "SELECT task_id, repeat, f.* FROM _trials t JOIN _findings f ON f.trial = t.id"
        " WHERE run_id = ? ORDER BY t.id, position",
        run.id,
    )
    return (Located(row["task_id"], row["repeat"], read_finding(row)) for row in rows)


def _kind(row: Any) -> FindingCount:
    causes, trials, task_id, repeat, kind, step, detail, tool, expected, is_primary, _ = row
    example = Finding(kind, step, detail, tool, expected, bool(is_primary))
    return FindingCount(kind, causes, trials, Located(task_id, repeat, example))


def causes_starting(reader: Reader, run: Run, start: str) -> list[str]:
    """Return the detail of each failed trial's cause that starts with these words."""
    sql = "SELECT detail FROM findings WHERE run_id = ? AND is_primary AND instr(detail, ?) = 1"
    return reader.column(sql, run.id, start)


def passed_elsewhere(reader: Reader, record: TrialRecord) -> Iterator[TrialRecord]:
    """Yield a few other trials that passed this very task: its own run's first, then the newest."""
    rows = reader.query(
        "SELECT run_id, repeat FROM runs r CROSS JOIN tasks ON run_id = r.id"
        " CROSS JOIN _trials t USING (run_id, task_id)"
        " LEFT JOIN labels USING (run_id, task_id, repeat)"
        " WHERE task_id = ? AND digest = ? AND t.id != ?"
        " AND coalesce(label = 'pass', t.status = 'passed')"
        " ORDER BY run_id != ?, t.id DESC LIMIT 5",
        *(record.task.id, record.task.digest, record.key, record.run.id),
    )
    for run_id, repeat in rows.fetchall():
        yield reader.record(reader.find_run(run_id), record.task.id, repeat)


def unjudged(reader: Reader, run: Run) -> set[tuple[str, int]]:
    """Return the task id and repeat of each trial that has no verdict as its judge failed."""
    rows = reader.query(
        "SELECT task_id, repeat FROM _trials t JOIN _scores ON trial = t.id"
        " WHERE run_id = ? AND status = 'unscored' AND passed IS NULL AND instr(reason, ?) = 1",
        *(run.id, JUDGE_FAILED),
    )
    return {(task_id, repeat) for task_id, repeat in rows}


def struck_trials(reader: Reader, run: Run) -> list[tuple[str, bool, str | None]]:
    """List each scored trial that a fault struck: its task, its verdict and any wrong response."""
    rows = reader.query(
        "SELECT task_id, status = 'passed',"
        f" (SELECT kind FROM _findings WHERE trial = t.id AND kind IN {FAULT_FINDINGS})"
        " FROM _trials t WHERE run_id = ? AND status IN ('passed', 'failed')"
        " AND EXISTS (SELECT 1 FROM _tool_calls WHERE trial = t.id AND told IS NOT NULL)",
        run.id,
    )
    return [(task_id, bool(passed), response) for task_id, passed, response in rows]


def has_work_left(reader: Reader, run: Run) -> bool:
    return run.status is not RunStatus.COMPLETE or bool(unjudged(reader, run))


def models_called(reader: Reader, run: Run) -> list[str] | None:
    """List the models that the agent called, most called first. None if no trial has a verdict."""
    sql = "SELECT 1 FROM _trials WHERE run_id = ? AND status NOT IN ('error', 'running')"
    if not reader.query(sql, run.id).fetchone():
        return None
    sql = "SELECT model FROM model_calls WHERE run_id = ? AND purpose = ?"
    return reader.column(f"{sql} GROUP BY model ORDER BY count(*) DESC, model", run.id, AGENT)


def was_sent(reader: Reader, run: Run, text: str) -> bool:
    """Check whether some message to the agent's model contained this text."""
    sql = "SELECT 1 FROM messages WHERE run_id = ? AND instr(json_extract(message, '$.content'), ?)"
    return bool(reader.query(f"{sql} AND purpose = ?", run.id, text, AGENT).fetchone())


def broken_tools(reader: Reader, run: Run) -> Iterator[tuple[str, int, str]]:
    """Yield each tool whose every call raised one kind of exception: name, calls and an error."""
    sql = (
        "SELECT c.error FROM _trials t JOIN _tool_calls c ON c.trial = t.id"
        " WHERE run_id = ? AND name = ? AND fault = 'failed' LIMIT 200"
    )
    for name, calls, failures in reader.reduce(run, Reduction.TOOL_USE):
        if failures < calls:
            continue
        errors = reader.column(sql, run.id, name)
        matches = [_EXCEPTION.match(error) for error in errors]
        exceptions = {match and match[0] for match in matches}
        if len(errors) > 1 and len(exceptions) == 1 and all(matches):
            yield name, calls, errors[0]
