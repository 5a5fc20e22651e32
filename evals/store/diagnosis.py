"""A run's findings and tool calls, counted and listed."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from evals.core.diagnosis import Diagnosis, Kind, Located, ToolUse
from evals.core.results import Finding, Run
from evals.store.reader import Reader, read_finding
from evals.store.reductions import Reduction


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


def _kind(row: Any) -> Kind:
    causes, trials, task_id, repeat, kind, step, detail, tool, expected, is_primary, _ = row
    example = Finding(kind, step, detail, tool, expected, bool(is_primary))
    return Kind(kind, causes, trials, Located(task_id, repeat, example))
