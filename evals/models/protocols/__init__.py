"""Tool protocols: how a conversation, its tools and its answer's schema are written and read."""

from collections.abc import Sequence
from typing import Any, Protocol

from evals.core.messages import Message
from evals.core.request import Request, ToolSchema
from evals.models.protocols import completion, native, text
from evals.util import jsontext
from evals.util.jsontext import JsonObject


class ProtocolModule(Protocol):
    def instructions(self, tools: Sequence[ToolSchema]) -> str:
        """Return what to add to the system prompt."""

    def encode(self, request: Request) -> JsonObject:
        """Write the request's body."""

    def decode(self, reply: Message, tools: Sequence[ToolSchema]) -> Message:
        """Return the reply with the tool requests that it holds."""


PROTOCOLS: dict[str, ProtocolModule] = {"native": native, "text": text, "completion": completion}


def request_body(request: Request) -> JsonObject:
    return request.raw.body if request.raw else PROTOCOLS[request.frame.protocol].encode(request)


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
