"""OpenInference attributes, rewritten as GenAI ones."""

import ast
import contextlib
from functools import lru_cache
from typing import Any

from evals.traces.messages.genai import parsed, text_of
from evals.traces.spans.conventions import TOOL_OPERATION, attributes, numbered
from evals.util import jsontext
from evals.util.jsontext import JsonObject

KIND = "openinference.span.kind"

_COUNTS = {
    "input_tokens": "prompt",
    "output_tokens": "completion",
    "cached_tokens": "prompt_details.cache_read",
    "cache_write_tokens": "prompt_details.cache_write",
    "reasoning_tokens": "completion_details.reasoning",
}


def as_genai(given: JsonObject) -> JsonObject:
    """Beside what was given, since a span may have some of each."""
    kind = given.get(KIND)
    if kind == "TOOL":
        return given | attributes(
            operation=TOOL_OPERATION,
            tool=given.get("tool.name"),
            call_id=given.get("tool.id", given.get("tool_call.id")),
            arguments=arguments_in(given.get("input.value")),
            result=given.get("output.value"),
        )
    if kind != "LLM":
        return given
    schemas = (tool.get("tool.json_schema") for tool in numbered(given, "llm.tools"))
    return given | attributes(
        operation="chat",
        model=given.get("llm.model_name"),
        input=[_message(message) for message in numbered(given, "llm.input_messages")] or None,
        output=[_message(message) for message in numbered(given, "llm.output_messages")] or None,
        finish=given.get("llm.finish_reason") or _finish_reason(given.get("output.value")),
        tools=_tools(*map(text_of, schemas)),
        **{ours: given.get(f"llm.token_count.{theirs}") for ours, theirs in _COUNTS.items()},
    )


@lru_cache(maxsize=16)  # nearly every call of an agent has the same tools
def _tools(*texts: str) -> str | None:
    schemas = [arguments_in(text) for text in texts]
    return jsontext.compact([one.get("function", one) for one in schemas]) if schemas else None


def _message(flat: JsonObject) -> JsonObject:
    contents = numbered(flat, "message.contents")
    parts = [
        {"type": "text", "content": flat.get("message.content")},
        *(
            {
                "type": p.get("message_content.type", "text"),
                "content": p.get("message_content.text"),
            }
            for p in contents
        ),
    ]
    calls = [
        {
            "type": "tool_call",
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in numbered(flat, "message.tool_calls")
    ]
    role, id = flat.get("message.role"), flat.get("message.tool_call_id")
    return {"role": role, "id": id, "parts": [*parts, *calls]}


def _finish_reason(response: Any) -> Any:
    """From the provider's response, or LangChain's, which a span holds whole."""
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
    """JSON, or as LangChain writes them: a Python literal, or a tool's one input as bare text."""
    for parse in (jsontext.parse, ast.literal_eval):
        with contextlib.suppress(
            ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError
        ):
            if isinstance(read := parse(value), dict):
                return read if parse is jsontext.parse else jsontext.parse(jsontext.show(read))
    return value if value is None or isinstance(value, dict) else {"input": value}
