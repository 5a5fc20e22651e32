"""Finding the files to import, and reading their records without holding them all."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import ijson

from evals.interop.inspect_ai import from_archive
from evals.traces.spans.otlp import (
    SPANS_AT_ONCE,
    document_of,
    from_protobuf,
    is_document,
    scopes_in,
)
from evals.util.errors import InputError
from evals.util.files import opened
from evals.util.jsonfiles import Record, stream_records
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin
from evals.util.spool import Spool

LONG = 2**22
"""The size in bytes from which a document is split."""

_OPENING = re.compile(rb'[\s\[]*\{\s*"(?:resourceSpans|resource_spans|batches)"')
_SPAN_PREFIXES = ("Spans.item.spans.item", "_spans.item.spans.item")


def files_in(paths: Sequence[Path]) -> dict[Path, bool]:
    """Find each file once, with whether it was named and not merely found in a folder."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.is_dir():
            found[path] = True
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = _visible(subfolders)
            for name in _visible(names):
                if Path(folder, name).is_file():
                    found.setdefault(Path(folder, name), False)
    return found


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def records_in(path: Path) -> Iterator[Record]:
    with opened(path) as file:
        start = file.read(2000)
        file.seek(0)
        documents: Iterator[Any] | None
        # Protobuf opens with the byte of a line feed, and has control bytes that JSON never has.
        if start.startswith(b"\n") and b"\x12" in start:
            documents = from_protobuf(file.read())
        elif start.startswith(b"PK"):
            documents = from_archive(file)
        else:
            documents = _in_pieces(file)
        if documents is None:
            file.seek(0)
            yield from stream_records(file, path)
            return
        try:
            yield from (Record(document, "", Origin(str(path))) for document in documents)
        except ValueError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error


def _in_pieces(file: IO[bytes]) -> Iterator[JsonObject] | None:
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
