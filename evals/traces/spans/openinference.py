"""Rewriting OpenInference attributes as GenAI ones."""

import ast
import contextlib
from functools import lru_cache
from typing import Any

from evals.traces.spans.conventions import (
    EMBEDDING_OPERATION,
    RETRIEVAL_OPERATION,
    TOOL_OPERATION,
    attributes,
)
from evals.traces.values import as_text, first_of, numbered, parsed, under
from evals.util import jsontext
from evals.util.jsontext import JsonObject

KIND = "openinference.span.kind"

_COUNTS = {
    "input_tokens": "prompt",
    "output_tokens": "completion",
    "cached_tokens": "prompt_details.cache_read",
    "cache_write_tokens": "prompt_details.cache_write",
    "reasoning_tokens": "completion_details.reasoning",
    "total_tokens": "total",
}
_DOCUMENTS = {"RETRIEVER": "retrieval.documents", "RERANKER": "reranker.output_documents"}


def as_genai(given: JsonObject) -> JsonObject:
    """Add GenAI attributes to the given ones, since a span may have some of each."""
    kind = str(given.get(KIND))
    if kind == "TOOL":
        return given | attributes(
            operation=TOOL_OPERATION,
            tool=given.get("tool.name"),
            call_id=given.get("tool.id", given.get("tool_call.id")),
            arguments=arguments_in(given.get("input.value")),
            result=given.get("output.value"),
        )
    if kind in _DOCUMENTS:
        documents = [under(one, "document") for one in numbered(given, _DOCUMENTS[kind])]
        return given | attributes(operation=RETRIEVAL_OPERATION, documents=documents or None)
    if kind == "EMBEDDING":
        model = first_of(given, "embedding.model_name", "llm.model_name")
        return given | attributes(operation=EMBEDDING_OPERATION, model=model, **_counts(given))
    if kind != "LLM":
        return given
    schemas = (tool.get("tool.json_schema") for tool in numbered(given, "llm.tools"))
    return given | attributes(
        operation="chat",
        model=given.get("llm.model_name"),
        input=[_message(one) for one in numbered(given, "llm.input_messages")] or None,
        output=[_message(one) for one in numbered(given, "llm.output_messages")] or None,
        finish=given.get("llm.finish_reason") or _finish_reason(given.get("output.value")),
        tools=_tools(*map(as_text, schemas)),
        **_counts(given),
    )


def _counts(given: JsonObject) -> JsonObject:
    return {ours: given.get(f"llm.token_count.{theirs}") for ours, theirs in _COUNTS.items()}


@lru_cache(maxsize=16)  # nearly every call of an agent has the same tools
def _tools(*texts: str) -> str | None:
    schemas = [arguments_in(text) for text in texts]
    return jsontext.compact([one.get("function", one) for one in schemas]) if schemas else None


def _message(flat: JsonObject) -> JsonObject:
    parts = [{"type": "text", "content": flat.get("message.content")}]
    for part in numbered(flat, "message.contents"):
        kind = part.get("message_content.type", "text")
        parts.append({"type": kind, "content": part.get("message_content.text")})
    for call in numbered(flat, "message.tool_calls"):
        parts.append({**under(call, "tool_call"), "type": "tool_call"})
    role, call_id = flat.get("message.role"), flat.get("message.tool_call_id")
    return {"role": role, "id": call_id, "parts": parts}


def _finish_reason(response: Any) -> Any:
    """Find the reason in the provider's or LangChain's response, which a span holds whole."""
    match parsed(response):
        case (
            {"choices": [{"finish_reason": reason}, *_]}
            | {"stop_reason": reason}
            | {"incomplete_details": {"reason": reason}}
            | {"generations": [[{"generation_info": {"finish_reason": reason}}, *_], *_]}
        ):
            return reason
    return None


def arguments_in(value: Any) -> Any:
    """Read a tool's arguments: JSON or, from LangChain, a Python literal or one bare input."""
    if value is None or isinstance(value, dict):
        return value
    arguments = parsed(value)
    if isinstance(arguments, dict):
        return arguments
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        literal = ast.literal_eval(value)
        if isinstance(literal, dict):
            return jsontext.parse(jsontext.show(literal))
    return {"input": value}
