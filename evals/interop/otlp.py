"""OpenTelemetry's OTLP: a trial for each trace or session."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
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
from evals.util.spool import Spool

TRIAL = "evals.trial"
"""On the root span of our own exports: the task, the repeat, the ending and the scores."""

recognises = is_document


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    return ImportedRun(trials_of(chain.from_iterable(map(received_in, records)), dataset))


def trials_of(spans: Iterable[RawSpan], dataset: Mapping[str, Task]) -> Iterator[ImportedTrial]:
    """Make a trial of each session's traces, or of each trace if all tasks have a single turn."""
    joins_sessions = not dataset or any(task.turns or task.user for task in dataset.values())
    spool: Spool[list[RawSpan]] = Spool()
    traces: dict[str, _SpooledTrace] = defaultdict(_SpooledTrace)
    for trace_id, neighbours in groupby(spans, key=lambda span: span.trace_id):
        traces[trace_id].add(list(neighbours), spool)
    sessions: dict[str, list[_SpooledTrace]] = defaultdict(list)
    for trace_id, trace in traces.items():
        session = trace.session if joins_sessions and not trace.is_ours else None
        sessions[str(session or trace_id)].append(trace)
    for members in sessions.values():
        trial = trial_of(*(trace.load(spool) for trace in members))
        if trial:
            yield trial


@dataclass(slots=True)
class _SpooledTrace:
    """Where a trace's spans are on disk, and which session it belongs to."""

    places: list[int] = field(default_factory=list)
    is_ours: bool = False
    session: Any = None
    is_named_by_root: bool = False

    def add(self, spans: list[RawSpan], spool: Spool[list[RawSpan]]) -> None:
        self.places.append(len(spool))
        spool.append(spans)
        self.is_ours |= any(TRIAL in span.attributes for span in spans)
        if self.is_ours:
            return
        for span in spans:
            if self.session is None or (span.is_root and not self.is_named_by_root):
                session = _metadata_of(span).get("session")
                if session is not None:
                    self.session, self.is_named_by_root = session, span.is_root

    def load(self, spool: Spool[list[RawSpan]]) -> list[RawSpan]:
        """Load the spans. Two versions of one of our trials would mix, as their ids are equal."""
        spans = [span for place in self.places for span in spool[place]]
        endings = {str(span.attributes[TRIAL]) for span in spans if TRIAL in span.attributes}
        if len(endings) > 1:
            raise ValueError("it has two different exports of one trial. Import each by itself")
        return spans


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
    for span in sorted(chain(*traces), key=lambda span: not span.is_root):  # a root's goes first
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
