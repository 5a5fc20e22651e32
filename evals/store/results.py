"""A run's results by task, step and finding, so that no analysis needs every trace in memory."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from evals.core.diagnosis import Diagnosis, FindingCount, Located, ToolUse
from evals.core.events import AGENT
from evals.core.results import JUDGE_FAILED, Finding, Run, RunResults, RunStatus, Status, TaskResult
from evals.store import search_text
from evals.store.reader import Reader, read_finding
from evals.store.reductions import Reduction

_EXCEPTION = re.compile(r"\w+(Error|Exception)(?=:|$)")


def run_results(reader: Reader, run: Run) -> RunResults:
    means: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for id, name, mean in reader.reduce(run, Reduction.TASK_MEANS):
        means[id][name] = mean
    rows = reader.reduce(run, Reduction.TASKS)
    tasks = {
        id: TaskResult(passed, scored, digest, steps, tokens, cost, _tags(tags), means[id])
        for id, passed, scored, digest, steps, tokens, cost, tags in rows
    }
    [(p50, p95)] = reader.reduce(run, Reduction.DURATIONS)
    summary, times = (
        reader.summary(run),
        [tuple(row) for row in reader.reduce(run, Reduction.TIMES)],
    )
    example = None if summary.totals.scored else reader.example_trial(run, Status.ERROR)
    error = example[1] if example else None
    return RunResults(summary, tasks, mistakes(reader, run), p50, p95, times, error)


def mistakes(reader: Reader, run: Run) -> dict[str, float]:
    return dict(reader.reduce(run, Reduction.MISTAKES))


def mistakes_on(reader: Reader, run: Run, task_ids: Collection[str]) -> dict[str, float]:
    """As `mistakes`, over these tasks alone."""
    shares: defaultdict[str, float] = defaultdict(float)
    for task_id, kind, share in reader.reduce(run, Reduction.TASK_MISTAKES):
        if task_id in task_ids:
            shares[kind] += share / len(task_ids)
    return dict(shares)


def errored_tasks(reader: Reader, run: Run) -> set[str]:
    return {task_id for (task_id,) in reader.reduce(run, Reduction.ERRORED)}


def input_tokens_by_step(reader: Reader, run: Run) -> list[tuple[int, float, int]]:
    """Each step, with its mean input tokens and the number of trials that reached it."""
    return [tuple(row) for row in reader.reduce(run, Reduction.INPUT_BY_STEP)]


def trials_containing(
    reader: Reader, run: Run, phrase: str, most: int
) -> list[tuple[str, int, int]]:
    """Return the task id, repeat and key of the trials whose text contains a phrase."""
    sql = f"SELECT task_id, repeat, id FROM _trials t WHERE run_id = ? AND {search_text.HOLDS}"
    rows = reader.query(f"{sql} LIMIT ?", run.id, search_text.sought(phrase), most)
    return [tuple(row) for row in rows]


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
    sql = "SELECT reason FROM scores WHERE run_id = ? AND task_id = ? AND repeat = ? AND name = ?"
    row = reader.query(sql, run.id, *trial, scorer).fetchone()
    return row[0] if row else ""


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


def diagnosis_of(reader: Reader, run: Run) -> Diagnosis:
    choices: Counter[tuple[str, str]] = Counter()
    for reduction in (Reduction.CHOSEN_RIGHTLY, Reduction.CHOSEN_WRONGLY):
        choices.update({(a, b): number for a, b, number in reader.reduce(run, reduction)})
    tools = {row[0]: ToolUse(*row) for row in reader.reduce(run, Reduction.TOOL_USE)}
    for tool in run.agent.get("tools", ()):
        tools.setdefault(tool["name"], ToolUse(tool["name"], 0, 0))
    return Diagnosis(
        summary=reader.summary(run),
        kinds=[_kind(row) for row in reader.reduce(run, Reduction.KINDS)],
        unexplained=[tuple(row) for row in reader.reduce(run, Reduction.UNEXPLAINED)],
        choices=dict(+choices),
        tools=list(tools.values()),
    )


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


def unjudged(reader: Reader, run: Run) -> set[tuple[str, int]]:
    """The trials whose verdict waits for a judge that failed, by task id and repeat."""
    rows = reader.query(
        "SELECT task_id, repeat FROM _trials t JOIN _scores ON trial = t.id"
        " WHERE run_id = ? AND status = 'unscored' AND passed IS NULL AND instr(reason, ?) = 1",
        *(run.id, JUDGE_FAILED),
    )
    return {(task_id, repeat) for task_id, repeat in rows}


def has_work_left(reader: Reader, run: Run) -> bool:
    return run.status is not RunStatus.COMPLETE or bool(unjudged(reader, run))


def models_called(reader: Reader, run: Run) -> list[str] | None:
    """By the agent, the most called first. None if no trial has got as far as a verdict."""
    if not reader.query(
        "SELECT 1 FROM _trials WHERE run_id = ? AND status NOT IN ('error', 'running')", run.id
    ).fetchone():
        return None
    rows = reader.query(
        "SELECT model FROM model_calls WHERE run_id = ? AND purpose = ?"
        " GROUP BY model ORDER BY count(*) DESC, model",
        *(run.id, AGENT),
    )
    return [row[0] for row in rows]


def was_sent(reader: Reader, run: Run, text: str) -> bool:
    """Whether some message to the agent's model held this text."""
    sql = "SELECT 1 FROM messages WHERE run_id = ? AND instr(json_extract(message, '$.content'), ?)"
    return bool(reader.query(f"{sql} AND purpose = ?", run.id, text, AGENT).fetchone())


def broken_tools(reader: Reader, run: Run) -> Iterator[tuple[str, int, str]]:
    """Those whose every call raised one kind of exception, with the calls and an example."""
    sql = (
        "SELECT c.error FROM _trials t JOIN _tool_calls c ON c.trial = t.id"
        " WHERE run_id = ? AND name = ? AND fault = 'failed' LIMIT 200"
    )
    for name, calls, errors in reader.reduce(run, Reduction.TOOL_USE):
        if calls == errors > 1:
            texts = [row[0] for row in reader.query(sql, run.id, name)]
            kinds = {(match := _EXCEPTION.match(text)) and match[0] for text in texts}
            if len(texts) > 1 and len(kinds) == 1 and None not in kinds:
                yield name, calls, texts[0]
