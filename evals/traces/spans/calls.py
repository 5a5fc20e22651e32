"""The calls among a trace's spans: each once, in order, with all that other spans tell of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from evals.traces.builder import identity
from evals.traces.spans.conventions import NAMES, attributes
from evals.traces.spans.events import is_same_tool_call
from evals.traces.spans.span_data import SpanData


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


def calls_in(nodes: Sequence[Node]) -> list[SpanData]:
    by_id = {node.id: node for node in nodes}
    calls = [node for node in nodes if node.is_call]
    above = {node.id: list(_calls_above(node, by_id)) for node in calls}
    # Inner spans first, so that three layers become one as two do.
    calls.sort(key=lambda node: (node.data.ended_at, -len(above[node.id]), -node.data.started_at))
    kept: list[Node] = []
    for node in calls:
        start = node.data.started_at
        recent = takewhile(lambda one: one.data.ended_at >= start, reversed(kept))  # noqa: B023
        alike = [one for one in recent if _is_alike(node.data, one.data)]
        linked = [one for one in alike if _is_linked(node, one, above)]
        if same := linked or [one for one in alike if _could_wrap(node, one)]:
            same[0].data = _joined(same[0].data, node.data, is_alone=len(same) == 1)
        else:
            kept.append(node)
    # Some frameworks hold a model call's span open while its tools run.
    ends = {node.id: node.data.ended_at for node in kept}
    askers: dict[object, list[Node]] = defaultdict(list)
    for node in kept:
        for request in node.data.reply.requests if node.data.reply else ():
            askers[request.id].append(node)
    for node in (node for node in kept if node.data.is_tool_call):
        asked = askers.get(node.data.get("call_id") or None, ())
        beside = [one for one in asked if one.data.started_at <= node.data.started_at]
        for outer in [*above[node.id][:1], *beside]:
            if outer.id in ends and outer.data.is_model_call:
                ends[outer.id] = min(ends[outer.id], node.data.started_at)
    ordered = [node.data for node in sorted(kept, key=lambda node: ends[node.id])]
    return list(_with_next_requests(ordered))


def _calls_above(node: Node, by_id: Mapping[str, Node]) -> Iterator[Node]:
    seen = {node.id}
    while node.parent_id in by_id and node.parent_id not in seen:
        node = by_id[node.parent_id]
        seen.add(node.id)
        if node.is_call:
            yield node


def _is_alike(one: SpanData, other: SpanData) -> bool:
    """Whether nothing that two spans record of their calls tells them apart."""
    if one.is_tool_call or other.is_tool_call:
        return is_same_tool_call(one, other)
    if one.reply and other.reply and not (one.is_clipped or other.is_clipped):
        return _share_id(one, other) or identity(one.reply) == identity(other.reply)
    return (one.error is None) == (other.error is None)


def _is_linked(later: Node, earlier: Node, above: Mapping[str, list[Node]]) -> bool:
    if _is_layer_over(later, above[earlier.id]) or _is_layer_over(earlier, above[later.id]):
        return True
    return _share_id(later.data, earlier.data) and later.data.started_at < earlier.data.ended_at


def _could_wrap(later: Node, earlier: Node) -> bool:
    """A library that traces through callbacks is no parent of what it calls."""
    spans = outer, inner = later.data, earlier.data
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
    """With no call of the other kind between, as there is above an agent that a tool runs."""
    is_tool = node.data.is_tool_call
    layers = takewhile(lambda one: one.data.is_tool_call == is_tool, above)
    return any(one is node for one in layers)


def _joined(inner: SpanData, outer: SpanData, is_alone: bool) -> SpanData:
    """A span around several calls has their total of tokens, and the reply of the last."""
    if inner.reply is None or (inner.is_clipped and outer.reply):
        inner = replace(inner, reply=outer.reply, is_clipped=outer.is_clipped)
    if not is_alone:
        return inner
    lacking = attributes(**{what: outer.get(what) for what in NAMES if inner.get(what) is None})
    return replace(inner, attributes={**inner.attributes, **lacking}, sent=inner.sent or outer.sent)


def _with_next_requests(calls: Sequence[SpanData]) -> Iterator[SpanData]:
    """A result or a reply that its own span lacks may stand in the request that follows."""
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
