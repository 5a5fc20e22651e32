"""The documents that a retriever's span holds, as one text with their ids."""

from collections.abc import Iterable, Mapping
from typing import Any

from evals.traces.spans.conventions import RESULT_EVENTS, lookup
from evals.traces.values import as_text, first_of, parsed, under

_TEXT_KEYS = ("content", "page_content", "pageContent", "text", "document", "entity")
_LIST_KEYS = ("documents", "output", "outputs", "results", "nodes")


def documents_in(values: Mapping[str, Any], events: Iterable[tuple[str, Any]]) -> list[Any] | None:
    """List a span's documents. Return None if it did not record them."""
    given = lookup(values, "documents")
    if given is not None:
        return _listed(given)
    in_events = [under(fields, name) for name, fields in events if name in RESULT_EVENTS]
    if in_events:
        return in_events
    output = lookup(values, "retriever_output")
    return None if output is None else _listed(output)


def documents_text(documents: Iterable[Any]) -> str:
    return "\n\n".join(map(_document_text, documents))


def _listed(given: Any) -> list[Any]:
    whole = parsed(given)
    if isinstance(whole, list | tuple):
        return list(whole)
    inner = first_of(whole, *_LIST_KEYS) if isinstance(whole, Mapping) else None
    return [given] if inner is None else _listed(inner)


def _document_text(given: Any) -> str:
    """Write a document's id and metadata on a line, since either may name it, and then its text."""
    match parsed(given):
        case {"kwargs": dict(document)} | {"node": dict(document)} | dict(document):
            text = first_of(document, *_TEXT_KEYS)
        case _:
            return as_text(given)
    if text is None:
        return as_text(document)
    heading = []
    id = first_of(document, "id", "id_")
    if id is not None:
        heading.append(f"[{as_text(id)}]")
    metadata = parsed(document.get("metadata"))
    if metadata:
        heading.append(as_text(metadata))
    return "\n".join(filter(None, [" ".join(heading), as_text(text)]))
