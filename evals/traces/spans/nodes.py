"""Reading the spans and log records of one trace, each with its place in the tree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evals.traces.spans.bodies import attributes_of
from evals.traces.spans.conventions import lookup
from evals.traces.spans.otlp import RawSpan
from evals.traces.spans.span_data import InputCache, SpanData, SpanEvent, read_span
from evals.traces.values import parsed


@dataclass(slots=True)
class Node:
    trace_id: str
    id: str
    parent_id: str
    library: str
    data: SpanData

    @property
    def is_call(self) -> bool:
        return self.data.is_model_call or self.data.is_tool_call


def read_nodes(received: Sequence[RawSpan]) -> list[Node]:
    unique = {one.key: one for one in received}.values()
    spans = [one for one in unique if not one.is_log]
    logged: dict[str, list[SpanEvent]] = defaultdict(list)
    for log in sorted((one for one in unique if one.is_log), key=lambda log: log.start):
        logged[log.span_id] += log.events
    cache = InputCache()
    nodes = [_node(span, logged[span.span_id], cache) for span in spans]
    if not any(node.data.sent for node in nodes if node.data.is_model_call):
        nodes = [_node(_with_bodies(span), logged[span.span_id], cache) for span in spans]
    return nodes


def _node(span: RawSpan, logged: Sequence[SpanEvent], cache: InputCache) -> Node:
    own_names = {name for name, _ in span.events}  # some libraries write both
    events = [*span.events, *(event for event in logged if event[0] not in own_names)]
    return Node(
        span.trace_id,
        span.trace_id + span.span_id,
        span.parent_id and span.trace_id + span.parent_id,
        span.library,
        read_span(span.attributes, events, span.start, span.end, span.error, cache),
    )


def _with_bodies(span: RawSpan) -> RawSpan:
    """Read the whole request and response, which Google's ADK records in place of messages."""
    bodies = [parsed(lookup(span.attributes, what)) for what in ("request", "response")]
    found = attributes_of(*(body if isinstance(body, dict) else None for body in bodies))
    return replace(span, attributes=found | span.attributes)
