"""Rewriting OpenInference attributes as GenAI ones."""

import ast
import contextlib
from functools import lru_cache
from typing import Any

from evals.traces.spans.bodies import as_one_message
from evals.traces.spans.conventions import (
    EMBEDDING_OPERATION,
    RETRIEVAL_OPERATION,
    TOOL_OPERATION,
    attributes,
)
from evals.traces.values import as_text, first_of, is_cut_short, numbered, parsed, under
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
_USUAL_TYPES = ("message", "reasoning", "function_call", "text", "thinking", "tool_use")
_BUILT_IN_CALLS = (
    *("web_search_call", "file_search_call", "computer_call", "code_interpreter_call"),
    *("image_generation_call", "local_shell_call", "shell_call", "apply_patch_call"),
)
"""OpenInference names such a call for its item's type, and we for its tool."""
_DOCUMENTS = {"RETRIEVER": "retrieval.documents", "RERANKER": "reranker.output_documents"}


def as_genai(given: JsonObject) -> JsonObject:
    """Add GenAI attributes to the given ones, since a span may have some of each."""
    kind = str(given.get(KIND))
    if kind == "TOOL":
        return given | attributes(
            operation=TOOL_OPERATION,
            tool=given.get("tool.name"),
            call_id=given.get("tool.id", given.get("tool_call.id")),
            arguments=_by_name(arguments_in(given.get("input.value")), given),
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
    response = parsed(given.get("output.value"))
    return given | attributes(
        operation="chat",
        model=given.get("llm.model_name"),
        input=[_message(one) for one in numbered(given, "llm.input_messages")] or None,
        output=_output(numbered(given, "llm.output_messages"), response) or None,
        finish=given.get("llm.finish_reason") or _finish_reason(response),
        tools=_tools(*map(as_text, schemas)),
        **_counts(given),
    )


def _counts(given: JsonObject) -> JsonObject:
    return {ours: given.get(f"llm.token_count.{theirs}") for ours, theirs in _COUNTS.items()}


@lru_cache(maxsize=16)  # nearly every call of an agent has the same tools
def _tools(*texts: str) -> str | None:
    schemas = [arguments_in(text) for text in texts]
    return jsontext.compact([one.get("function", one) for one in schemas]) if schemas else None


def _output(flat: list[JsonObject], response: Any) -> list[JsonObject]:
    """Read the reply. The provider's own response is used where it has what messages leave out."""
    match response:
        case {"object": "response", "output": list(items)} if _has_unusual(items):
            return [as_one_message(items)]
        case {"type": "message", "content": list(blocks)} if _has_unusual(blocks):
            return [{"role": "assistant", "parts": blocks}]
    messages = [_message(one) for one in flat]
    if len(flat) < 2 or sum("message.content" in one for one in flat) > 1:  # several choices
        return messages
    parts = [part for one in messages if one["role"] != "tool" for part in one["parts"]]
    results = [one for one in messages if one["role"] == "tool"]
    return [{"role": "assistant", "parts": parts}, *results]


def _has_unusual(parts: list[Any]) -> bool:
    return any(isinstance(part, dict) and part.get("type") not in _USUAL_TYPES for part in parts)


def _message(flat: JsonObject) -> JsonObject:
    calls = [under(call, "tool_call") for call in numbered(flat, "message.tool_calls")]
    if "message.function_call_name" in flat:
        arguments = flat.get("message.function_call_arguments_json")
        calls.append({"name": flat["message.function_call_name"], "arguments": arguments})
    parts = [{"type": "text", "content": flat.get("message.content")}]
    for part in numbered(flat, "message.contents"):
        kind = part.get("message_content.type", "text")
        if not (calls and kind == "tool_use"):  # it only marks the place of a call
            text = part.get("message_content.text")
            parts.append({**under(part, "tool_call"), "type": kind, "content": text})
    for call in calls:
        if call.get("function.name") in _BUILT_IN_CALLS:
            call["function.name"] = call["function.name"].removesuffix("_call")
        parts.append({**call, "type": "tool_call"})
    role, call_id = flat.get("message.role"), flat.get("message.tool_call_id")
    return {"role": role, "id": call_id, "parts": parts}


def _by_name(arguments: Any, given: JsonObject) -> Any:
    """Name the arguments of a Python call, which smolagents' span has as `args` and `kwargs`."""
    match arguments:
        case {"args": list(values), "kwargs": dict(named)}:
            schema = parsed(given.get("tool.parameters"))
            names = list(schema.get("properties", schema)) if isinstance(schema, dict) else []
            if len(values) == 1 and isinstance(values[0], dict) and values[0].keys() <= {*names}:
                return values[0] | named
            if len(values) <= len(names):
                return dict(zip(names, values, strict=False)) | named
    return arguments


def _finish_reason(response: Any) -> Any:
    """Find the reason in the provider's or LangChain's response, which a span holds whole."""
    match response:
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
    return value if is_cut_short(value) else {"input": value}
