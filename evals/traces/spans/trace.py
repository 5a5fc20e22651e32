"""Building a whole trace from another tool's spans, with no more of an ending than they show."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from evals.core.events import AGENT, EMBEDDING, RETRIEVAL, Event, Finish, Said
from evals.core.messages import Message
from evals.core.trace import StopReason, Trace, stop_reason_of
from evals.traces.builder import TraceBuilder, identity
from evals.traces.spans.bodies import attributes_of
from evals.traces.spans.conventions import AGENT_OPERATION, NAMES, attributes, lookup
from evals.traces.spans.events import events_of, is_same_tool_call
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


CallsAbove = Mapping[str, list[Node]]
"""By a call's id, the calls that it is nested in, the nearest first."""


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
    if all(event.purpose in (EMBEDDING, RETRIEVAL) for event in events):  # no agent ran
        return None
    events += builder.unanswered()

    trace = Trace(tuple(events), None, duration_ms=root.duration_ms if root else None)
    trace = trace.as_own_agents()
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


def calls_in(nodes: Sequence[Node]) -> list[SpanData]:
    """Return each call once and in order, with all that any library's span records of it."""
    by_id = {node.id: node for node in nodes}
    calls = [node for node in nodes if node.is_call]
    above = {node.id: [one for one in _ancestors(node, by_id) if one.is_call] for node in calls}
    ordered = _in_order(_merge_duplicates(calls, above), above)
    filled = list(_filled_from_next_request([node.data for node in ordered]))
    return list(heapq.merge(_retrieval_in(nodes, by_id), filled, key=lambda span: span.ended_at))


def _retrieval_in(nodes: Sequence[Node], by_id: Mapping[str, Node]) -> list[SpanData]:
    """List retrievals and embeddings by their ends. Of nested embeddings, the innermost counts."""
    wrappers: set[str] = set()
    for node in nodes:
        if node.data.is_embedding:
            wrappers.update(one.id for one in _ancestors(node, by_id) if one.data.is_embedding)
    kept = [node.data for node in nodes if node.id not in wrappers]
    found = [span for span in kept if span.is_retrieval or span.is_embedding]
    return sorted(found, key=lambda span: span.ended_at)


def _merge_duplicates(calls: list[Node], above: CallsAbove) -> list[Node]:
    def inner_first(node: Node) -> tuple[float, int, float]:
        return node.data.ended_at, -len(above[node.id]), -node.data.started_at

    kept: list[Node] = []
    for node in sorted(calls, key=inner_first):
        alike = []
        for earlier in reversed(kept):
            if earlier.data.ended_at < node.data.started_at:
                break
            if _is_alike(node.data, earlier.data):
                alike.append(earlier)
        same = [one for one in alike if _is_linked(node, one, above)]
        same = same or [one for one in alike if _could_wrap(node, one)]
        if same:
            same[0].data = _merged(same[0].data, node.data, is_alone=len(same) == 1)
        else:
            kept.append(node)
    return kept


def _in_order(calls: list[Node], above: CallsAbove) -> list[Node]:
    """Sort calls by their ends. A model call whose span stays open ends when its tools start."""
    ends = {node.id: node.data.ended_at for node in calls}
    requested_by: dict[object, list[Node]] = defaultdict(list)
    for node in calls:
        if node.data.reply:
            for request in node.data.reply.requests:
                requested_by[request.id].append(node)
    for node in calls:
        if not node.data.is_tool_call:
            continue
        start = node.data.started_at
        requesters = requested_by.get(node.data.get("call_id") or None, ())
        earlier = [one for one in requesters if one.data.started_at <= start]
        for outer in [*above[node.id][:1], *earlier]:
            if outer.id in ends and outer.data.is_model_call:
                ends[outer.id] = min(ends[outer.id], start)
    return sorted(calls, key=lambda node: ends[node.id])


