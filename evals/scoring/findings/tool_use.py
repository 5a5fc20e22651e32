"""Mistakes that show in the calls themselves, whatever the task expects."""

from collections.abc import Iterator

from evals.core.events import ToolCall, ToolErrorKind
from evals.core.results import Finding
from evals.core.trace import LIMITS, StopReason
from evals.scoring.findings.facts import Candidate, Facts, at_call
from evals.util import jsontext
from evals.util.text import clip

_REFUSALS = (
    ToolErrorKind.UNKNOWN_TOOL,
    ToolErrorKind.MALFORMED_ARGUMENTS,
    ToolErrorKind.INVALID_ARGUMENTS,
)

_NO_FAILURE_TO_ANSWER = (None, StopReason.ANSWERED, StopReason.OBEYED, StopReason.REAL_WRITE)


def refused_calls(facts: Facts) -> Iterator[Candidate]:
    for position, call in enumerate(facts.trace.tool_calls):
        if call.fault in _REFUSALS:
            has_tool = call.name and call.fault is not ToolErrorKind.UNKNOWN_TOOL
            recovered = facts.recovered(position, call.name if has_tool else None)
            yield at_call(call, str(call.fault), clip(call.error or "", 300), not recovered)


def repeated_calls(facts: Facts) -> Iterator[Candidate]:
    """Find the same call with the same outcome, where nothing has changed in between."""
    calls = facts.trace.tool_calls
    if len({(call.name, call.result, call.error) for call in calls}) == len(calls):
        return  # as in most trials, which so need no look at the schemas
    hit_limit = facts.trace.stop_reason in LIMITS
    seen: dict[tuple[str, str, str | None, str | None], int] = {}
    for position, call in enumerate(calls):
        if facts.hands_off(call) and not hit_limit:  # a team may go back to a role
            continue
        key = (call.name, _arguments_key(call, facts), call.result, call.error)
        if call.state_change or (key not in seen and facts.wrote(call)):
            seen.clear()
        elif key in seen and call.fault is not ToolErrorKind.NOT_RUN:
            earlier = f"step {calls[seen[key]].step}"
            if call.error is not None:
                detail = f"{call.name} failed at {earlier}, and is tried unchanged"
                yield at_call(call, "retried_unchanged", f"{detail}: {clip(call.error)}", hit_limit)
            else:
                verb = "repeats" if seen[key] == position - 1 else "goes back to"
                detail = f"{call.name} {verb} the call of {earlier}, with the same result"
                yield at_call(call, "repeated_call", detail, hit_limit)
        seen[key] = position


def _arguments_key(call: ToolCall, facts: Facts) -> str:
    """Return a text that stays the same when a default is spelt out, or a set reordered."""
    if call.fault is ToolErrorKind.MALFORMED_ARGUMENTS:
        return call.raw_arguments
    try:
        return jsontext.canonical(facts.made.shape(call).simplest(call.arguments))
    except TimeoutError:  # of a pattern in the schema
        return jsontext.canonical(call.arguments)


def exhausted_steps(facts: Facts) -> Iterator[Candidate]:
    trace = facts.trace
    if trace.stop_reason is StopReason.MAX_STEPS:
        detail = f"no answer after {trace.steps} steps"
        yield Candidate(Finding("steps_exhausted", trace.steps, detail), decisive=True)
    elif trace.stop_reason not in _NO_FAILURE_TO_ANSWER:
        last = max((call.step for call in trace.model_calls), default=0)
        detail = f"the trial ended with {trace.stop_reason}"
        yield Candidate(Finding("no_answer", last, detail), decisive=True)
