"""Finding a run's trials by status, label, tag, tool, finding and text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evals.core.diagnosis import NO_CALL
from evals.core.results import Finding, Run, Status, Trial
from evals.store import search_text
from evals.store.codec import read_finding, read_trial
from evals.store.reader import ONE_TRIAL, Reader
from evals.store.reductions import Reduction
from evals.util import jsontext

LABELS = ("pass", "fail", "none")

_CONDITIONS = {
    "status": "status = ?",
    "tag": "task_id IN (SELECT task_id FROM tasks WHERE run_id = ?1 AND instr(tags, ?))",
    "label": """? IN (SELECT coalesce(max(label), 'none') FROM labels l
        WHERE l.run_id = ?1 AND l.task_id = t.task_id AND l.repeat = t.repeat)""",
    "finding": "EXISTS (SELECT 1 FROM _findings WHERE trial = t.id AND kind = ?)",
    "cause": "EXISTS (SELECT 1 FROM _findings WHERE trial = t.id AND is_primary AND kind = ?)",
}
_CALLS = """EXISTS (SELECT 1 FROM _tool_calls
    WHERE trial = t.id AND name IN (SELECT value FROM json_each(?)))"""
_CONFUSED = f"""EXISTS (SELECT 1 FROM _findings WHERE trial = t.id
    AND kind IN ('wrong_tool', 'missing_call') AND expected = coalesce(?, expected)
    AND coalesce(? = iif(kind = 'wrong_tool', tool, '{NO_CALL}'), 1))"""


@dataclass(frozen=True, slots=True)
class Filters:
    status: str = ""
    tag: str = ""
    tool: str = ""
    """A tool's name or, if the run has no tool of that name, a part of one."""
    finding: str = ""
    q: str = ""
    """One phrase, found as typed but for its case and the kind and amount of white space."""
    cause: str = ""
    """The kind of the primary finding."""
    expected: str = ""
    chosen: str = ""
    """With `expected`, a confused pair of tools. `NO_CALL` stands for a missing call."""
    label: str = ""
    """One of `LABELS`."""


@dataclass(frozen=True, slots=True)
class Hit:
    trial: Trial
    summary: str
    """The primary finding, else the error, else the answer."""
    cause: str | None
    excerpt: tuple[str, str, str] | None = None
    """The first match of `q`, between the text before it and after it."""


def search(reader: Reader, run: Run, filters: Filters, skip: int, limit: int) -> list[Hit]:
    source, values = _from_clause(reader, run, filters)
    rows = reader.query(
        "SELECT t.*, f.kind, substr(coalesce(f.detail, t.error, output, ''), 1, 300) AS summary"
        f" FROM (SELECT * FROM {source} ORDER BY id LIMIT ? OFFSET ?) t"
        " LEFT JOIN _findings f ON f.trial = t.id AND is_primary ORDER BY t.id",
        *(*values, limit, skip),
    )
    phrase = filters.q.strip()
    hits = []
    for row in rows:
        excerpt = reader.excerpt(row["id"], phrase) if phrase else None
        hits.append(Hit(read_trial(row), row["summary"], row["kind"], excerpt))
    return hits


@dataclass(frozen=True, slots=True)
class Searchable:
    """All that the filters read of a trial, for a page that searches with no database."""

    tools: list[str]
    findings: list[Finding]
    text: str


def searchable_of(reader: Reader, trial: Trial) -> Searchable:
    sql = f"SELECT id FROM _trials {ONE_TRIAL}"
    [key] = reader.query(sql, trial.run_id, trial.task_id, trial.repeat).fetchone()
    tools = reader.column("SELECT name FROM _tool_calls WHERE trial = ? AND position >= 0", key)
    findings = reader.query("SELECT * FROM _findings WHERE trial = ?", key)
    text = "\n".join(reader.searched_lines(key))
    return Searchable(tools, list(map(read_finding, findings)), text)


def count(reader: Reader, run: Run, filters: Filters, most: int) -> int:
    """Count the trials that match, up to `most`."""
    source, values = _from_clause(reader, run, filters)
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {source} LIMIT ?)"
    return int(reader.query(sql, *values, most).fetchone()[0])


def matching_trials(
    reader: Reader, run: Run, filters: Filters, without: Sequence[Status]
) -> dict[tuple[str, int], str]:
    """Return each match's status by its task id and repeat, oldest first, but for some statuses."""
    source, values = _from_clause(reader, run, filters)
    source += f" AND status NOT IN ({', '.join('?' * len(without))}) ORDER BY id"
    rows = reader.query(f"SELECT task_id, repeat, status FROM {source}", *values, *without)
    return {(task_id, repeat): status for task_id, repeat, status in rows}


def tools_of(reader: Reader, run: Run) -> list[str]:
    """Name the tools that a run's agent called or has."""
    names = {name for name, _, _ in reader.reduce(run, Reduction.TOOL_USE)}
    return sorted(names.union(tool["name"] for tool in run.agent.get("tools", ())))


def tools_meant(reader: Reader, run: Run, typed: str) -> list[str]:
    """Return the tool of this name or, if there is none, all whose names contain it."""
    names = tools_of(reader, run)
    if typed in names:
        return [typed]
    return [name for name in names if typed.strip().casefold() in name.casefold()]


def _from_clause(reader: Reader, run: Run, filters: Filters) -> tuple[str, list[Any]]:
    """Return the SQL that follows FROM to find the matching trials, and its values."""
    conditions = ["run_id = ?1"]
    values: list[Any] = [run.id]
    for name, condition in _CONDITIONS.items():
        value = getattr(filters, name)
        if value:
            conditions.append(condition)
            values.append(jsontext.compact(value) if name == "tag" else value)
    if filters.tool:
        conditions.append(_CALLS)
        values.append(jsontext.compact(tools_meant(reader, run, filters.tool)))
    if filters.expected or filters.chosen:
        conditions.append(_CONFUSED)
        values += [filters.expected or None, filters.chosen or None]
    phrase = search_text.normalized(filters.q)
    if phrase:
        conditions.append(search_text.CONTAINS)
        values.append(phrase)
    return f"_trials t INDEXED BY _trials_by_run WHERE {' AND '.join(conditions)}", values
