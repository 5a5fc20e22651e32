"""Tools that a task brings as schemas alone. Calls of them are recorded, not executed."""

from collections.abc import Sequence

from evals.core.events import Fault, ToolCall
from evals.core.messages import ToolRequest
from evals.core.request import ToolSchema
from evals.tools.toolbox import refuse, unknown_tool


def record_call(request: ToolRequest, step: int, tools: Sequence[ToolSchema]) -> ToolCall:
    """The arguments stay as they were written: judging them is the point of such a task."""
    names = [tool.name for tool in tools]
    if request.problem:
        return refuse(request, step, Fault.MALFORMED_ARGUMENTS, request.problem)
    if request.name not in names:
        return unknown_tool(request, step, names)
    return ToolCall(step, request.id, request.name, request.arguments, request.raw)
