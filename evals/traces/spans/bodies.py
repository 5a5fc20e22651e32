"""Rewriting a model call's whole request and response, as SDKs record them, as GenAI attributes."""

from typing import Any

from evals.traces.messages.kinds import is_call
from evals.traces.messages.responses import parts_of_item
from evals.traces.spans.conventions import attributes
from evals.traces.tool_schemas import definitions_in
from evals.traces.values import as_list, parsed
from evals.util.jsontext import JsonObject


def attributes_of(request: Any, response: Any) -> JsonObject:
    asked, answered = _as_object(request), _as_object(response)
    config = _as_object(asked.get("config"))
    tools = as_list(asked.get("tools") or config.get("tools") or answered.get("tools"))
    messages = []
    for entry in _messages_in(request):
        if _holds_schema(entry):
            tools.append(entry["content"])
        else:
            messages.append(entry)
    instructions = asked.get("system") or asked.get("instructions")
    instructions = instructions or config.get("system_instruction")
    if not instructions:
        instructions = answered.get("instructions") if "output" in answered else None
    finish = answered.get("finish_reason") or answered.get("stop_reason")
    return attributes(
        instructions=instructions,
        input=messages or None,
        output=_choices_in(response) or None,
        finish=finish or (answered.get("incomplete_details") or {}).get("reason"),
        tools=list(definitions_in(map(parsed, tools))) or None,
    )


def _as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _messages_in(request: Any) -> list[JsonObject]:
    match request:
        case {"role": _}:
            return [request]
        case {"messages": inner} | {"contents": inner} | {"input": inner} | {"prompt": inner}:
            return _messages_in(inner)
        case [[*inner]]:
            return _messages_in(inner)
        case [*entries] if all(isinstance(entry, dict) for entry in entries):
            return [_as_message(entry) for entry in entries]
    return [{"role": "user", "content": request}] if request else []


def _choices_in(response: Any) -> list[JsonObject]:
    match response:
        case {"choices": [dict(), *_] as choices}:
            return list(choices)
        case {"candidates": [*candidates]}:
            return [choice for one in candidates for choice in _choices_in(one)]
        case {"content": {"parts": _} as inner}:
            return _choices_in(inner)
        case {"output": [*items], "object": "response"}:
            return [as_one_message(items)]
        case [{"type": "text" | "thinking" | "tool_use"}, *_]:
            return [{"role": "assistant", "content": response}]
        case [{"type": str(kind)}, *_] if kind in ("reasoning", "message") or is_call(kind):
            return [as_one_message(response)]
        case [{"role": _}, *_]:
            return [_as_message(entry) for entry in response]
        case (
            {"role": "assistant" | "model"}
            | {"type": "ai" | "function_call"}
            | {"tool_calls": _}
            | {"parts": [dict(), *_]}
        ):
            return [_as_message(response)]
    return [{"role": "assistant", "content": response}] if response else []


def as_one_message(items: list[Any]) -> JsonObject:
    """Join the items of a reply of the Responses API."""
    parts = []
    for item in items:
        parts += parts_of_item(item) if isinstance(item, dict) else [item]
    return {"role": "assistant", "parts": parts}


def _as_message(entry: JsonObject) -> JsonObject:
    """Add `role` and `tool_calls`, which LangChain has in `type` and `additional_kwargs`."""
    calls = entry.get("tool_calls") or (entry.get("additional_kwargs") or {}).get("tool_calls")
    role = entry.get("role") or (entry.get("type") if "content" in entry else None)
    return {**entry, "role": role, "tool_calls": calls}


def _holds_schema(entry: JsonObject) -> bool:
    """Tell whether this is a tool's schema, which LangChain lists among the messages."""
    if entry.get("role") != "tool" or entry.get("tool_call_id"):
        return False
    content = _as_object(parsed(entry.get("content")))
    return "function" in content or "input_schema" in content
