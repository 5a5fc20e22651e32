"""Merging what an agent's spans show into what we saw ourselves.

The result depends on when things happened, and not on when their spans arrived.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from evals.core.events import AGENT, Event, EventRange, ModelCall, Said, ToolCall, gap
from evals.drivers.seen_twice import Stored, bypassing, is_reply, with_spans_of_tools
from evals.models.wire.format import BAD_SHAPE
from evals.models.wire.stored import with_positions
from evals.traces.builder import TraceBuilder, identity
from evals.traces.spans.events import events_of
from evals.traces.spans.span_data import SpanData
from evals.util.errors import describe


def merged(
    journal: Sequence[Event],
    stored: list[Stored],
    spans: Sequence[SpanData],
    error_pattern: str | None,
    priced: Callable[[Event], Event],
) -> list[Event]:
    """Return the whole trace. `stored` are those events of the `journal` that are to stay."""
    stored, spans = with_spans_of_tools(stored, bypassing(spans, stored), error_pattern)
    has_own_steps = any(span.is_model_call for span in spans)

    def time_of(one: Stored | SpanData) -> float:
        if isinstance(one, Stored):
            return one.at
        return one.ended_at if has_own_steps else one.started_at

    if not has_own_steps:  # else they are in the order that their requests and results need
        spans = sorted(spans, key=time_of)
    trace = _MergedTrace(journal, has_own_steps, error_pattern)
    both: list[Sequence[Stored | SpanData]] = [stored, spans]
    for one in heapq.merge(*both, key=time_of):
        if isinstance(one, Stored):
            trace.add_stored(one.position, one.event)
        else:
            trace.add_span(one, priced)
    return [*trace.events, *trace.builder.unanswered()]


class _MergedTrace:
    """The new list of events. Those that we saw get new positions, and may get new steps."""

    def __init__(self, old: Sequence[Event], renumbers: bool, error_pattern: str | None) -> None:
        self.events: list[Event] = []
        self._without_requests: list[Event] = []
        """The same for the builder, which must not wait for results that we already have."""
        self.builder = TraceBuilder(self._without_requests, error_pattern)
        self._old, self._renumbers = old, renumbers
        self._positions: dict[int, int] = {}
        self._unchanged: dict[int, int] = {}
        """The positions of those whose message is as it was, so that a request may refer to it."""
        self._steps: dict[int, int] = {}
        self._last_reply: ModelCall | None = None

    def add_stored(self, position: int, event: Event) -> None:
        if self._renumbers and self._repeats_reply(event):
            return
        if self._renumbers:
            event = replace(event, step=self._new_step(event))
        if isinstance(event, ModelCall):
            sent = event.sent and with_positions(event.sent, self._unchanged, self._old)
            event = replace(event, context=self._moved(event.context), sent=sent)
        self._positions[position] = len(self.events)
        if event.message == self._old[position].message:
            self._unchanged[position] = len(self.events)
        self._append(event)
        if isinstance(event, ToolCall):
            self._without_requests[-1] = Said(event.step, event.message)
        elif isinstance(event, ModelCall) and event.message:
            plain = replace(event.message, requests=(), results=())
            self._without_requests[-1] = replace(event, message=plain)

    def add_span(self, span: SpanData, priced: Callable[[Event], Event]) -> None:
        try:
            events = events_of(span, self.builder)
        except BAD_SHAPE as error:
            events = [gap(self._last_step, f"A span could not be read: {describe(error)}")]
        for event in events:
            self._append(priced(event))

    @property
    def _last_step(self) -> int:
        return self._last_reply.step if self._last_reply else 0

    def _append(self, event: Event) -> None:
        self.events.append(event)
        self._without_requests.append(event)
        if isinstance(event, ModelCall) and is_reply(event):
            self._last_reply = event

    def _repeats_reply(self, event: Event) -> bool:
        """Return whether it is a turn's answer, which a span has since shown as a reply."""
        reply = self._last_reply
        if not (isinstance(event, Said) and reply and reply.message and not reply.sent):
            return False
        return event.purpose == AGENT and identity(event.message) == identity(reply.message)

    def _new_step(self, event: Event) -> int:
        if isinstance(event, ModelCall) and event.purpose == AGENT:
            self._steps[event.step] = self._last_step + 1
            return self._last_step + 1
        if isinstance(event, ToolCall):
            return self._steps.get(event.step, max(self._last_step, 1))
        return self._last_step

    def _moved(self, context: Iterable[EventRange]) -> tuple[EventRange, ...]:
        """Find a request's messages again. A range parts where an event has come between."""
        ranges: list[EventRange] = []
        for start, end in context:
            parts: list[EventRange] = []
            for old in range(start, end):
                if old not in self._positions or self._old[old].purpose != self._old[start].purpose:
                    continue
                new = self._positions[old]
                if parts and parts[-1][1] == new:
                    parts[-1] = (parts[-1][0], new + 1)
                else:
                    parts.append((new, new + 1))
            ranges += parts
        return tuple(ranges)
