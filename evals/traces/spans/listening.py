"""Listening to the OpenTelemetry spans of the user's own agent, each in the trial that made it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from evals.traces.spans.otlp import FAILED, RawSpan

Listener = Callable[[RawSpan], object]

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

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        # A framework's own threads may lose our context, but they keep the parent span.
        inherited = self._open.get(span.parent.span_id) if span.parent else None
        listener = _listener.get() or inherited
        if listener:
            self._open[span.context.span_id] = listener

    def on_end(self, span: ReadableSpan) -> None:
        listener = self._open.pop(span.context.span_id, None)
        if listener:
            listener(_as_exported(span))


def _as_exported(span: ReadableSpan) -> RawSpan:
    return RawSpan(
        trace_id=trace.format_trace_id(span.context.trace_id),
        span_id=trace.format_span_id(span.context.span_id),
        parent_id=trace.format_span_id(span.parent.span_id) if span.parent else "",
        start=span.start_time or 0,
        end=span.end_time or 0,
        attributes=dict(span.attributes or {}),
        events=[(event.name, event.attributes or {}) for event in span.events],
        error=None if span.status.is_ok else span.status.description or FAILED,
        library=span.instrumentation_scope.name if span.instrumentation_scope else "",
    )


@functools.cache
def _install() -> None:
    """Listen on the user's own provider, or else on one of ours, which exports nothing."""
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        provider = TracerProvider()
        trace.set_tracer_provider(provider)
    provider.add_span_processor(_Router())
