"""A trial as an OTLP trace with GenAI attributes."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from evals.core.events import EMBEDDING, GAP, RETRIEVAL, ModelCall, Said, ToolCall
from evals.core.messages import Message
from evals.core.results import TrialRecord
from evals.interop.otlp import TRIAL
from evals.interop.own import ending_of, review_of
from evals.review.labels import Label, TrialId
from evals.traces.messages import kinds
from evals.traces.spans.conventions import (
    AGENT_OPERATION,
    EMBEDDING_OPERATION,
    PROVIDERS,
    RETRIEVAL_OPERATION,
    TOOL_OPERATION,
    attributes,
)
from evals.traces.spans.otlp import document_of
from evals.traces.spans.references import POSITION, RequestWriter
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2


def document(
    record: TrialRecord, labels: Mapping[TrialId, Label], whole_histories: bool
) -> JsonObject:
    spans = list(_spans(record, labels, whole_histories))
    resource = {"attributes": _pairs({"service.name": "evals"})}
    return document_of(resource, {"scope": {"name": "evals"}}, spans)


def as_protobuf(given: JsonObject) -> bytes:
    """Encode a document. OTLP's JSON has ids in hex, where protobuf's own JSON has base64."""
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    def with_base64_ids(node: JsonObject) -> JsonObject:
        ids = node.keys() & {"traceId", "spanId", "parentSpanId"}
        return node | {key: base64.b64encode(bytes.fromhex(node[key])).decode() for key in ids}

    converted = json.loads(json.dumps(given), object_hook=with_base64_ids)
    return bytes(ParseDict(converted, TracesData()).SerializeToString())


def _spans(
    record: TrialRecord, labels: Mapping[TrialId, Label], whole_histories: bool
) -> Iterator[JsonObject]:
    trace, trial = record.trace, record.trial
    root = jsontext.digest([trial.run_id, trial.task_id, trial.repeat])
    times = (e.started_at for e in trace.events if not isinstance(e, Said) and e.started_at)
    begin = end = min(times, default=datetime.fromisoformat(record.run.started_at).timestamp())

    def span(
        id: str, name: str, start: float, stop: float, values: JsonObject, error: str | None
    ) -> JsonObject:
        return {
            "traceId": jsontext.digest(root) + root,
            "spanId": id,
            **({} if id == root else {"parentSpanId": root}),
            "name": name,
            "kind": _CLIENT if name.startswith(("chat", EMBEDDING_OPERATION)) else _INTERNAL,
            "startTimeUnixNano": str(round(start * 1e9)),
            "endTimeUnixNano": str(round(stop * 1e9)),
            "attributes": _pairs(values),
            "status": {} if error is None else {"code": _ERROR, "message": error},
        }

    requests: dict[str, RequestWriter] = defaultdict(
        lambda: RequestWriter(trace.events, whole_histories)
    )
    for position, event in enumerate(trace.events):
        start, stop, error = end, end, None
        if isinstance(event, ToolCall):
            name, values = _tool(event)
        elif isinstance(event, ModelCall):
            name, values = _model_call(event, position, requests[event.purpose])
        elif event.purpose in (RETRIEVAL, GAP):
            name, values = _retrieval_or_gap(event)
        else:  # it is in the requests that hold it
            continue
        if not isinstance(event, Said):
            start, error = event.started_at or end, event.error
            stop = start + (event.duration_ms or 0) / 1000
            end = max(end, stop)
        values[POSITION] = position
        yield span(jsontext.digest([root, position]), name, start, stop, values, error)
    name, provider = record.run.name, _provider(record.run.model)
    values = attributes(operation=AGENT_OPERATION, provider=provider, agent=name)
    values[TRIAL] = ending_of(record) | review_of(record, labels)
    yield span(root, f"{AGENT_OPERATION} {name}", begin, end, values, trace.error)


def _tool(call: ToolCall) -> tuple[str, JsonObject]:
    return f"{TOOL_OPERATION} {call.name}", attributes(
        operation=TOOL_OPERATION,
        tool=call.name,
        call_id=call.call_id,
        arguments=call.arguments or call.raw_arguments,
        result=call.result,
        step=call.step,
        fault=call.fault,
        strike=call.strike,
        told=call.told,
    )


def _retrieval_or_gap(said: Said) -> tuple[str, JsonObject]:
    if said.purpose == GAP:
        return GAP, attributes(gap=said.message.content, step=said.step)
    documents = [{"content": said.message.content}]
    values = attributes(operation=RETRIEVAL_OPERATION, documents=documents, step=said.step)
    return RETRIEVAL_OPERATION, values


def _model_call(call: ModelCall, position: int, requests: RequestWriter) -> tuple[str, JsonObject]:
    messages, tools, references = requests.add(call, position)
    operation = EMBEDDING_OPERATION if call.purpose == EMBEDDING else "chat"
    return f"{operation} {call.model}", references | attributes(
        operation=operation,
        provider=_provider(call.model),
        model=call.model,
        input=[_message(message) for message in messages],
        output=call.message and [_message(call.message) | {"finish_reason": _finish_reason(call)}],
        tools=[{"type": "function", **tool.as_json()} for tool in tools] or None,
        step=call.step,
        purpose=call.purpose,
        role=call.role,
        cost=call.cost_usd,
        source=call.source,
        original_cost=call.original_cost_usd,
        charges=call.usage.charges or None,
        **call.usage.counts,
    )


def _provider(model: str) -> str:
    """Name the provider, which the conventions require even where the model's name has none."""
    prefix, slash, _ = model.partition("/")
    return PROVIDERS.get(prefix, prefix) if slash else "unknown"


def _finish_reason(call: ModelCall) -> str:
    usual = "tool_call" if call.message and call.message.requests else "stop"
    return {"length": "length", "refusal": "content_filter"}.get(str(call.finish), usual)


def _message(message: Message) -> JsonObject:
    parts: list[JsonObject] = []
    if message.reasoning:
        parts.append({"type": "reasoning", "content": message.reasoning})
    if message.role == "tool":
        parts.append(
            {"type": "tool_call_response", "id": message.call_id, "response": message.content}
        )
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    parts += [
        {"type": "tool_call", "id": r.id, "name": r.name, "arguments": r.arguments}
        for r in message.requests
    ]
    parts += [{"type": kinds.GAP, "content": reason} for reason in message.gaps]
    return {"role": message.role, "parts": parts}


def _pairs(values: JsonObject) -> list[JsonObject]:
    return [{"key": key, "value": _typed(value)} for key, value in values.items()]


def _typed(value: Any) -> JsonObject:
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else jsontext.compact(value)}