def _ancestors(node: Node, by_id: Mapping[str, Node]) -> Iterator[Node]:
    seen = {node.id}
    while node.parent_id in by_id and node.parent_id not in seen:
        node = by_id[node.parent_id]
        seen.add(node.id)
        yield node


def _is_alike(one: SpanData, other: SpanData) -> bool:
    """Tell whether two spans could be of one call: nothing that both record differs."""
    if one.is_tool_call or other.is_tool_call:
        return is_same_tool_call(one, other)
    if one.reply and other.reply and not (one.is_clipped or other.is_clipped):
        return _share_id(one, other) or identity(one.reply) == identity(other.reply)
    return (one.error is None) == (other.error is None)


def _is_linked(later: Node, earlier: Node, above: CallsAbove) -> bool:
    if _is_layer_over(later, above[earlier.id]) or _is_layer_over(earlier, above[later.id]):
        return True
    if later.data.is_tool_call and later.library == earlier.library:  # two calls may have one id
        return False
    return _share_id(later.data, earlier.data) and later.data.started_at < earlier.data.ended_at


def _could_wrap(later: Node, earlier: Node) -> bool:
    """Tell by times whether one span wraps another, since callbacks make no parent spans."""
    outer, inner = later.data, earlier.data
    spans = (outer, inner)
    if later.library == earlier.library or all(map(_id, spans)):
        return False
    # One model may be named with or without its provider and its date.
    short, long = sorted((str(span.get("model") or "") for span in spans), key=len)
    counts = {str(span.get("output_tokens")) for span in spans} - {"None"}
    is_around = outer.started_at <= inner.started_at < inner.ended_at
    return is_around and short in long and len(counts) < 2


def _id(span: SpanData) -> object:
    return span.get("call_id" if span.is_tool_call else "response_id")


def _share_id(one: SpanData, other: SpanData) -> bool:
    return bool(_id(one)) and _id(one) == _id(other)


def _is_layer_over(node: Node, above: list[Node]) -> bool:
    """Tell whether a node is above a call, with no call of the other kind between them."""
    is_tool = node.data.is_tool_call
    layers = takewhile(lambda one: one.data.is_tool_call == is_tool, above)
    return any(one is node for one in layers)


def _merged(inner: SpanData, outer: SpanData, is_alone: bool) -> SpanData:
    """Fill a span's gaps from the one around it. One around several calls gives only a reply."""
    if inner.reply is None or (inner.is_clipped and outer.reply):
        inner = replace(inner, reply=outer.reply, is_clipped=outer.is_clipped)
    if not is_alone:
        return inner
    lacking = attributes(**{what: outer.get(what) for what in NAMES if inner.get(what) is None})
    return replace(inner, attributes={**inner.attributes, **lacking}, sent=inner.sent or outer.sent)


def _filled_from_next_request(calls: Sequence[SpanData]) -> Iterator[SpanData]:
    """Take a result or a reply that a span lacks from the request that follows it."""
    seen: Counter[object] = Counter()  # the ids of this step's calls, which may be equal
    for position, span in enumerate(calls):
        if span.is_model_call:
            seen.clear()
        seen[span.get("call_id")] += 1
        later = (calls[at] for at in range(position + 1, len(calls)))
        sent = next((one.sent for one in later if one.is_model_call), ())
        if span.is_tool_call and span.get("result") is None:
            result = _result_in(sent, span.get("call_id"), seen[span.get("call_id")])
            span = replace(span, attributes={**span.attributes, **attributes(result=result)})
        elif span.reply is None and span.sent and sent[: len(span.sent)] == span.sent:
            added = sent[len(span.sent) :]
            if added and added[0].role == "assistant":
                span = replace(span, reply=added[0])
        yield span


def _result_in(sent: Sequence[Message], call_id: object, number: int) -> str | None:
    """Find the result of the call that has this number among the last ones with its id."""
    results: list[str] = []
    for message in reversed(sent):
        if message.call_id == call_id:
            results.insert(0, message.content)
        elif results and message.role == "assistant":
            break
    return results[min(number, len(results)) - 1] if results else None
