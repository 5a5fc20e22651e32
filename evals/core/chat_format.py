"""Reading OpenAI's chat format, in which tasks, agent files and our loop's replies are written."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from evals.core.messages import Message, Role, ToolRequest, as_written
from evals.util import jsontext
from evals.util.jsontext import JsonObject

# Providers sign or encrypt these, and refuse a history in which they have changed.
PROVIDER_FIELDS = (
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "reasoning_items",
    "thinking_blocks",
    "provider_specific_fields",
    "extra_content",
)

ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
"""Where a call has its arguments: in OpenAI's format, LangChain's, Anthropic's and Llama's."""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


def read_chat_message(data: Any) -> Message:
    """Read a message in OpenAI's chat format. Raises ValueError for anything else."""
    if not isinstance(data, dict) or str(data.get("role")) not in _ROLES:
        raise ValueError('a message needs a "role": system, user, assistant or tool')
    calls = data.get("tool_calls") or []
    if not isinstance(calls, list):
        raise ValueError('"tool_calls" must be a list')
    content, images = _read_content(data.get("content"))
    return Message(
        role=_ROLES[data["role"]],
        content=as_written(content),
        images=images,
        requests=tuple(map(_read_request, calls)),
        call_id=str(data.get("tool_call_id") or ""),
        extra=provider_fields(data),
    )


def read_written_chat(written: Iterable[Any], prefix: str) -> list[Message]:
    """Read messages that a person wrote, and add the call ids that providers need.

    A result with no id answers the first call that has none yet.
    """
    messages = []
    unanswered: list[str] = []
    new_ids = (f"{prefix}{number:04}" for number in count(1))
    for message in map(read_chat_message, written):
        if message.requests:
            requests = [replace(one, id=one.id or next(new_ids)) for one in message.requests]
            message = replace(message, requests=tuple(requests))
            unanswered = [request.id for request in requests]
        elif message.role == "tool" and unanswered:
            message = replace(message, call_id=message.call_id or unanswered[0])
            unanswered = [id for id in unanswered if id != message.call_id]
        messages.append(message)
    return messages


def provider_fields(data: Mapping[str, Any]) -> JsonObject:
    if data.keys().isdisjoint(PROVIDER_FIELDS):
        return {}
    fields: JsonObject = jsontext.plain({k: data[k] for k in PROVIDER_FIELDS if data.get(k)})
    return fields


def _read_request(call: Any) -> ToolRequest:
    if not isinstance(call, dict):
        call = {}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    given = (function[key] for key in ARGUMENT_KEYS if function.get(key) is not None)
    return ToolRequest.read(
        id=str(call.get("id") or ""),
        name=str(function.get("name") or ""),
        given=next(given, None),
        extra=provider_fields(call),
    )


def _read_content(content: Any) -> tuple[Any, tuple[str, ...]]:
    """Return the text and the images."""
    if not isinstance(content, list):
        return content, ()
    texts, images = [], []
    for part in content:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"image_url": {"url": str(url)} | str(url)}:
                images.append(url)
            case {"type": "thinking" | "redacted_thinking" | "reasoning"}:
                pass
            case _:
                raise ValueError('a part of "content" must hold "text" or "image_url"')
    return "\n".join(texts), tuple(images)
