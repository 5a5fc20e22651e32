"""Langfuse's traces, from its download button or its API. Observations are read as spans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from evals.core.results import Metric
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.interop.otlp import trials_of
from evals.traces.spans import conventions, openinference
from evals.traces.spans.bodies import attributes_of
from evals.traces.spans.conventions import (
    AGENT_OPERATION,
    EMBEDDING_OPERATION,
    RETRIEVAL_OPERATION,
    TOOL_OPERATION,
    attributes,
    lookup,
)
from evals.traces.spans.otlp import FAILED, RawSpan, parent_of
from evals.traces.spans.span_data import read_span
from evals.traces.usage import read_loose_usage
from evals.traces.values import parsed, unix_time
from evals.util.jsontext import JsonObject
from evals.util.spool import grouped

_ABOUT = {"sessionId": "session", "userId": "user"} | {
    key: key for key in ("name", "tags", "release", "version", "environment")
}


def recognises(record: Any) -> bool:
    match record:
        case {"observations": [*_], "trace": dict()} | {"observations": [*_], "id": _}:
            return True
        case {"trace": {"observations": [*_]}} | {"traceId": _, "startTime": _, "type": str()}:
            return True
        case {"data": [first, *_]}:
            return recognises(first)
    return False


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    pairs = chain.from_iterable(map(_observations, records))
    traces = grouped(pairs, key=lambda pair: pair[1]["traceId"])
    spans = chain.from_iterable(map(_spans, traces))
    return ImportedRun(map(_with_metrics, trials_of(spans, dataset)))


def _observations(record: JsonObject) -> Iterator[tuple[JsonObject, JsonObject]]:
    """List the observations, each after what is known of its trace."""
    if "data" in record:
        for inner in record["data"]:
            yield from _observations(inner)
        return
    trace = record.get("trace") or record
    own = _metadata(trace) if "traceId" not in record else {}
    about = {k: v for k, v in own.items() if k not in ("attributes", "resourceAttributes", "scope")}
    about |= {ours: trace.get(theirs) for theirs, ours in _ABOUT.items()}
    scores = (one for one in trace.get("scores") or () if isinstance(one, dict))
    about["scores"] = {s["name"]: s.get("stringValue") or s.get("value") for s in scores}
    listed = record.get("observations") or trace.get("observations") or ()
    for observation in [record] if "traceId" in record else listed:
        if not isinstance(observation, dict):
            raise ValueError("it lists its observations by id alone. Fetch each trace by its id")
        yield about, {**observation, "traceId": observation.get("traceId") or trace["id"]}


def _spans(trace: list[tuple[JsonObject, JsonObject]]) -> Iterator[RawSpan]:
    about, _ = trace[0]
    observations = [observation for _, observation in trace]
    generations = [one for one in observations if one["type"] == "GENERATION"]
    parents = {one["id"]: one.get("parentObservationId") for one in observations}
    outer = {id for one in generations for id in _ancestors(one["id"], parents)}
    calls = {one["id"]: _model_call(one, one["id"] in outer) for one in generations}
    replies = (read_span(values, (), 0, 0, None).reply for values in calls.values())
    asked = {request.name for reply in replies if reply for request in reply.requests}
    asked -= {one.get("name") for one in observations if one["type"] == "TOOL"}
    for one in observations:
        if one["type"] == "TOOL" or (one["type"] == "SPAN" and one.get("name") in asked):
            values = _tool_call(one)
        elif one["type"] == "RETRIEVER":
            documents = _unwrapped(one.get("output"))
            values = attributes(documents=documents) | _attributes(one)
            values |= attributes(operation=RETRIEVAL_OPERATION)
        elif one["type"] == "EMBEDDING":
            values = _attributes(one) | attributes(operation=EMBEDDING_OPERATION) | _billing(one)
        else:
            values = calls.get(one["id"]) or _attributes(one)
        start = unix_time(one.get("startTime")) or 0
        yield RawSpan(
            one["traceId"],
            _as_hex(one["id"]),
            parent_of(_as_hex(one.get("parentObservationId") or "")),
            round(start * 1e6) * 1000,
            round((unix_time(one.get("endTime")) or start) * 1e6) * 1000,
            values,
            error=(one.get("statusMessage") or FAILED) if one.get("level") == "ERROR" else None,
            library=(parsed(_metadata(one).get("scope")) or {}).get("name", ""),
            metadata=about,
        )


def _ancestors(id: str, parents: Mapping[str, str | None]) -> set[str]:
    found: set[str] = set()
    parent = parents.get(id)
    while parent and parent not in found:
        found.add(parent)
        parent = parents.get(parent)
    return found


def _model_call(observation: JsonObject, has_inner: bool) -> JsonObject:
    """Read a generation. One around others, with no tokens of its own, is the agent."""
    given = _attributes(observation)
    billing = _billing(observation)
    bodies = attributes_of(*(_unwrapped(observation.get(key)) for key in ("input", "output")))
    if lookup(given, "reply_calls"):  # Vercel's, of which `output` has the text alone
        bodies.pop(conventions.NAMES["output"][0], None)
    if has_inner and not lookup(billing, "output_tokens"):
        return given | bodies | attributes(operation=AGENT_OPERATION)
    return given | bodies | attributes(operation="chat") | billing


def _billing(observation: JsonObject) -> JsonObject:
    """Read the model, its tokens and their cost."""
    usage = read_loose_usage(observation.get("usageDetails") or observation.get("usage") or {})
    cost = (observation.get("costDetails") or {}).get("total")
    cost = cost or observation.get("calculatedTotalCost") or None
    model = observation.get("model") or observation.get("providedModelName")
    return attributes(model=model, cost=cost, **usage.counts)


def _tool_call(observation: JsonObject) -> JsonObject:
    given, result = _attributes(observation), _unwrapped(observation.get("output"))
    sent = openinference.arguments_in(_unwrapped(observation.get("input")))
    own = {"tool": observation.get("name"), "signature": sent, "result": result}
    lacking = {what: value for what, value in own.items() if lookup(given, what) is None}
    return given | attributes(operation=TOOL_OPERATION, **lacking)


def _with_metrics(trial: ImportedTrial) -> ImportedTrial:
    """Add the trace's scores as metrics, since a score does not say whether high is good."""
    if trial.trace.stop_reason is not StopReason.ANSWERED:
        return trial  # with scores, it would not be checked for having answered
    scores = trial.metadata.get("scores", {}).items()
    metrics = [Metric(name=k, value=float(v)) for k, v in scores if isinstance(v, int | float)]
    return replace(trial, scores=metrics)


def _attributes(observation: JsonObject) -> JsonObject:
    """Return the attributes of the OpenTelemetry span that it was made from, if it was."""
    given = parsed(_metadata(observation).get("attributes"))
    values = openinference.as_genai(given) if isinstance(given, dict) else {}
    return {key: value for key, value in values.items() if key != openinference.KIND}


def _metadata(record: JsonObject) -> JsonObject:
    metadata = _unwrapped(record.get("metadata"))
    return metadata if isinstance(metadata, dict) else {}


def _unwrapped(value: Any) -> Any:
    """Parse JSON that is encoded once or twice. Text that reads as a number stays text."""
    for _ in range(2):
        inner = parsed(value)
        if isinstance(inner, str | dict | list):
            value = inner
    return value


def _as_hex(id: str) -> str:
    return id.encode().hex()
