"""Reading the spans and log records of OTLP documents, in the shapes that real tools write."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic.alias_generators import to_snake

from evals.traces.spans.conventions import lookup
from evals.traces.spans.span_data import SpanEvent
from evals.traces.values import parsed
from evals.util import jsontext
from evals.util.jsontext import JsonObject

FAILED = "It failed."
_HEX = re.compile(r"[0-9a-fA-F]+")
SPANS_AT_ONCE = 100
_in_snake_case = cache(to_snake)


@dataclass(slots=True)
class RawSpan:
    """A span, or a log record that belongs to one. The times are in nanoseconds."""

    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    attributes: JsonObject
    events: Sequence[SpanEvent] = ()
    error: str | None = None
    library: str = ""
    metadata: JsonObject = field(default_factory=dict)
    """What is known of its trace besides."""
    log_digest: str = ""

    @property
    def is_log(self) -> bool:
        return bool(self.log_digest)

    @property
    def is_root(self) -> bool:
        return not (self.log_digest or self.parent_id)

    @property
    def key(self) -> str:
        """Equal for what was sent twice."""
        return self.log_digest or self.span_id


def is_document(record: Any) -> bool:
    keys = ("resourceSpans", "resource_spans", "batches")
    return isinstance(record, dict) and (not record.keys().isdisjoint(keys) or is_logs(record))


def is_logs(record: Any) -> bool:
    """Tell whether a document holds log records and no spans."""
    return isinstance(record, dict) and [*record] in (["resourceLogs"], ["resource_logs"])


def document_of(resource: JsonObject, scope: JsonObject, spans: list[Any]) -> JsonObject:
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{**scope, "spans": spans}]}]}


def from_protobuf(data: bytes, logs: bool = False) -> Iterator[JsonObject]:
    """Convert to documents of a few spans each, as JSON takes more memory. Raises ValueError."""
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        message = (LogsData if logs else TracesData).FromString(data)
    except DecodeError as error:
        raise ValueError("it is not OTLP protobuf") from error
    if isinstance(message, LogsData):
        yield MessageToDict(message)
        return
    for entry in message.resource_spans:
        resource = MessageToDict(entry.resource)
        for scope in entry.scope_spans:
            for at in range(0, len(scope.spans), SPANS_AT_ONCE):
                spans = list(map(MessageToDict, scope.spans[at : at + SPANS_AT_ONCE]))
                yield document_of(resource, {"scope": {"name": scope.scope.name}}, spans)


def scopes_in(document: JsonObject) -> Iterator[tuple[JsonObject, JsonObject]]:
    """List each scope of spans, after its resource."""
    for entry in _field(document, "resourceSpans") or document.get("batches") or ():
        scopes = _field(entry, "scopeSpans") or _field(entry, "instrumentationLibrarySpans") or ()
        yield from ((entry.get("resource") or {}, scope) for scope in scopes)


def received_in(document: JsonObject) -> Iterator[RawSpan]:
    for resource, scope in scopes_in(document):
        source = _mapping(resource.get("attributes"))
        about = {"service": source.get("service.name"), "version": source.get("service.version")}
        library = (scope.get("scope") or {}).get("name", "")
        yield from (_span(span, library, about) for span in scope.get("spans") or ())
    for resource in _field(document, "resourceLogs") or ():
        for scope in _field(resource, "scopeLogs") or ():
            records = _field(scope, "logRecords") or ()
            yield from (_log(record) for record in records if _field(record, "spanId"))


def parent_of(id: str | None) -> str:
    """Read a parent's id, where some libraries write zeros for none."""
    parent = _hex(id or "")
    return parent if parent.strip("0") else ""


def _span(span: JsonObject, library: str, about: JsonObject) -> RawSpan:
    status = span.get("status") or {}
    failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR")
    return RawSpan(
        *_ids(span),
        parent_of(_field(span, "parentSpanId")),
        int(_field(span, "startTimeUnixNano") or 0),
        int(_field(span, "endTimeUnixNano") or 0),
        _mapping(span.get("attributes")),
        [(e.get("name", ""), _mapping(e.get("attributes"))) for e in span.get("events") or ()],
        (status.get("message") or FAILED) if failed else None,
        library,
        about,
    )


def _log(record: JsonObject) -> RawSpan:
    fields, body = _mapping(record.get("attributes")), parsed(_value(record.get("body") or {}))
    name = str(_field(record, "eventName") or lookup(fields, "event_name"))
    event = (name, fields | body if isinstance(body, dict) else fields)
    time = int(_field(record, "timeUnixNano") or 0)
    return RawSpan(*_ids(record), "", time, time, {}, [event], log_digest=jsontext.digest(record))


def _ids(fields: JsonObject) -> tuple[str, str]:
    return _hex(_field(fields, "traceId")), _hex(_field(fields, "spanId"))


def _field(data: JsonObject, name: str) -> Any:
    return data.get(name, data.get(_in_snake_case(name)))


def _hex(id: str) -> str:
    return id.lower() if _HEX.fullmatch(id) else base64.b64decode(id).hex()


def _mapping(pairs: Any) -> JsonObject:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: JsonObject) -> Any:
    if typed.get("stringValue") is not None:
        return typed["stringValue"]
    kind, value = next(iter(typed.items()), ("", None))
    if kind.startswith("array"):
        return [_value(item) for item in (value or {}).get("values", ())]
    if kind.startswith("kvlist"):
        return _mapping((value or {}).get("values"))
    return int(value or 0) if kind.startswith("int") else value
