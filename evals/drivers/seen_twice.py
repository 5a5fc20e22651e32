"""Finding the calls that both a span and we ourselves have seen, so that each counts once."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from evals.core.events import AGENT, EMBEDDING, Event, ModelCall, ToolCall
from evals.core.messages import Message
from evals.models.wire.format import BAD_SHAPE
from evals.traces.builder import TraceBuilder, identity
from evals.traces.spans.events import events_of
from evals.traces.spans.otlp import FAILED
from evals.traces.spans.span_data import SpanData
from evals.util import jsontext
from evals.util.text import words_of

_CLOCK_ERROR = 0.001
"""Seconds. Some SDKs keep time in milliseconds."""
_OUR_REFUSALS = ("evals_gateway", "evals has ended this trial")


class Stored(NamedTuple):
    """An event that we saw ourselves, with its position and the time when it was added."""

    position: int
    event: Event
    at: float


def event_of(span: SpanData, error_pattern: str | None = None) -> Event | None:
    """Return the event of a span by itself, apart from any trace."""
    try:
        events = events_of(replace(span, sent=()), TraceBuilder([], error_pattern))
    except BAD_SHAPE:
        return None
    return events[-1] if events else None


def bypassing(spans: Sequence[SpanData], stored: Sequence[Stored]) -> list[SpanData]:
    """Leave out the spans of model calls and embeddings that came through us."""
    calls = [one for one in stored if isinstance(one.event, ModelCall)]
    unclaimed = {one.position: one for one in calls}
    rest = []
    for span in spans:
        if span.is_model_call or span.is_embedding:
            same = [one for one in calls if _is_within(one, span) and _may_be(span, one.event)]
            for one in same:
                unclaimed.pop(one.position, None)
            if same or any(text in (span.error or "") for text in _OUR_REFUSALS):
                continue
        rest.append(span)
    bypassed = []
    for span in rest:  # a span that was written after its call has other times
        twin = next((one for one in unclaimed.values() if _is_copy(span, one.event)), None)
        if twin:
            del unclaimed[twin.position]
        else:
            bypassed.append(span)
    return bypassed


def _is_within(call: Stored, span: SpanData) -> bool:
    assert isinstance(call.event, ModelCall)
    start, end = span.started_at - _CLOCK_ERROR, span.ended_at + _CLOCK_ERROR
    return start <= call.at <= end or start <= (call.event.started_at or 0) <= end


def _may_be(span: SpanData, call: Event) -> bool:
    """Return whether a span may be of this call, though a framework trims or rewrites replies."""
    if call.purpose != (EMBEDDING if span.is_embedding else AGENT):
        return False
    if span.reply is None or call.message is None or span.is_embedding:
        return True
    if span.reply.requests and call.message.requests:
        return {one.name for one in span.reply.requests} <= {r.name for r in call.message.requests}
    shown, seen = (set(words_of(_text_of(one)).split()) for one in (span.reply, call.message))
    return shown <= seen or seen <= shown or span.is_clipped


def _text_of(reply: Message) -> str:
    return " ".join([reply.answer, *(f"{one.name} {one.raw}" for one in reply.requests)])


def _is_copy(span: SpanData, call: Event) -> bool:
    """Return whether a span that has the times of no call has this one's id, reply or tokens."""
    if not (isinstance(call, ModelCall) and call.message and span.error is None):
        return False
    if not span.is_model_call or call.purpose != AGENT:
        return False
    id = span.get("response_id")
    if id and call.message.document.get("id"):
        return bool(id == call.message.document["id"])
    if span.sent and call.sent and jsontext.digest(span.sent[-1].content) != call.sent.get("last"):
        return False
    if span.reply:
        return identity(span.reply) == identity(call.message)
    return span.get("output_tokens") in (None, call.usage.output_tokens)


