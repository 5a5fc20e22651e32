"""A model call's whole request and response, as SDKs record them -> GenAI attributes."""

from collections.abc import Iterator, Mapping
from typing import Any

from evals.traces.messages.genai import listed, parsed
from evals.traces.spans.conventions import attributes
from evals.util.jsontext import JsonObject

_BLOCKS = ("text", "thinking", "tool_use")


def attributes_of(request: Any, response: Any) -> JsonObject:
    asked, answered = (body if isinstance(body, dict) else {} for body in (request, response))
    config = asked["config"] if isinstance(asked.get("config"), dict) else {}
    sent = _sent(request)
    # LangChain lists the tools' schemas among the messages.
    schemas = [entry["content"] for entry in sent if _holds_schema(entry)]
    tools = listed(asked.get("tools") or config.get("tools") or answered.get("tools")) + schemas
    return attributes(
        instructions=asked.get("system")
        or asked.get("instructions")
        or config.get("system_instruction")
        or (answered.get("instructions") if "output" in answered else None),
        input=list(_joined([entry for entry in sent if not _holds_schema(entry)])) or None,
        output=_choices(response) or None,
        finish=answered.get("finish_reason")
        or answered.get("stop_reason")
        or (answered.get("incomplete_details") or {}).get("reason"),
        tools=[one for tool in tools for one in _declared(tool)] or None,
    )


def _sent(request: Any) -> list[JsonObject]:
    match request:
        case {"role": _}:
            return [request]
        case {"messages": inner} | {"contents": inner} | {"input": inner} | {"prompt": inner}:
            return _sent(inner)
        case [[*inner]]:
            return _sent(inner)
        case [*entries] if all(isinstance(entry, dict) for entry in entries):
            return [_plain(entry) for entry in entries]
    return [{"role": "user", "content": request}] if request else []


def _choices(response: Any) -> list[JsonObject]:
    match response:
        case {"choices": [dict(), *_] as choices}:
            return list(choices)
        case {"candidates": [inner, *_]} | {"content": {"parts": _} as inner}:
            return _choices(inner)
        case {"output": [*items], "object": "response"}:
            return _choices(items)
        case [{"type": kind}, *_] if kind in _BLOCKS:
            return [{"role": "assistant", "content": response}]
        case [{"role": _} | {"type": "reasoning" | "function_call" | "message"}, *_]:
            return list(_joined([_plain(entry) for entry in response]))
        case (
            {"role": "assistant" | "model"}
            | {"type": "ai" | "function_call"}
            | {"tool_calls": _}
            | {"parts": [dict(), *_]}
        ):
            return [_plain(response)]
    return [{"role": "assistant", "content": response}] if response else []


def _plain(entry: JsonObject) -> JsonObject:
    """LangChain has the role in `type`, and may keep a reply's calls aside."""
    aside = entry.get("additional_kwargs") or {}
    calls = entry.get("tool_calls") or aside.get("tool_calls")
    is_models = entry.get("type") in ("function_call", "reasoning")
    role = "assistant" if is_models else entry.get("role") or entry.get("type")
    return {**entry, "role": role, "tool_calls": calls}


def _joined(entries: list[JsonObject]) -> Iterator[JsonObject]:
    """The Responses API has an item for each call of one reply."""
    reply: JsonObject | None = None
    for entry in entries:
        if entry.get("type") == "function_call":
            reply = reply or {"role": "assistant"}
            reply = {**reply, "tool_calls": [*listed(reply.get("tool_calls")), entry]}
        elif entry.get("type") != "reasoning":
            yield from [reply] if reply else ()
            reply = entry if entry.get("role") == "assistant" else None
            yield from () if reply else [entry]
    yield from [reply] if reply else ()


def _holds_schema(entry: JsonObject) -> bool:
    content = parsed(entry.get("content")) if entry.get("role") == "tool" else None
    is_schema = isinstance(content, dict) and not {"function", "input_schema"}.isdisjoint(content)
    return is_schema and not entry.get("tool_call_id")


def _declared(tool: Any) -> list[Any]:
    """Gemini has several functions in one tool."""
    tool = parsed(tool)
    return listed(tool.get("function_declarations", tool)) if isinstance(tool, Mapping) else []
