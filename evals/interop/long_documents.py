"""An OTLP document that is too long to parse whole, as many short ones."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from evals.traces.spans.otlp import document_of, is_document, scopes_in
from evals.util.errors import InputError
from evals.util.jsonfiles import LENIENT, stream_records
from evals.util.jsontext import JsonObject
from evals.util.spool import Spool

LONG = 2**22
"""Bytes, from which a document is split."""
_BATCH = 2**18

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"(?:resourceSpans|resource_spans|batches)"')
_SPANS = re.compile(r'"(?<!\\")spans"\s*+:\s*+\[')
_BETWEEN_SPANS = re.compile(r"[\s,]*")


def in_pieces(file: IO[bytes], path: Path) -> Iterator[JsonObject] | None:
    """None for any other file, and for one with a fault, which reading it whole will name."""
    start = file.read(LONG)
    has_short_lines = start.partition(b"\n")[0].rstrip().endswith(b"}") and b"\n" in start
    if len(start) < LONG or has_short_lines or not _OPENING.match(start):
        return None
    file.seek(0)
    batches: Spool[list[Any]] = Spool()
    try:
        outline = "".join(_Splitter(file).outline(batches))
        documents = [record.value for record in stream_records(io.BytesIO(outline.encode()), path)]
        scopes = [found for document in documents for found in scopes_in(document)]
    except (ValueError, TypeError, AttributeError, RecursionError, InputError):
        return None
    if not all(map(is_document, documents)):
        return None

    def pieces() -> Iterator[JsonObject]:
        for resource, scope in scopes:
            for number in scope.pop("spans", None) or ():
                yield document_of(resource, scope, batches[number])
        yield from documents  # for their log records

    return pieces()


class _Splitter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._decoder = file, codecs.getincrementaldecoder("utf-8-sig")()
        self._text, self._at = "", 0

    def outline(self, batches: Spool[list[Any]]) -> Iterator[str]:
        """The file's text, in which each list of spans holds the numbers of its `batches`."""
        while (found := _SPANS.search(self._text, self._at)) or self._read_on():
            if found:
                yield self._text[self._at : found.end()]
                self._at, first = found.end(), len(batches)
                batches.extend(self._batches())
                yield ",".join(map(str, range(first, len(batches))))
        yield self._text[self._at :]

    def _batches(self) -> Iterator[list[Any]]:
        """Of the spans up to the end of their list."""
        batch: list[Any] = []
        while not self._text.startswith("]", start := self._next_start()):
            try:
                span, self._at = LENIENT.raw_decode(self._text, start)
                batch.append(span)
            except ValueError:
                if not self._read_on():
                    raise
                yield batch
                batch = []
        yield batch

    def _next_start(self) -> int:
        space = _BETWEEN_SPANS.match(self._text, self._at)
        return space.end() if space else self._at

    def _read_on(self) -> bool:
        """At least as much again as is left, so that the longest span is read in linear time."""
        left = self._text[self._at :]
        data = self._file.read(max(_BATCH, len(left)))
        self._text, self._at = left + self._decoder.decode(data), 0
        return bool(data)
