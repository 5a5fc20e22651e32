"""A message as tracing libraries write it: in the conventions' parts, or in a provider's form."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from evals.core.events import Usage
from evals.core.messages import Message, Role, ToolRequest
from evals.traces.spans.conventions import WITHHELD, numbered
from evals.util import jsontext
from evals.util.text import encodable

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("reasoning", "thinking")
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_MEDIA = ("image", "image_url", "input_image", "document", "redacted_thinking")
# Bedrock and Gemini give a part no type, and put it under one of these keys.
_KEYED = {
    "toolUse": "tool_call",
    "function_call": "tool_call",
    "toolResult": "tool_result",
    "function_response": "tool_result",
    "reasoningContent": "reasoning",
}
_OF_PARTS = {"role", "parts", "finish_reason", "id"}
"""The keys of a message that has nothing beside its parts."""
_IDS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")


def messages_of(entry: Any, default_role: str = "user") -> Iterator[Message]:
    """Nothing for a message whose content was not recorded."""
    if not isinstance(entry, Mapping):
        return
    role = _ROLES.get(str(entry.get("role") or default_role).lower(), "user")
    texts, thoughts, requests, has_results = [], [], [], False
    for part in map(_typed, _parts(entry)):
        kind, text = part.get("type"), _first(part, "content", "text", "thinking", "refusal")
        if kind in _RESULTS:
            has_results = True
            yield Message("tool", _result(part), call_id=_id(part))
        elif kind in _CALLS:
            requests.append(_request(part))
        elif kind in _THOUGHTS and text:
            thoughts.append(text_of(text))
        elif kind in _TEXTS and text is not None:
            texts.append(text_of(text))
    text = "\n".join(filter(None, texts))
    if role == "tool":
        if not has_results and (content := text if texts else entry.get("content")) is not None:
            yield Message("tool", text_of(content), call_id=_id(entry))
    elif texts or thoughts or requests:
        extra = {"reasoning_content": "\n".join(thoughts)} if thoughts else {}
        yield Message(role, text, requests=tuple(requests), extra=extra)


def reply_in(choices: list[Any]) -> Message | None:
    """The first choice. Some libraries list its reasoning before it, as a message of its own."""
    thought = None
    for choice in choices:
        for message in messages_of(_message_in(choice), "assistant"):
            if message.role == "tool":  # of a tool that the provider ran
                continue
            if message.content or message.requests or not message.extra:
                extra = message.extra or (thought.extra if thought else {})
                return replace(message, role="assistant", extra=extra)
            thought = message
    return thought


def parsed(value: Any) -> Any:
    """What JSON text stands for; anything else, as it is."""
    try:
        return jsontext.parse(value) if isinstance(value, str) else value
    except ValueError:
        return value


def listed(value: Any) -> list[Any]:
    """A list, which may be JSON text, as may each of its items."""
    if value is None:
        return []
    value = parsed(value)
    if isinstance(value, list | tuple):
        return [item if isinstance(inner := parsed(item), str) else inner for item in value]
    return [value] if isinstance(value, Mapping) else []


def whole_number(value: Any) -> int | None:
    """12, 12.0 and "12" alike. Anything else, such as "n/a", is unknown."""
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def usage_of(*counts: Any) -> Usage:
    """From counts of tokens as a file has them, in the order of its fields."""
    return Usage(*map(whole_number, counts))


def text_of(value: Any) -> str:
    if value is None:
        return ""
    return encodable(value) if isinstance(value, str) else jsontext.show(value)


def _message_in(choice: Any) -> Any:
    if not isinstance(choice, Mapping):
        return None
    if "message" not in choice:
        return _under(choice, "message") or choice
    message = parsed(choice["message"])
    is_message = isinstance(message, Mapping) and not (
        message and message.keys().isdisjoint(("role", "content", "parts", "tool_calls"))
    )
    return message if is_message else {"content": choice["message"]}


def _parts(entry: Mapping[str, Any]) -> list[Any]:
    if entry.get("type") in (*_CALLS, *_RESULTS):  # an item of the Responses API
        return [entry]
    if entry.keys() <= _OF_PARTS and (parts := listed(entry.get("parts"))):
        return parts
    calls = listed(entry.get("tool_calls")) or numbered(entry, "tool_calls")
    calls += listed(entry.get("function_call") or _under(entry, "function_call") or None)
    return [
        {"type": "reasoning", "text": _first(entry, "reasoning_content", "reasoning")},
        *(listed(entry.get("parts")) or _blocks(_first(entry, "content", "refusal"))),
        *({**call, "type": "tool_call"} for call in calls if isinstance(call, Mapping)),
    ]


def _blocks(content: Any) -> list[Any]:
    """Blocks may come as JSON text, but so may an answer, which is left as it is."""
    blocks = parsed(content)
    if isinstance(blocks, list | tuple) and blocks:
        if isinstance(content, str):
            return list(blocks) if all(map(_is_block, blocks)) else [content]
        if any(isinstance(block, str) or _is_block(block) for block in blocks):
            return list(blocks)
    return [{"type": "text", "text": content}]


def _is_block(value: Any) -> bool:
    match value:
        case {"type": kind} if kind in _TEXTS:
            return not value.keys().isdisjoint(("text", "content", "refusal"))
        case {"type": kind}:
            return kind in (*_THOUGHTS, *_CALLS, *_RESULTS, *_MEDIA)
    return isinstance(value, Mapping) and len(value) == 1 and value.keys() <= {"text", *_KEYED}


def _typed(part: Any) -> Mapping[str, Any]:
    if not isinstance(part, Mapping):
        return {"type": "text", "text": part}
    if "type" in part:
        return part
    for key, kind in _KEYED.items():
        if isinstance(inner := part.get(key), Mapping):
            thought = inner.get("reasoningText")
            return {**(thought if isinstance(thought, Mapping) else inner), "type": kind}
    return {**part, "type": "reasoning" if part.get("thought") else "text"}


def _request(part: Mapping[str, Any]) -> ToolRequest:
    function = part.get("function")
    call = function if isinstance(function, Mapping) else _under(part, "function") or part
    name, arguments = _first(call, "name", "toolName"), _first(call, "arguments", "input", "args")
    return ToolRequest.read(_id(part), str(name or ""), arguments)


def _result(part: Mapping[str, Any]) -> str:
    result = _first(part, "response", "result", "output", "content")
    has_failed = part.get("is_error") or part.get("isError") or part.get("status") == "error"
    match result:
        case {"type": "text" | "json" | "error-text" | "error-json" as kind, "value": value}:
            result, has_failed = value, kind.startswith("error")
        case [_, *_] if all(map(_is_block, result)) and all("text" in one for one in result):
            result = "\n".join(text_of(block["text"]) for block in result)
    text = text_of(result)
    return f"Error: {text}" if has_failed and not text.startswith("Error") else text


def _id(data: Mapping[str, Any]) -> str:
    return str(_first(data, *_IDS) or "")


def _first(data: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := data.get(key)) is not None and value not in WITHHELD:
            return value
    return None


def _under(flat: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    start = f"{prefix}."
    return {key.removeprefix(start): flat[key] for key in flat if key.startswith(start)}
