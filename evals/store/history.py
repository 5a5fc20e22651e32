"""What a stored run shows of its tasks and of its agent's tools, for an audit of the suite."""

from evals.core.events import AGENT
from evals.core.request import ToolSchema
from evals.core.results import Run
from evals.store.reader import Reader
from evals.store.reductions import Reduction


def failed_answers(reader: Reader, run: Run, task_id: str) -> list[str]:
    """List the answers of a task's failed trials. A trial that gave none has an empty text."""
    sql = "SELECT output FROM _trials WHERE run_id = ? AND task_id = ? AND status = 'failed'"
    return [(output or "").strip() for output in reader.column(sql, run.id, task_id)]


def tools_seen(reader: Reader, run: Run) -> dict[str, ToolSchema]:
    """Return the tools that a run's requests offered, and those that it was seen to call.

    A tool has no parameters if it was only called, or was offered with different ones.
    """
    sql = "SELECT DISTINCT frame FROM _trials t JOIN _model_calls ON trial = t.id WHERE run_id = ?"
    tools: dict[str, ToolSchema] = {}
    for key in reader.column(f"{sql} AND purpose = ?", run.id, AGENT):
        for tool in reader.frame(key).tools:
            if tools.setdefault(tool.name, tool).parameters != tool.parameters:
                tools[tool.name] = ToolSchema(tool.name, tool.description, {})
    for name, calls, failures in reader.reduce(run, Reduction.TOOL_USE):
        if failures < calls:  # a name that the model made up never works
            tools.setdefault(name, ToolSchema(name, "", {}))
    return tools
