"""Our own JSON Lines export: a whole trial on each line."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evals.core.events import (
    TOKEN_COUNTS,
    Cause,
    Event,
    Finish,
    ModelCall,
    Said,
    Source,
    Strike,
    ToolCall,
    ToolErrorKind,
    Usage,
)
from evals.core.messages import Message
from evals.core.request import Frame
from evals.core.results import Metric, Score, Status, TrialRecord
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.review.labels import Label, TrialId
from evals.scoring.judge_names import judges_of
from evals.util.jsontext import JsonObject

VERSION = 1
_ENUMS = {
    "fault": ToolErrorKind,
    "finish": Finish,
    "cause": Cause,
    "source": Source,
    "strike": Strike,
}
_label_adapter = cache(lambda: TypeAdapter(Label))


def ending_of(record: TrialRecord) -> JsonObject:
    trace = record.trace
    return {
        **asdict(record.trial),
        "output": trace.output,
        "error": trace.error,
        "task": record.task.as_json(),
        "state": trace.state,
        "state_source": trace.state_source,
        "log": trace.log,
        "our_tools": trace.our_tools,
        "scores": [asdict(score) for score in record.scores],
        "metrics": dict(record.metrics),
    }


def review_of(record: TrialRecord, labels: Mapping[TrialId, Label]) -> JsonObject:
    """Return a trial's label and its judges' names, to be compared after an import."""
    label = labels.get((record.task.id, record.trial.repeat))
    found = {"label": label and asdict(label), "judges": judges_of(record.run, [record.task])}
    return {key: value for key, value in found.items() if value}


def event_entry(event: Event) -> JsonObject:
    if isinstance(event, Said):
        message = event.message.as_json()
        return {"type": "message", "step": event.step, "purpose": event.purpose, "message": message}
    if isinstance(event, ToolCall):
        return {"type": "tool_call", **asdict(event)}
    plain = (f.name for f in fields(event) if f.name not in ("frame", "usage", "message"))
    return {
        "type": "model_call",
        **{name: getattr(event, name) for name in plain},
        **asdict(event.usage),
        "message": event.message and event.message.as_json(),
    }


def write(record: TrialRecord, labels: Mapping[TrialId, Label]) -> JsonObject:
    frames = {call.frame.stored: asdict(call.frame) for call in record.trace.model_calls}
    events = []
    for event in record.trace.events:
        entry = event_entry(event)
        if isinstance(event, ModelCall):
            entry["frame"] = list(frames).index(event.frame.stored)
        events.append(entry)
    return {
        "evals_export": VERSION,
        **ending_of(record),
        **review_of(record, labels),
        "events": events,
        "frames": list(frames.values()),
        "findings": [asdict(finding) for finding in record.findings],
        "dataset": record.run.dataset,
    }


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and "evals_export" in record


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    if any(record["evals_export"] > VERSION for record in records):
        raise ValueError("it was written by a newer version of evals")
    return ImportedRun(map(_trial, records), dataset=records[0].get("dataset"))


def _trial(record: JsonObject) -> ImportedTrial:
    return exported_trial(record, [_event(dict(e), record["frames"]) for e in record["events"]])


def _event(entry: JsonObject, frames: list[JsonObject]) -> Event:
    kind = entry.pop("type")
    if entry.get("message"):
        entry["message"] = Message.from_json(entry["message"])
    for name, enum in _ENUMS.items():
        if entry.get(name):
            entry[name] = enum(entry[name])
    if kind == "message":
        return Said(**entry)
    if kind == "tool_call":
        entry |= {name: tuple(entry[name]) for name in ("images", "state_change")}
        return ToolCall(**entry)
    counts = {name: entry.pop(name) for name in TOKEN_COUNTS}
    entry["usage"] = Usage(**counts, charges=entry.pop("charges", {}))
    entry["frame"] = Frame.from_json(frames[entry["frame"]])
    entry["context"] = tuple(map(tuple, entry["context"]))
    return ModelCall(**entry)


def exported_trial(ending: JsonObject, events: Sequence[Event]) -> ImportedTrial:
    """Read what `ending_of` and `review_of` wrote, here or on the root span of an OTLP export."""
    reason = StopReason(ending["stop_reason"]) if ending["stop_reason"] else None
    if reason is None and ending.get("status") not in (Status.UNSCORED, Status.FAILED):
        reason = StopReason.ERROR  # it was still running
    outcome = {key: ending[key] for key in ("output", "state", "error", "duration_ms")}
    source = ending.get("state_source", "tools")
    if ending.get("our_tools") is not None:
        outcome |= {"log": ending["log"], "our_tools": tuple(ending["our_tools"])}
    trace = Trace(tuple(events), reason, state_source=source, **outcome)
    scores = [Score(**score) for score in ending["scores"]]
    scores += [Metric(name=k, value=float(v)) for k, v in ending.get("metrics", {}).items()]
    task = Task.model_validate(ending["task"])
    label = _label(ending["label"], task) if ending.get("label") else None
    return ImportedTrial(task, ending["repeat"], trace, scores, ending.get("judges", ()), label)


def _label(given: Any, task: Task) -> Label:
    try:
        return _label_adapter().validate_python(given)
    except ValidationError as error:
        raise ValueError(
            f'the label of the task "{task.id}" needs "label" (pass or fail), "note", "step" and'
            ' "labelled_at"'
        ) from error
