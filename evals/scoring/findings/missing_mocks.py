"""Calls that failed only because the task has no mock for them."""

from collections.abc import Iterator

from evals.core.events import Strike, ToolCall
from evals.scoring.findings.facts import Candidate, Facts, at_call
from evals.tools.mocks import NO_MOCK
from evals.util.jsontext import preview


def missing_mocks(facts: Facts) -> Iterator[Candidate]:
    """Blame the task for each call that it cannot answer, unless it shows the call to be wrong."""
    if not facts.failed or facts.task.mocks is None:
        return
    for position, call in enumerate(facts.trace.tool_calls):
        if (call.error or "").startswith(NO_MOCK) and not _is_wrong(call, facts):
            cure = "Add one, or export with --no-mocks"
            detail = f"{NO_MOCK} {call.name} {preview(call.arguments)}. {cure}"
            yield at_call(call, "task_fault", detail, not facts.recovered(position, call.name))


def _is_wrong(call: ToolCall, facts: Facts) -> bool:
    """Tell whether the task rules the call out. A read that it does not list may be needed."""
    expected = facts.task.expected_calls
    if call.name in facts.forbidden:
        return True
    if call.strike is Strike.CHECK:
        return False
    if expected is None or any(facts.made.fits(wanted, call) for wanted in expected):
        return False
    allows_no_other = not expected or facts.failed_mode in ("exact", "subset")
    has_wrong_arguments = any(wanted.name == call.name for wanted in expected)
    return allows_no_other or has_wrong_arguments or facts.effect(call.name) == "write"
