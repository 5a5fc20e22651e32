"""Finding the tasks that no agent with these tools could pass."""

from collections.abc import Iterator, Mapping, Sequence

from evals.auditing.expectations import can_both_hold
from evals.auditing.problems import Kind, Problem
from evals.auditing.subject import Subject
from evals.core.request import ToolSchema
from evals.core.task import ExpectedCall, Task
from evals.engine.task_checks import checked_keys, lacking_tools, mocks_miss_state
from evals.scoring.bfcl import OPTIONAL, answer_of
from evals.scoring.calls import ExpectedCalls, ForbiddenTools
from evals.scoring.scorer import Scorer
from evals.tools.arguments import convert, usage
from evals.util.errors import suggest
from evals.util.shapes import Shape

Reason = tuple[str, str]
"""What is wrong, and its cure."""


def cannot_pass(subject: Subject, task: Task) -> Problem | None:
    for what, cure in _reasons(subject, task):
        return Problem(Kind.CANNOT_PASS, task.id, what, cure)
    return None


def required_calls(task: Task, scorers: Sequence[Scorer]) -> list[ExpectedCall]:
    """List the expected calls that must occur. In the mode `subset`, they only may."""
    if not task.expected_calls or "expected_calls" not in checked_keys(scorers):
        return []
    modes = {scorer.mode_for(task) for scorer in scorers if isinstance(scorer, ExpectedCalls)}
    if task.calls_mode == "subset" or modes == {"subset"}:
        return []
    return task.expected_calls


def forbidden_tools(task: Task, scorers: Sequence[Scorer]) -> set[str]:
    forbidden: set[str] = set()
    for scorer in scorers:
        if isinstance(scorer, ForbiddenTools):
            forbidden.update(task.forbidden_tools, scorer.value)
    return forbidden


def _reasons(subject: Subject, task: Task) -> Iterator[Reason]:
    scorers = subject.scorers.of(task)
    if not subject.agent.settings.entry and mocks_miss_state(task):
        what = 'It expects the state to change, and none of its mocks has a "state_change".'
        yield what, 'Give the mock of the call that changes it a "state_change".'
    calls = required_calls(task, scorers)
    if not calls:
        return

    forbidden = forbidden_tools(task, scorers)
    for call in calls:
        if call.name in forbidden:
            yield (
                f'It expects a call of "{call.name}", which is forbidden.',
                "Take one of them out.",
            )
    tools = subject.tools_of(task)
    if tools is not None:
        for name in lacking_tools((call.name for call in calls), tools):
            what = f'It expects a call of "{name}", which is not offered.'
            cure = suggest(name, tools) if tools else "No tool is: give the agent this one."
            yield what, cure
        yield from _of_bfcl_answer(task, tools)
    for call in calls:
        yield from _of_call(call, task, tools.get(call.name) if tools else None)


def _of_call(call: ExpectedCall, task: Task, tool: ToolSchema | None) -> Iterator[Reason]:
    mocks = [mock for mock in task.mocks or () if mock.name == call.name]
    # A mock answers the very call that it recorded, even one that the schema refuses.
    is_recorded = any(mock.arguments == call.arguments for mock in mocks)
    if tool and call.arguments and not is_recorded:
        from evals.auditing.arguments import why_refused  # jsonschema is slow to import

        refusal = why_refused(call.arguments, tool)
        if refusal:
            yield f"It expects {call}, which the tool's schema refuses: {refusal}", usage(tool)
    if task.mocks is not None and task.tools is None and not is_recorded:
        schema = tool.parameters if tool else {}
        wanted = convert(call.arguments, schema, schema)
        mocked = [convert(mock.arguments, schema, schema) for mock in mocks]
        if not any(can_both_hold(wanted, one, Shape.of(schema)) for one in mocked):
            yield (
                f"It expects {call}, which none of its mocks answers.",
                "Add a mock for that call.",
            )


def _of_bfcl_answer(task: Task, tools: Mapping[str, ToolSchema]) -> Iterator[Reason]:
    """Check the arguments of a BFCL task, which stand in its scorer and follow BFCL's rules."""
    cure = "Mend the answer or the function."
    for name, allowed in answer_of(task):
        if name not in tools:
            continue
        schema = tools[name].parameters
        for key, values in allowed.items():
            if OPTIONAL not in values and key not in schema.get("properties", {}):
                yield f'Its answer needs "{key}", which is no parameter of {name}.', cure
            if not values:
                yield f'Its answer allows no value for "{key}" of {name}.', cure
        for key in schema.get("required", ()):
            if key not in allowed:
                yield f'{name} requires "{key}", which its answer does not allow.', cure
