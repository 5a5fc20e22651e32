"""OpenTelemetry spans of model and tool calls -> events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from evals.core.events import (
    AGENT,
    Cause,
    Event,
    Finish,
    ModelCall,
    Source,
    ToolCall,
    ToolErrorKind,
    Usage,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, ToolSchema
from evals.traces.builder import TraceBuilder
from evals.traces.messages.genai import listed, parsed, text_of, usage_of
from evals.traces.spans.conventions import FINISHES, MODEL_OPERATIONS, NAMES, numbered
from evals.traces.spans.span_data import SpanData

__all__ = ["MODEL_OPERATIONS", "SpanData", "events_of", "is_same_tool_call", "reply_of"]

_NO_TOOLS = Frame()


def events_of(span: SpanData, history: TraceBuilder) -> list[Event]:
    """What a finished span adds to a trace. Most spans add nothing."""
    events = history.events
    step = next((e.step for e in reversed(events) if isinstance(e, ModelCall) and e.finish), 0)
    if span.is_tool_call:
        return history.observed(_tool_call(span, span.get("step") or max(step, 1), events))
    if not span.is_model_call:
        return []
    purpose = span.get("purpose") or AGENT
    new, context = history.place(span.sent, step, purpose)
    call = ModelCall(
        span.get("step") or step + 1,
        str(span.get("model") or "unknown"),
        _frame(span),
        context,
        started_at=span.started_at,
        duration_ms=span.duration_ms,
        cost_usd=span.get("cost"),
        purpose=purpose,
        source=Source(span.get("source") or Source.LIVE),
        original_cost_usd=span.get("original_cost"),
    )
    if span.error is not None or span.get("finish") == "error":
        error = span.error or "The reply ended with an error."
        return [*new, replace(call, error=error, cause=Cause.REJECTED)]
    usage = usage_of(*map(span.get, Usage.__slots__))
    finish = FINISHES.get(str(span.get("finish")), Finish.COMPLETE)
    message = span.reply or Message("assistant")
    return [*new, replace(call, message=message, finish=finish, usage=usage)]


def reply_of(span: SpanData) -> Message | None:
    return span.reply


def is_same_tool_call(outer: SpanData, inner: SpanData) -> bool:
    """For two spans, one within the other: whether nothing that both record tells them apart."""
    if not (outer.is_tool_call and inner.is_tool_call):
        return False
    one, other = _request(outer), _request(inner)
    if one.id and one.id == other.id:
        return True
    is_known = all(request.raw and not request.problem for request in (one, other))
    return one.name == other.name and (one.arguments == other.arguments or not is_known)


def _frame(span: SpanData) -> Frame:
    given = span.get("tools")
    if isinstance(given, str) and (frame := _frame_in(given)).tools:
        return frame
    entries = listed(given) or numbered(span.attributes, NAMES["functions"][0])
    return Frame(tools=tuple(_tools(entries))) if entries else _NO_TOOLS


@lru_cache(maxsize=16)  # nearly every call of an agent has the same tools
def _frame_in(text: str) -> Frame:
    return Frame(tools=tuple(_tools(listed(text))))


def _tools(entries: list[Any]) -> Iterator[ToolSchema]:
    for entry in entries:
        tool = entry.get("function", entry) if isinstance(entry, Mapping) else None
        if isinstance(tool, Mapping) and "name" in tool:
            keys = ("parameters", "inputSchema", "input_schema", "arguments")
            schemas = (parsed(tool.get(key)) for key in keys)
            schema = next((one for one in schemas if isinstance(one, dict)), {})
            yield ToolSchema(text_of(tool["name"]), text_of(tool.get("description")), schema)


def _request(span: SpanData) -> ToolRequest:
    return ToolRequest.read(
        str(span.get("call_id") or ""), str(span.get("tool") or ""), span.get("arguments")
    )


def _tool_call(span: SpanData, step: int, events: Sequence[Event]) -> ToolCall:
    request = _request(span)
    if span.get("step") is None and (asked := _as_asked(request, events)):
        is_whole = request.raw and not request.problem
        request = replace(request if is_whole else asked, id=request.id, name=asked.name)
    return ToolCall(
        step=step,
        call_id=request.id,
        name=request.name,
        arguments=request.arguments,
        raw_arguments=request.raw,
        result=text_of(span.get("result")) if span.error is None else None,
        error=span.error,
        fault=None
        if span.error is None
        else ToolErrorKind(span.get("fault") or ToolErrorKind.FAILED),
        started_at=span.started_at,
        duration_ms=span.duration_ms,
    )


def _as_asked(seen: ToolRequest, events: Sequence[Event]) -> ToolRequest | None:
    """The last reply's request for a call, whose span may have another name or no arguments."""
    done = 0
    for event in reversed(events):
        if isinstance(event, ToolCall):
            done += event.name == seen.name
        elif isinstance(event, ModelCall) and event.message and event.purpose == AGENT:
            by_id = [one for one in event.message.requests if one.id == seen.id != ""]
            by_name = [one for one in event.message.requests if one.name == seen.name]
            return by_id[0] if len(by_id) == 1 else next(iter(by_name[done:]), None)
    return None
