"""OpenTelemetry's OTLP: a trial for each trace or session."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from evals.core.events import total
from evals.core.task import Task
from evals.interop.imported import ImportedRun, ImportedTrial, task_of
from evals.interop.own import exported_trial
from evals.traces.spans.conventions import AGENT_OPERATION, lookup
from evals.traces.spans.otlp import RawSpan, is_document, received_in
from evals.traces.spans.references import events_by_position, restored
from evals.traces.spans.span_data import SpanData
from evals.traces.spans.trace import Node, read_nodes, trace_of
from evals.traces.values import parsed
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.spool import Spool, grouped

TRIAL = "evals.trial"
"""On the root span of our own exports: the task, the repeat, the ending and the scores."""

recognises = is_document


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    return ImportedRun(trials_of(chain.from_iterable(map(received_in, records)), dataset))


def trials_of(spans: Iterable[RawSpan], dataset: Mapping[str, Task]) -> Iterator[ImportedTrial]:
    """Make a trial of each session's traces, or of each trace if all tasks have a single turn."""
    joins_sessions = not dataset or any(task.turns or task.user for task in dataset.values())
    traces: Spool[list[RawSpan]] = Spool()
    sessions: dict[str, list[int]] = defaultdict(list)
    for trace in grouped(spans, key=lambda span: span.trace_id):
        endings = {str(span.attributes[TRIAL]) for span in trace if TRIAL in span.attributes}
        if len(endings) > 1:  # the two would mix, as their ids are equal
            raise ValueError("it has two different exports of one trial. Import each by itself")
        session = _session_of(trace) if joins_sessions and not endings else None
        sessions[str(session or trace[0].trace_id)].append(len(traces))
        traces.append(trace)
    for places in sessions.values():
        trial = trial_of(*(traces[place] for place in places))
        if trial:
            yield trial


def _session_of(trace: Sequence[RawSpan]) -> Any:
    named = (_metadata_of(span).get("session") for span in _roots_first(trace))
    return next((session for session in named if session is not None), None)


def _roots_first(spans: Iterable[RawSpan]) -> list[RawSpan]:
    return sorted(spans, key=lambda span: not span.is_root)


def trial_of(*traces: Sequence[RawSpan]) -> ImportedTrial | None:
    """Make the trial of one trace or session. Return None if it shows no agent."""
    trees = sorted(map(read_nodes, traces), key=_start_of)
    trees = [nodes for nodes in trees if any(node.is_call for node in nodes)] or trees
    *earlier, last = trees
    root = _root_of(last)
    if root and TRIAL in root.attributes:
        events = events_by_position([node.data for node in last], last[0].trace_id)
        return exported_trial(jsontext.parse(root.attributes[TRIAL]), events)
    durations = [one.duration_ms if one else None for one in map(_root_of, trees)]
    for nodes in filter(None, trees):
        whole = restored([node.data for node in nodes], nodes[0].trace_id)
        for node, data in zip(nodes, whole, strict=True):
            node.data = data
    # The reply on an earlier trace's agent is not the session's answer.
    kept = [node for node in chain(*earlier) if node.data.get("operation") != AGENT_OPERATION]
    trace = trace_of([*kept, *last], root)
    if trace is None:
        return None
    trace = replace(trace, duration_ms=total(durations))
    metadata: JsonObject = {}
    for span in _roots_first(chain(*traces)):
        metadata = _metadata_of(span) | metadata
    metadata["traces"] = [spans[0].trace_id for spans in traces]
    id = str(metadata["session"]) if len(traces) > 1 else traces[0][0].trace_id
    return ImportedTrial(task_of(id, trace), 1, trace, metadata=metadata)


def _start_of(nodes: Sequence[Node]) -> float:
    return min((node.data.started_at for node in nodes), default=0)


def _root_of(nodes: Sequence[Node]) -> SpanData | None:
    return next((node.data for node in nodes if not node.parent_id), None)


def _metadata_of(span: RawSpan) -> JsonObject:
    own = parsed(lookup(span.attributes, "metadata")) if span.is_root else None
    named = {what: lookup(span.attributes, what) for what in ("session", "user")}
    found: JsonObject = {}
    for source in (own, named, span.metadata):
        if isinstance(source, dict):
            found |= {key: value for key, value in source.items() if value is not None}
    return found
