"""The spans of another tool's trace -> our trace, with no more of an ending than they show."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evals.core.events import AGENT, Event, Finish, Said
from evals.core.trace import StopReason, Trace, stop_reason_of
from evals.traces.builder import TraceBuilder
from evals.traces.spans.calls import Node, calls_in
from evals.traces.spans.conventions import AGENT_OPERATION
from evals.traces.spans.events import events_of
from evals.traces.spans.span_data import SpanData


def events_in(spans: Iterable[SpanData], before: Iterable[Event] = ()) -> TraceBuilder:
    events = list(before)
    history = TraceBuilder(events)
    for span in spans:
        events += events_of(span, history)
    return history


def trace_of(nodes: Sequence[Node], root: SpanData | None) -> Trace | None:
    """Its stop reason is None if the spans do not hold the whole of the last reply."""
    calls = calls_in(nodes)
    asks = [span for span in calls if span.is_model_call and span.get("purpose") in (None, AGENT)]
    agents = (node.data for node in nodes if node.data.get("operation") == AGENT_OPERATION)
    agent = max(agents, key=lambda span: span.duration_ms, default=None)
    prompt = agent.sent if agent and not any(span.sent for span in asks) else ()
    history = events_in(calls, [Said(0, message) for message in prompt])
    if not history.events:
        return None
    events = (*history.events, *history.unanswered())
    trace = Trace(events, None, duration_ms=root.duration_ms if root else None)
    told = [span for span in (*asks[-1:], agent) if span and _shows_reply(span)]
    if told and (reply := told[0].reply):
        reason = StopReason.ANSWERED if reply.content.strip() or reply.requests else None
        trace = replace(trace, output=reply.content, stop_reason=reason or StopReason.EMPTY_REPLY)
    if root and root.error:
        return replace(trace, stop_reason=StopReason.ERROR, error=root.error)
    last = next((call for call in reversed(trace.model_calls) if call.purpose == AGENT), None)
    if last and last.finish is not Finish.COMPLETE:
        return replace(trace, stop_reason=stop_reason_of(last), error=last.error)
    return trace


def _shows_reply(span: SpanData) -> bool:
    """With content turned off, some libraries still record the names of the tools asked for."""
    if span.reply is None or span.is_clipped:
        return False
    requests = span.reply.requests
    return not requests or any([span.reply.content, *span.sent, *(one.raw for one in requests)])
