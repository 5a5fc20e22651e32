"""Reading an OTLP document that is too long to parse whole, as many short ones."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any

import ijson

from evals.traces.spans.otlp import SPANS_AT_ONCE, document_of, is_document, scopes_in
from evals.util.jsontext import JsonObject
from evals.util.spool import Spool

LONG = 2**22
"""The size in bytes from which a document is split."""

_OPENING = re.compile(rb'[\s\[]*\{\s*"(?:resourceSpans|resource_spans|batches)"')
_SPAN_PREFIXES = ("Spans.item.spans.item", "_spans.item.spans.item")


def in_pieces(file: IO[bytes]) -> Iterator[JsonObject] | None:
    """Split a long OTLP document, or return None for any other file.

    Invalid JSON also gives None, because reading the file whole names the line of the mistake.
    """
    start = file.read(LONG)
    first_line, line_break, _ = start.partition(b"\n")
    is_json_lines = line_break and first_line.rstrip().endswith(b"}")
    offset = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
    if len(start) < LONG or is_json_lines or not _OPENING.match(start, offset):
        return None
    file.seek(offset)
    spans: Spool[JsonObject] = Spool()
    try:
        outlines = list(_outlines(file, spans))
    except (ijson.JSONError, ValueError, RecursionError):
        return None
    return _pieces(outlines, spans) if all(map(is_document, outlines)) else None


def _outlines(file: IO[bytes], spans: Spool[JsonObject]) -> Iterator[Any]:
    """Parse the documents, moving each span to `spans` and leaving its number in its place."""
    outline = builder = ijson.ObjectBuilder()
    for prefix, event, value in ijson.parse(file, use_float=True, multiple_values=True):
        if event == "start_map" and builder is outline and prefix.endswith(_SPAN_PREFIXES):
            builder, span_prefix = ijson.ObjectBuilder(), prefix
        builder.event(event, value)
        if builder is not outline:
            if event == "end_map" and prefix == span_prefix:
                outline.event("number", len(spans))
                spans.append(builder.value)
                builder = outline
        elif not prefix and event not in ("start_map", "start_array", "map_key"):
            yield from outline.value if event == "end_array" else [outline.value]


def _pieces(outlines: list[JsonObject], spans: Spool[JsonObject]) -> Iterator[JsonObject]:
    try:
        for outline in outlines:
            for resource, scope in scopes_in(outline):
                numbers = scope.pop("spans", None) or []
                for at in range(0, len(numbers), SPANS_AT_ONCE):
                    batch = [spans[number] for number in numbers[at : at + SPANS_AT_ONCE]]
                    yield document_of(resource, scope, batch)
    except (TypeError, AttributeError) as error:
        raise ValueError("it is not in the shape of OTLP") from error
    yield from outlines  # for their log records
