"""Turning the span of a model call, a tool call or a retrieval into events."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from evals.core.events import (
    AGENT,
    EMBEDDING,
    RETRIEVAL,
    Cause,
    Event,
    EventRange,
    ModelCall,
    Said,
    Source,
    Strike,
    ToolCall,
    ToolErrorKind,
    Usage,
    gap,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.traces.builder import UNKNOWN_MODEL, TraceBuilder
from evals.traces.spans.conventions import NAMES, USAGE_NAMES
from evals.traces.spans.documents import documents_text
from evals.traces.spans.span_data import SpanData
from evals.traces.tool_errors import as_error, reads_as_failure
from evals.traces.tool_schemas import read_tools
from evals.traces.usage import read_usage
from evals.traces.values import (
    as_list,
    as_text,
    is_cut_short,
    numbered,
    parsed,
    read_finish,
    whole_number,
)

_NO_TOOLS = Frame()


def events_of(span: SpanData, builder: TraceBuilder) -> list[Event]:
    """Return what a finished span adds to a trace. Most spans add nothing."""
    step = _last_step(builder.events)
    own_step = whole_number(span.get("step"))
    if span.is_tool_call:
        call = _tool_call(span, own_step or max(step, 1), builder)
        events = builder.hosted()
        if own_step is None and call.error is None and is_cut_short(call.raw_arguments):
            events.append(gap(call.step, f"The span of {call.name} has its arguments cut short."))
        return [*events, *builder.observed(call)]
    if span.is_model_call:
        purpose = span.get("purpose") or AGENT
        new, context = builder.place(span.sent, step, purpose)
        return [*new, _model_call(span, own_step or step + 1, purpose, context)]
    if own_step is not None:
        step = own_step
    if span.is_embedding:
        return [_embedding(span, step)]
    if span.is_retrieval and span.get("documents") is not None:
        text = documents_text(span.get("documents"))
        return [Said(step, Message("tool", text), RETRIEVAL)]
    if span.get("gap"):
        return [gap(step, as_text(span.get("gap")))]
    return []


def _model_call(
    span: SpanData, step: int, purpose: str, context: tuple[EventRange, ...]
) -> ModelCall:
    call = ModelCall(
        step,
        str(span.get("model") or UNKNOWN_MODEL),
        _frame(span),
        context,
        started_at=span.started_at,
        duration_ms=span.duration_ms,
        cost_usd=span.get("cost"),
        purpose=purpose,
        source=Source(span.get("source") or Source.LIVE),
        original_cost_usd=span.get("original_cost"),
        role=as_text(span.get("role")) or None,
    )
    if span.error is not None or span.get("finish") == "error":
        error = span.error or "The reply ended with an error."
        return replace(call, error=error, cause=Cause.REJECTED)
    message = span.reply or Message("assistant")
    finish, usage = read_finish(span.get("finish")), read_usage(span.attributes, USAGE_NAMES)
    charges = parsed(span.get("charges"))
    if isinstance(charges, dict):
        usage = replace(usage, charges=charges)
    return replace(call, message=message, finish=finish, usage=usage)


def _embedding(span: SpanData, step: int) -> ModelCall:
    """Make an embedding's event. It writes no tokens, so a total is all input."""
    call = _model_call(span, step, EMBEDDING, ())
    if call.error:
        return call
    tokens = call.usage.input_tokens or whole_number(span.get("total_tokens"))
    return replace(call, usage=Usage(tokens, 0))


def is_same_tool_call(outer: SpanData, inner: SpanData) -> bool:
    """Tell whether two nested spans are of one call: nothing that both record differs."""
    if not (outer.is_tool_call and inner.is_tool_call):
        return False
    one, other = _request(outer), _request(inner)
    if one.id and one.id == other.id:
        return True
    if _has_arguments(one) and _has_arguments(other) and one.arguments != other.arguments:
        return False
    return one.name == other.name


def _last_step(events: Sequence[Event]) -> int:
    for event in reversed(events):
        if isinstance(event, ModelCall) and event.finish:
            return event.step
    return 0


def _frame(span: SpanData) -> Frame:
    given = span.get("tools")
    frame = _frame_of_text(given) if isinstance(given, str) else _frame_of(as_list(given))
    return frame if frame.tools else _frame_of(numbered(span.attributes, NAMES["functions"][0]))


@lru_cache(maxsize=16)  # nearly every call of an agent has the same tools
def _frame_of_text(text: str) -> Frame:
    return _frame_of(as_list(text))


def _frame_of(tools: list[Any]) -> Frame:
    named = tuple(tool for tool in read_tools(tools) if tool.name not in ("", "function"))
    return Frame(tools=named) if named else _NO_TOOLS


def _request(span: SpanData) -> ToolRequest:
    id, name = span.get("call_id") or "", span.get("tool") or ""
    return ToolRequest.read(str(id), str(name), span.get("arguments"))


def _has_arguments(request: ToolRequest) -> bool:
    return bool(request.raw) and not request.problem


def _tool_call(span: SpanData, step: int, builder: TraceBuilder) -> ToolCall:
    """Make a span's event. Where the span has another name or no arguments, the reply's count."""
    request = _request(span)
    is_our_export = span.get("step") is not None
    asked = None if is_our_export else _find_in_last_reply(request, builder.events)
    if asked and _has_arguments(request):
        request = replace(request, name=asked.name)
    elif asked:
        request = replace(asked, id=request.id)
    result, error, kind = as_text(span.get("result")), span.error, None
    if error is None and not is_our_export and reads_as_failure(result, builder.error_pattern):
        error = as_error(result)  # a framework caught the exception
    if error is not None:
        kind = ToolErrorKind(span.get("fault") or ToolErrorKind.FAILED)
    return ToolCall(
        step=step,
        call_id=request.id,
        name=request.name,
        arguments=request.arguments,
        raw_arguments=request.raw,
        result=None if kind else result,
        error=error,
        fault=kind,
        strike=span.get("strike") and Strike(span.get("strike")),
        told=None if span.get("told") is None else as_text(span.get("told")),
        started_at=span.started_at,
        duration_ms=span.duration_ms,
    )


def _find_in_last_reply(seen: ToolRequest, events: Sequence[Event]) -> ToolRequest | None:
    """Find the request for a call by its id, or else as the next one of its name."""
    done = 0
    for event in reversed(events):
        if isinstance(event, ToolCall) and event.name == seen.name:
            done += 1
        elif isinstance(event, ModelCall) and event.message and event.purpose == AGENT:
            by_id = [one for one in event.message.requests if seen.id and one.id == seen.id]
            if len(by_id) == 1:
                return by_id[0]
            by_name = [one for one in event.message.requests if one.name == seen.name]
            return by_name[done] if done < len(by_name) else None
    return None
