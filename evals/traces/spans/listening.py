"""Listening to the OpenTelemetry spans of the user's own agent, each in the trial that made it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from evals.traces.spans.events import is_same_tool_call
from evals.traces.spans.span_data import SpanData, read_span

Listener = Callable[[SpanData], object]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass the spans that start in this context to the listener, in the thread that ends each."""
    _install()
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Router(SpanProcessor):
    def __init__(self) -> None:
        self._open: dict[int, Listener] = {}
        self._tools_within: dict[int, list[SpanData]] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        # A framework's own threads may lose our context, but they keep the parent span.
        inherited = self._open.get(span.parent.span_id) if span.parent else None
        listener = _listener.get() or inherited
        if listener:
            self._open[span.context.span_id] = listener

    def on_end(self, span: ReadableSpan) -> None:
        listener = self._open.pop(span.context.span_id, None)
        if listener is None:
            return
        error = None if span.status.is_ok else span.status.description or "The call failed."
        events = ((event.name, event.attributes or {}) for event in span.events)
        times = span.start_time or 0, span.end_time or 0
        data = read_span(span.attributes or {}, events, *times, error)
        within = self._tools_within.pop(span.context.span_id, [])
        if span.parent and span.parent.span_id in self._open:
            tools = [data] if data.is_tool_call else within
            self._tools_within.setdefault(span.parent.span_id, []).extend(tools)
        if not any(is_same_tool_call(data, inner) for inner in within):
            listener(data)


@functools.cache
def _install() -> None:
    """Listen on the user's own provider, or else on one of ours, which exports nothing."""
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        provider = TracerProvider()
        trace.set_tracer_provider(provider)
    provider.add_span_processor(_Router())
