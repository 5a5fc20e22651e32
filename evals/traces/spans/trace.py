"""Building a whole trace from another tool's spans, with no more of an ending than they show."""

from collections.abc import Sequence
from dataclasses import replace

from evals.core.events import AGENT, Event, Finish, Said
from evals.core.messages import Message
from evals.core.trace import StopReason, Trace, stop_reason_of
from evals.traces.builder import TraceBuilder
from evals.traces.spans.calls import calls_in
from evals.traces.spans.conventions import AGENT_OPERATION
from evals.traces.spans.events import events_of
from evals.traces.spans.nodes import Node
from evals.traces.spans.span_data import SpanData


def trace_of(nodes: Sequence[Node], root: SpanData | None) -> Trace | None:
    """Build the trace. Its stop reason is None unless the spans hold the whole last reply."""
    calls = calls_in(nodes)
    steps = [span for span in calls if span.is_model_call and span.get("purpose") in (None, AGENT)]
    agents = [node.data for node in nodes if node.data.get("operation") == AGENT_OPERATION]
    agent = max(agents, key=lambda span: span.duration_ms, default=None)
    events: list[Event] = []
    if agent and not any(span.sent for span in steps):
        events += [Said(0, message) for message in agent.sent]
    builder = TraceBuilder(events)
    for span in calls:
        events += events_of(span, builder)
    if not events:
        return None
    events += builder.unanswered()

    trace = Trace(tuple(events), None, duration_ms=root.duration_ms if root else None)
    for candidate in (*steps[-1:], agent):
        reply = _whole_reply(candidate) if candidate else None
        if reply:
            is_empty = not (reply.content.strip() or reply.requests)
            reason = StopReason.EMPTY_REPLY if is_empty else StopReason.ANSWERED
            trace = replace(trace, output=reply.content, stop_reason=reason)
            break
    if root and root.error:
        return replace(trace, stop_reason=StopReason.ERROR, error=root.error)
    last = next((call for call in reversed(trace.model_calls) if call.purpose == AGENT), None)
    if last and last.finish is not Finish.COMPLETE:
        return replace(trace, stop_reason=stop_reason_of(last), error=last.error)
    return trace


def _whole_reply(span: SpanData) -> Message | None:
    """Return the reply if it was recorded. With content off, some libraries keep tools' names."""
    reply = span.reply
    if reply is None or span.is_clipped:
        return None
    has_content = reply.content or span.sent or any(one.raw for one in reply.requests)
    return reply if has_content or not reply.requests else None
