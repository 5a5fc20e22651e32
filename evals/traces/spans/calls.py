"""Finding the calls among a trace's spans, where several libraries may have recorded each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from evals.traces.builder import identity
from evals.traces.spans.conventions import NAMES, attributes
from evals.traces.spans.events import is_same_tool_call
from evals.traces.spans.nodes import Node
from evals.traces.spans.span_data import SpanData

CallsAbove = Mapping[str, list[Node]]
"""By a call's id, the calls that it is nested in, the nearest first."""


def calls_in(nodes: Sequence[Node]) -> list[SpanData]:
    """Return each call once, in order, with all that any span records of it."""
    by_id = {node.id: node for node in nodes}
    calls = [node for node in nodes if node.is_call]
    above = {node.id: list(_calls_above(node, by_id)) for node in calls}
    ordered = _in_order(_merge_duplicates(calls, above), above)
    return list(_filled_from_next_request([node.data for node in ordered]))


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


def _calls_above(node: Node, by_id: Mapping[str, Node]) -> Iterator[Node]:
    seen = {node.id}
    while node.parent_id in by_id and node.parent_id not in seen:
        node = by_id[node.parent_id]
        seen.add(node.id)
        if node.is_call:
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
    for position, span in enumerate(calls):
        later = (calls[at] for at in range(position + 1, len(calls)))
        sent = next((one.sent for one in later if one.is_model_call), ())
        if span.is_tool_call and span.get("result") is None:
            results = (m.content for m in reversed(sent) if m.call_id == span.get("call_id"))
            known = {**span.attributes, **attributes(result=next(results, None))}
            span = replace(span, attributes=known)
        elif span.reply is None and span.sent and sent[: len(span.sent)] == span.sent:
            added = sent[len(span.sent) :]
            if added and added[0].role == "assistant":
                span = replace(span, reply=added[0])
        yield span