def with_spans_of_tools(
    stored: list[Stored], spans: Sequence[SpanData], error_pattern: str | None
) -> tuple[list[Stored], list[SpanData]]:
    """Add what a span knows to each tool call that we saw too. Return the other spans as well."""
    shown = {}
    for number, span in enumerate(spans):
        call = event_of(span, error_pattern) if span.is_tool_call else None
        if isinstance(call, ToolCall):
            shown[number] = call
    pairs = _pairs(stored, shown)
    replied_at = {one.event.step: one.at for one in stored if is_reply(one.event)}
    updated = []
    next_call_at: dict[int, float] = {}
    for position, event, at in reversed(stored):
        if isinstance(event, ToolCall) and event.started_at is None:  # else we ran it ourselves
            if position in pairs:
                seen = shown[pairs[position]]
                at = min(at, _time_of_result(seen, event.step, replied_at))
                event = _combined(event, seen)
            # The calls of one reply keep their order, whichever thread was the first to run.
            at = next_call_at[event.step] = min(at, next_call_at.get(event.step, at))
        updated.append(Stored(position, event, at))
    paired = set(pairs.values())
    others = [span for number, span in enumerate(spans) if number not in paired]
    return sorted(updated, key=lambda one: (one.at, one.position)), others


def _time_of_result(call: ToolCall, step: int, replied_at: dict[int, float]) -> float:
    """Place a call where it began, but after the reply that asked for it and any within it."""
    start = call.started_at or 0
    end = start + (call.duration_ms or 0) / 1000
    within = [at for at in replied_at.values() if start <= at <= end]
    return max(start, replied_at.get(step, 0), *within)


def _pairs(stored: Sequence[Stored], shown: dict[int, ToolCall]) -> dict[int, int]:
    """Pair the positions of our tool calls with the numbers of their spans, the surest first."""
    keys: list[Callable[[ToolCall], object]] = [
        lambda call: call.call_id and (call.call_id, call.name, jsontext.canonical(call.arguments)),
        lambda call: call.call_id and (call.call_id, call.name),
        lambda call: call.call_id,
        lambda call: (call.name, jsontext.canonical(call.arguments)),
        lambda call: call.name,
    ]
    pairs: dict[int, int] = {}
    for key in keys:
        waiting: dict[object, deque[Stored]] = defaultdict(deque)
        for one in stored:
            if isinstance(one.event, ToolCall) and one.position not in pairs:
                waiting[key(one.event)].append(one)
        for number, call in sorted(shown.items(), key=lambda item: item[1].started_at or 0):
            candidates = waiting[key(call)] if key(call) else deque()
            # One whose result was in before the span began is another call, if there is a choice.
            while len(candidates) > 1 and candidates[0].at < (call.started_at or 0):
                candidates.popleft()
            if candidates and not (key is keys[-1] and _is_other_call(candidates[0].event, call)):
                pairs[candidates.popleft().position] = number
        paired = set(pairs.values())
        shown = {number: call for number, call in shown.items() if number not in paired}
    return pairs


def _is_other_call(ours: Event, shown: ToolCall) -> bool:
    """Return whether two calls of one tool have different values for an argument."""
    assert isinstance(ours, ToolCall)
    shared = ours.arguments.keys() & shown.arguments.keys()
    return any(
        words_of(str(ours.arguments[k])) != words_of(str(shown.arguments[k])) for k in shared
    )


def _combined(ours: ToolCall, shown: ToolCall) -> ToolCall:
    """Keep what the model asked and was told. Add the span's times, and any failure."""
    ours = replace(ours, started_at=shown.started_at, duration_ms=shown.duration_ms)
    told = ours.result if ours.error is None else ours.error
    if told is None:
        return replace(ours, result=shown.result, error=shown.error, fault=shown.fault)
    if shown.error is None:
        return ours
    adds_nothing = told and (shown.error == FAILED or shown.error in told)
    error = told if adds_nothing else f"{told}\n{shown.error}".strip()
    return replace(ours, result=None, error=error, fault=ours.fault or shown.fault)


def is_reply(event: Event) -> bool:
    return isinstance(event, ModelCall) and event.purpose == AGENT and event.finish is not None
