"""OpenTelemetry's spans -> a trial for each trace or session."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evals.core.events import Event, total
from evals.core.results import Metric, Score, Status
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.interop.imported import ImportedRun, ImportedTrial, task_of
from evals.review.labels import Label
from evals.traces.messages.genai import parsed
from evals.traces.spans.bodies import attributes_of
from evals.traces.spans.calls import Node
from evals.traces.spans.conventions import AGENT_OPERATION, lookup
from evals.traces.spans.otlp import Received, is_document, received_in
from evals.traces.spans.references import events_by_position, restored
from evals.traces.spans.span_data import Requests, SpanEvent, read_span
from evals.traces.spans.trace import trace_of
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.spool import Spool

TRIAL = "evals.trial"
"""On the root span of our own exports: the task, the repeat, the ending and the scores."""

recognises = is_document


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    return ImportedRun(trials_of((one for r in records for one in received_in(r)), dataset))


def trials_of(parts: Iterable[Received], dataset: Mapping[str, Task]) -> Iterator[ImportedTrial]:
    """The traces of a session are one trial, unless they are to meet tasks of one turn each."""
    joins = not dataset or any(task.turns or task.user for task in dataset.values())
    kept: Spool[list[Received]] = Spool()
    traces: dict[str, _Scattered] = defaultdict(_Scattered)
    for trace_id, neighbours in groupby(parts, key=lambda one: one.trace_id):
        kept.append(some := list(neighbours))
        traces[trace_id].note(some, len(kept) - 1)
    conversations: dict[str, list[_Scattered]] = defaultdict(list)
    for trace_id, trace in traces.items():
        session = trace.session if joins and not trace.is_ours else None
        conversations[str(session or trace_id)].append(trace)
    for each in conversations.values():
        if trial := trial_of(*(trace.parts(kept) for trace in each)):
            yield trial


@dataclass(slots=True)
class _Scattered:
    """Where the parts of a trace wait, and what decides which traces it goes with."""

    places: list[int] = field(default_factory=list)
    is_ours: bool = False
    session: Any = None
    is_named_by_root: bool = False

    def parts(self, kept: Spool[list[Received]]) -> list[Received]:
        """Gather its parts. Two versions of one of our trials would mix, as their ids are equal."""
        found = [part for place in self.places for part in kept[place]]
        endings = {str(part.attributes[TRIAL]) for part in found if TRIAL in part.attributes}
        if len(endings) > 1:
            raise ValueError("it has two different exports of one trial. Import each by itself")
        return found

    def note(self, parts: Sequence[Received], place: int) -> None:
        self.places.append(place)
        self.is_ours |= any(TRIAL in one.attributes for one in parts)
        for part in () if self.is_ours else parts:
            has_a_say = self.session is None or (part.is_root and not self.is_named_by_root)
            if has_a_say and (session := _told_by(part).get("session")) is not None:
                self.session, self.is_named_by_root = session, part.is_root


def trial_of(*traces: Sequence[Received]) -> ImportedTrial | None:
    """Of one trace, or of a session's. None if they have nothing to do with an agent."""
    each = sorted(
        map(_nodes, traces), key=lambda ns: min((n.data.started_at for n in ns), default=0)
    )
    each = [nodes for nodes in each if any(node.is_call for node in nodes)] or each
    roots = [next((node.data for node in nodes if not node.parent_id), None) for nodes in each]
    if (root := roots[-1]) and TRIAL in root.attributes:
        events = events_by_position([node.data for node in each[-1]], each[-1][0].trace_id)
        return exported_trial(jsontext.parse(root.attributes[TRIAL]), events)
    for nodes in filter(None, each):
        whole = restored([node.data for node in nodes], nodes[0].trace_id)
        for node, data in zip(nodes, whole, strict=True):
            node.data = data
    # The reply on an earlier trace's agent is not the session's answer.
    earlier = [
        n for nodes in each[:-1] for n in nodes if n.data.get("operation") != AGENT_OPERATION
    ]
    if not (trace := trace_of([*earlier, *each[-1]], root)):
        return None
    trace = replace(trace, duration_ms=total(one.duration_ms if one else None for one in roots))
    metadata = _metadata([one for parts in traces for one in parts])
    id = str(metadata["session"]) if len(traces) > 1 else traces[0][0].trace_id
    metadata["traces"] = [parts[0].trace_id for parts in traces]
    return ImportedTrial(task_of(id, trace), 1, trace, metadata=metadata)


def _nodes(parts: Sequence[Received]) -> list[Node]:
    logged: dict[str, list[SpanEvent]] = defaultdict(list)
    unique = {one.key: one for one in parts}.values()
    for log in sorted((one for one in unique if one.is_log), key=lambda log: log.start):
        logged[log.span_id] += log.events
    spans, requests = [one for one in unique if not one.is_log], Requests()
    nodes = [_node(one, logged[one.span_id], requests) for one in spans]
    if not any(node.data.sent for node in nodes if node.data.is_model_call):
        nodes = [_node(_with_bodies(one), logged[one.span_id], requests) for one in spans]
    return nodes


def _with_bodies(span: Received) -> Received:
    """Google's ADK records a call's request and response whole, and no messages."""
    bodies = (parsed(lookup(span.attributes, what)) for what in ("request", "response"))
    found = attributes_of(*(body if isinstance(body, dict) else None for body in bodies))
    return replace(span, attributes=found | span.attributes)


def _metadata(parts: Sequence[Received]) -> JsonObject:
    """A root span has the first word."""
    found: JsonObject = {}
    for part in sorted(parts, key=lambda one: not one.is_root):
        found = _told_by(part) | found
    return found


def _told_by(part: Received) -> JsonObject:
    own = parsed(lookup(part.attributes, "metadata")) if part.is_root else None
    named = {what: lookup(part.attributes, what) for what in ("session", "user")}
    sources = (own if isinstance(own, dict) else {}, named, part.metadata)
    return {key: value for given in sources for key, value in given.items() if value is not None}


def exported_trial(ending: JsonObject, events: Sequence[Event]) -> ImportedTrial:
    reason = StopReason(ending["stop_reason"]) if ending["stop_reason"] else None
    if reason is None and ending.get("status") not in (Status.UNSCORED, Status.FAILED):
        reason = StopReason.ERROR  # it was still running
    trace = Trace(
        tuple(events),
        reason,
        ending["output"],
        ending["state"],
        ending["error"],
        ending["duration_ms"],
        ending.get("state_source", "tools"),
    )
    scores = [Score(**score) for score in ending["scores"]]
    scores += [Metric(name=k, value=float(v)) for k, v in ending.get("metrics", {}).items()]
    task = Task.model_validate(ending["task"])
    label = _label(ending["label"], task) if ending.get("label") else None
    return ImportedTrial(task, ending["repeat"], trace, scores, ending.get("judges", ()), label)


@cache
def _labels() -> TypeAdapter[Label]:
    return TypeAdapter(Label)


def _label(given: Any, task: Task) -> Label:
    try:
        return _labels().validate_python(given)
    except ValidationError as error:
        raise ValueError(
            f'the label of the task "{task.id}" needs "label" (pass or fail), "note", "step" and'
            ' "labelled_at"'
        ) from error


def _node(span: Received, logged: Sequence[SpanEvent], requests: Requests) -> Node:
    named = {name for name, _ in span.events}  # some libraries write both
    events = [*span.events, *(event for event in logged if event[0] not in named)]
    return Node(
        span.trace_id,
        span.trace_id + span.span_id,
        span.parent_id and span.trace_id + span.parent_id,
        span.library,
        read_span(span.attributes, events, span.start, span.end, span.error, requests),
    )
