"""Langfuse's traces, from its download button or its API. Observations are read as spans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evals.core.results import Metric
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.interop.otlp import trials_of
from evals.interop.transcript import seconds_of
from evals.traces.messages.genai import parsed
from evals.traces.spans import openinference
from evals.traces.spans.bodies import attributes_of
from evals.traces.spans.conventions import (
    AGENT_OPERATION,
    NAMES,
    TOOL_OPERATION,
    attributes,
    lookup,
)
from evals.traces.spans.otlp import FAILED, Received, parent_of
from evals.traces.spans.span_data import read_span
from evals.util.jsontext import JsonObject
from evals.util.spool import grouped

_ABOUT = {"sessionId": "session", "userId": "user"} | {
    key: key for key in ("name", "tags", "release", "version", "environment")
}
_INPUT_KEYS = ("input", "input_tokens", "prompt_tokens", "promptTokens")
_OUTPUT_KEYS = ("output", "output_tokens", "completion_tokens", "completionTokens")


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
    pairs = (pair for record in records for pair in _observations(record))
    traces = grouped(pairs, key=lambda pair: pair[1]["traceId"])
    spans = (span for pairs in traces for span in _spans(pairs[0][0], [one for _, one in pairs]))
    return ImportedRun(map(_with_metrics, trials_of(spans, dataset)))


def _observations(record: JsonObject) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Each after what is known of its trace."""
    if "data" in record:
        yield from (pair for inner in record["data"] for pair in _observations(inner))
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


def _spans(about: JsonObject, observations: list[JsonObject]) -> Iterator[Received]:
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
        else:
            values = calls.get(one["id"]) or _attributes(one)
        start = seconds_of(one.get("startTime")) or 0
        yield Received(
            one["traceId"],
            _as_hex(one["id"]),
            parent_of(_as_hex(one.get("parentObservationId") or "")),
            round(start * 1e6) * 1000,
            round((seconds_of(one.get("endTime")) or start) * 1e6) * 1000,
            values,
            error=(one.get("statusMessage") or FAILED) if one.get("level") == "ERROR" else None,
            library=(parsed(_metadata(one).get("scope")) or {}).get("name", ""),
            metadata=about,
        )


def _ancestors(id: str, parents: Mapping[str, str | None]) -> set[str]:
    found: set[str] = set()
    while (id := parents.get(id) or "") and id not in found:
        found.add(id)
    return found


def _model_call(observation: JsonObject, has_inner: bool) -> JsonObject:
    """A generation around others that has no tokens of its own is the agent, and not a call."""
    given, usage = _attributes(observation), _usage(observation)
    bodies = attributes_of(*(_unwrapped(observation.get(key)) for key in ("input", "output")))
    if lookup(given, "reply_calls"):  # Vercel's, of which `output` has the text alone
        bodies.pop(NAMES["output"][0], None)
    if has_inner and not usage.get("output_tokens"):
        return given | bodies | attributes(operation=AGENT_OPERATION)
    cost = (observation.get("costDetails") or {}).get("total")
    cost = cost or observation.get("calculatedTotalCost") or None
    model = observation.get("model") or observation.get("providedModelName")
    return given | bodies | attributes(operation="chat", model=model, cost=cost, **usage)


def _tool_call(observation: JsonObject) -> JsonObject:
    given, result = _attributes(observation), _unwrapped(observation.get("output"))
    sent = openinference.arguments_in(_unwrapped(observation.get("input")))
    own = {"tool": observation.get("name"), "signature": sent, "result": result}
    match result:
        case {"type": "tool", "content": content, "tool_call_id": id}:  # LangChain's message
            own |= {"result": content, "call_id": id}
    lacking = {what: value for what, value in own.items() if lookup(given, what) is None}
    return given | attributes(operation=TOOL_OPERATION, **lacking)


def _usage(observation: JsonObject) -> dict[str, int | None]:
    """Cached and reasoning tokens stand beside the others, unless the total shows them within."""
    given = observation.get("usageDetails") or observation.get("usage") or {}
    counts = {key: count for key, count in given.items() if isinstance(count, int)}
    if not any(counts.values()):
        return {}

    def detail(*words: str) -> int | None:
        return next((n for key, n in counts.items() if any(word in key for word in words)), None)

    read, written = detail("cached", "cache_read"), detail("cache_creation", "cache_write")
    reasoning = detail("reasoning")
    tokens_in, tokens_out = (
        next((counts[key] for key in keys if key in counts), None)
        for keys in (_INPUT_KEYS, _OUTPUT_KEYS)
    )
    if tokens_in is not None and tokens_out is not None:
        cached, total = (
            (read or 0) + (written or 0),
            counts.get("total", counts.get("total_tokens")),
        )
        beside = cached + (reasoning or 0) if total is None else total - tokens_in - tokens_out
        if beside >= cached:
            tokens_in, beside = tokens_in + cached, beside - cached
        if reasoning and beside >= reasoning:
            tokens_out += reasoning
    return {
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cached_tokens": read,
        "cache_write_tokens": written,
        "reasoning_tokens": reasoning,
    }


def _with_metrics(trial: ImportedTrial) -> ImportedTrial:
    """A score does not say whether high is good, so it decides no trial."""
    scores = trial.metadata.get("scores", {}).items()
    metrics = [Metric(name=k, value=float(v)) for k, v in scores if isinstance(v, int | float)]
    # A trial that brings scores is not checked for having answered.
    return (
        replace(trial, scores=metrics) if trial.trace.stop_reason is StopReason.ANSWERED else trial
    )


def _attributes(observation: JsonObject) -> JsonObject:
    """Those of the OpenTelemetry span that it was made from, if it was."""
    given = parsed(_metadata(observation).get("attributes"))
    values = openinference.as_genai(given) if isinstance(given, dict) else {}
    return {key: value for key, value in values.items() if key != openinference.KIND}


def _metadata(record: JsonObject) -> JsonObject:
    metadata = _unwrapped(record.get("metadata"))
    return metadata if isinstance(metadata, dict) else {}


def _unwrapped(value: Any) -> Any:
    """JSON within a string, once or twice. Text that reads as a number stays as it was written."""
    for _ in range(2):
        value = inner if isinstance(inner := parsed(value), str | dict | list) else value
    return value


def _as_hex(id: str) -> str:
    return id.encode().hex()
