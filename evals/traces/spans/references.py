"""Requests in our own OTLP, where a span refers to what earlier spans of its purpose hold.

The messages of each purpose are numbered from 0, in the order in which they were first sent.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evals.core.events import Event, EventRange, ModelCall, Said
from evals.core.messages import Message
from evals.core.request import ToolSchema
from evals.core.trace import messages_in
from evals.traces.builder import TraceBuilder
from evals.traces.messages.genai import read_entries
from evals.traces.spans.conventions import attributes
from evals.traces.spans.events import events_of
from evals.traces.spans.span_data import SpanData
from evals.traces.values import as_list
from evals.util.errors import warn
from evals.util.jsontext import JsonObject

POSITION = "evals.position"


@dataclass(slots=True)
class RequestWriter:
    """Writes the requests of one purpose, each as what it adds to those before it."""

    events: Sequence[Event]
    repeats: bool
    """Whether each request is written whole, as if none had come before it."""
    count: int = 0
    numbers: dict[int, int] = field(default_factory=dict)
    """By position in the trace, since a message that is said twice is new twice."""
    tools: tuple[ToolSchema, ...] = ()
    tools_at: int = 0

    def add(
        self, call: ModelCall, position: int
    ) -> tuple[list[Message], tuple[ToolSchema, ...], JsonObject]:
        """Return a request's new messages, its tools if they changed, and where the rest is."""
        if self.repeats:
            self.numbers, self.tools = {}, ()
        first, new, positions = self.count, [], []
        ranges: list[list[int]] = []
        for at in _positions(self.events, call):
            if at not in self.numbers:
                message = messages_in(self.events, [(at, at + 1)])
                if not message:
                    continue
                self.numbers[at] = self.count
                self.count += 1
                new += message
                positions.append(at)
            number = self.numbers[at]
            if ranges and ranges[-1][1] == number:
                ranges[-1][1] += 1
            else:
                ranges.append([number, number + 1])
        references = attributes(input_first=first, input_ranges=ranges, input_positions=positions)
        if self.tools and self.tools == call.frame.tools:
            return new, (), references | attributes(tools_at=self.tools_at)
        self.tools, self.tools_at = call.frame.tools, position
        return new, self.tools, references


def _positions(events: Sequence[Event], call: ModelCall) -> Iterable[int]:
    for start, end in call.context:
        yield from (at for at in range(start, end) if events[at].purpose == events[start].purpose)


class _Referred:
    """The messages and the tools that the spans of one trace hold for each other."""

    def __init__(self, spans: Iterable[SpanData]) -> None:
        self._messages: dict[tuple[str, int], list[tuple[int, Message]]] = {}
        self._tools: dict[int | None, Any] = {}
        self._is_whole = True
        for span in filter(_refers, spans):
            self._tools[span.attributes.get(POSITION)] = span.get("tools")
            purpose, positions = span.get("purpose"), as_list(span.get("input_positions"))
            entries = zip(positions, as_list(span.get("input")), strict=False)
            for number, (at, entry) in enumerate(entries, span.get("input_first")):
                self._messages[purpose, number] = [(at, one) for one in read_entries([entry])]

    def messages(self, purpose: str, start: int, end: int) -> list[tuple[int, Message]]:
        """List messages, each after its position. A damaged range may be of any length."""
        numbers = range(start, end)[: len(self._messages) + 1]
        found = [self._messages.get((purpose, number)) for number in numbers]
        self._is_whole &= None not in found
        return [pair for one in found for pair in one or ()]

    def filled(self, span: SpanData, sent: Iterable[Message]) -> SpanData:
        tools_at = span.get("tools_at")
        self._is_whole &= tools_at is None or tools_at in self._tools
        known = {**span.attributes, **attributes(tools=self._tools.get(tools_at))}
        return replace(span, attributes=known, sent=tuple(sent))

    def warn_of_gaps(self, trace_id: str) -> None:
        if not self._is_whole:
            warn(
                f"spans of the trace {trace_id} are missing or cut short, so later requests lack "
                "their messages or tools. Import the whole export, or make one with "
                "--whole-histories."
            )


def restored(spans: Sequence[SpanData], trace_id: str) -> list[SpanData]:
    """Return one trace's spans with their whole requests."""
    referred, result = _Referred(spans), []
    for span in spans:
        if _refers(span):
            sent = []
            for start, end in as_list(span.get("input_ranges")):
                sent += [one for _, one in referred.messages(span.get("purpose"), start, end)]
            span = referred.filled(span, sent)
        result.append(span)
    referred.warn_of_gaps(trace_id)
    return result


def events_by_position(spans: Sequence[SpanData], trace_id: str) -> list[Event]:
    """Rebuild our own export by its positions, which alone tell equal replies apart."""
    events: list[Event] = []
    referred, builder = _Referred(spans), TraceBuilder(events)
    calls: dict[int | None, int] = {}
    said: dict[tuple[str, int], int] = {}
    reached: dict[tuple[str, int], tuple[int, tuple[EventRange, ...]]] = {}
    step = 0

    def context_of(purpose: str, start: int, end: int) -> tuple[EventRange, ...]:
        """Find a range's events. It mostly extends an earlier one, so only its end is read."""
        earlier = reached.get((purpose, start))
        done, context = earlier if earlier and earlier[0] <= end else (start, ())
        places = []
        for at, message in referred.messages(purpose, done, end):
            if at not in calls and (purpose, at) not in said:
                said[purpose, at] = len(events)
                events.append(Said(step, message, purpose))
            places.append(calls[at] if at in calls else said[purpose, at])
        context = _joined(events, [*context, *((at, at + 1) for at in places)])
        reached[purpose, start] = end, context
        return context

    for span in sorted(spans, key=lambda one: one.attributes.get(POSITION, 0)):
        if _refers(span) and span.is_model_call:
            parts: list[EventRange] = []
            for start, end in as_list(span.get("input_ranges")):
                parts += context_of(span.get("purpose"), start, end)
            for call in events_of(referred.filled(span, ()), builder):
                if isinstance(call, ModelCall):
                    events.append(replace(call, context=_joined(events, parts)))
                    step = call.step if call.finish else step
        else:  # a tool's span, or one from before there were positions
            events += events_of(span, builder)
        if span.is_model_call or span.is_tool_call:
            calls[span.attributes.get(POSITION)] = len(events) - 1
    referred.warn_of_gaps(trace_id)
    return events


def _joined(events: Sequence[Event], parts: Iterable[EventRange]) -> tuple[EventRange, ...]:
    joined: list[EventRange] = []
    for start, end in parts:
        if joined and joined[-1][1] == start and events[start - 1].purpose == events[start].purpose:
            start = joined.pop()[0]
        joined.append((start, end))
    return tuple(joined)


def _refers(span: SpanData) -> bool:
    return span.get("input_first") is not None
