"""Trying a fault on a user's own agent before its batch starts, as only trials show its tools."""

from collections.abc import Sequence
from itertools import islice

from evals.comparison.race import shuffled
from evals.core.task import Task
from evals.core.trace import BREAKDOWNS, StopReason, Trace
from evals.drivers.registry import driver_of
from evals.engine.runs import ActiveRun
from evals.util.errors import InputError

_MOST_TASKS = 5
"""One is not enough, as a router may answer a task itself and offer no tools in it."""
_NO_TOOLS = (
    "a fault changes a tool's result on its way to the model, and this agent offered its model no "
    "tools at the gateway. It may act through code, or skip the gateway."
)


async def try_faults(runs: Sequence[ActiveRun]) -> None:
    """Run their first trials. Raises InputError if a fault is unsafe, or has nothing to strike."""
    to_try = [one for one in runs if one.run.fault and driver_of(one.run.agent).is_users_own]
    # Those that invite writes go first, as they are refused before the agent has done anything.
    to_try.sort(key=lambda one: one.run.agent["fault"]["kind"] == "error")
    for active in to_try:
        if await _lacks_tools(active):
            raise InputError(f"{active.run.name}: {_NO_TOOLS}")


async def _lacks_tools(active: ActiveRun) -> bool:
    """Run trials until one shows a tool. One without an answer may not have got that far."""
    has_answered = False
    for task in _first_tasks(active):
        ended = await active.try_ahead(task)
        if ended is None:
            return False
        trace, _ = ended
        if trace.stop_reason in BREAKDOWNS or _shows_tools(trace):
            return False
        has_answered |= trace.stop_reason is StopReason.ANSWERED
    return has_answered


def _first_tasks(active: ActiveRun) -> list[Task]:
    """List the tasks that the run starts with. A race has its own order, and may skip the rest."""
    if not active.spec.race:
        return list(islice(active.spec.dataset, _MOST_TASKS))
    tasks = {task.id: task for task in active.spec.dataset}
    return [tasks[id] for id in shuffled(tasks)[:_MOST_TASKS]]


def _shows_tools(trace: Trace) -> bool:
    if trace.our_tools or trace.struck_call:
        return True
    return any(call.sent and call.frame.tools for call in trace.model_calls)
