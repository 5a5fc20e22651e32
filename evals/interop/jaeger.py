"""Jaeger's JSON, from its download button or its query API. The spans are read as OTLP's are."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from evals.core.task import Task
from evals.interop.imported import ImportedRun
from evals.interop.otlp import trials_of
from evals.traces.spans.otlp import FAILED, RawSpan, parent_of
from evals.traces.values import whole_number
from evals.util.jsontext import JsonObject


def recognises(record: Any) -> bool:
    traces = record.get("data", [record]) if isinstance(record, dict) else None
    return isinstance(traces, list) and any(
        isinstance(trace, dict) and {"traceID", "spans"} <= trace.keys() for trace in traces
    )


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    traces = chain.from_iterable(record.get("data", [record]) for record in records)
    return ImportedRun(trials_of(chain.from_iterable(map(_spans, traces)), dataset))


def _spans(trace: JsonObject) -> Iterator[RawSpan]:
    for span in trace["spans"] or ():
        tags = _mapping(span.get("tags"))
        start, duration = whole_number(span["startTime"]), whole_number(span.get("duration", 0))
        if start is None or duration is None:
            raise ValueError(
                f'the span {span["spanID"]} needs a "startTime" and a "duration" in microseconds'
            )
        references = span.get("references") or ()
        parents = (one["spanID"] for one in references if one.get("refType") != "FOLLOWS_FROM")
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = (_mapping(log.get("fields")) for log in span.get("logs") or ())
        process = span.get("process") or (trace.get("processes") or {}).get(span.get("processID"))
        yield RawSpan(
            trace["traceID"],
            span["spanID"].lower(),
            parent_of(next(parents, span.get("parentSpanID"))),
            start * 1000,
            (start + duration) * 1000,
            tags,
            error=(tags.get("otel.status_description") or FAILED) if failed else None,
            events=[(str(log.get("event")), log) for log in logs],
            library=tags.get("otel.scope.name") or tags.get("otel.library.name") or "",
            metadata={"service": (process or {}).get("serviceName")},
        )


def _mapping(tags: Any) -> JsonObject:
    return {tag["key"]: tag.get("value") for tag in tags or ()}
