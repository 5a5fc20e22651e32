"""Asking a provider for an answer that fits a JSON Schema."""

from typing import Any

from evals.util import jsontext
from evals.util.jsontext import JsonObject


def response_format(schema: JsonObject) -> JsonObject:
    """Wrap a schema, unchanged. It is strict only if it already meets OpenAI's terms for that."""
    named = {"name": "answer", "schema": schema, "strict": _is_closed(schema)}
    return {"type": "json_schema", "json_schema": named}


def _is_closed(part: Any) -> bool:
    """Return whether each object requires all of its properties, and allows no others."""
    if isinstance(part, list):
        return all(map(_is_closed, part))
    if not isinstance(part, dict):
        return True
    if part.get("type") == "object" and (
        part.get("additionalProperties") is not False
        or set(part.get("required", ())) != set(part.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, part.values()))


def schema_in_words(schema: JsonObject) -> str:
    return f"Give your final answer as JSON alone, fitting this schema:\n{jsontext.show(schema)}"
