"""What counts as an agent's answer: neither its reasoning, nor a tool call that came as text."""

from dataclasses import replace

from evals.core.events import AGENT
from evals.core.trace import StopReason, Trace
from evals.models.protocols.written_calls import find_calls
from evals.util.reasoning import split_reasoning


def with_plain_answer(trace: Trace) -> Trace:
    """Take the reasoning out of a trace's output. Its events keep what the model wrote."""
    if not trace.output:
        return trace
    answer = split_reasoning(trace.output)[0]
    reason = trace.stop_reason
    if reason is StopReason.ANSWERED and not answer:
        reason = StopReason.EMPTY_REPLY
    elif reason is StopReason.ANSWERED and is_call(answer, trace):
        reason = StopReason.CALL_AS_TEXT
    if (answer, reason) == (trace.output, trace.stop_reason):
        return trace
    return replace(trace, output=answer, stop_reason=reason)


def is_call(answer: str, trace: Trace) -> bool:
    """Return whether an answer calls a tool that the last request offered."""
    last = next((call for call in reversed(trace.model_calls) if call.purpose == AGENT), None)
    if last is None or not last.frame.tools or (last.message and last.message.requests):
        return False
    return find_calls(answer, last.frame.tools) is not None
