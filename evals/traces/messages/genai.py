"""Messages as tracing libraries record them: in the GenAI conventions' parts, or a provider's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from evals.core.messages import Message, Role
from evals.traces.messages.parts import CALLS, RESULTS, call_id_of, is_part, read_parts
from evals.traces.values import as_list, as_text, first_of, numbered, parsed, under

WITHHELD = ("__REDACTED__", "redacted-by-litellm")
"""What libraries write in place of content that they were told not to record."""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_entries(entries: Iterable[Any], default_role: str = "user") -> list[Message]:
    """Read a list of messages. One whose content was not recorded is left out."""
    messages = []
    for entry in entries:
        if isinstance(entry, Mapping):
            messages += _read_entry(entry, default_role)
    return messages


def read_choices(choices: list[Any]) -> Message | None:
    """Read the first choice. Some libraries list its reasoning before it, as a message."""
    reasoning = None
    for message in read_entries(map(_message_in, choices), "assistant"):
        if message.role == "tool":  # of a tool that the provider ran
            continue
        if message.extra and not (message.content or message.requests):
            reasoning = message
        elif reasoning and not message.extra:
            return replace(message, role="assistant", extra=reasoning.extra)
        else:
            return replace(message, role="assistant")
    return reasoning


def without_withheld(fields: Any) -> Any:
    if not isinstance(fields, Mapping):
        return fields
    return {key: value for key, value in fields.items() if value not in WITHHELD}


def _read_entry(entry: Mapping[str, Any], default_role: str) -> list[Message]:
    role = _ROLES.get(str(entry.get("role") or default_role).lower(), "user")
    content = read_parts(map(without_withheld, _parts_of(entry)))
    text = "\n".join(filter(None, content.texts))
    if role == "tool":
        result = text if content.texts else entry.get("content")
        if content.results or result is None:
            return content.results
        return [Message("tool", as_text(result), call_id=call_id_of(entry))]
    if not (content.texts or content.thoughts or content.requests):
        return content.results
    extra = {"reasoning_content": "\n".join(content.thoughts)} if content.thoughts else {}
    return [*content.results, Message(role, text, requests=tuple(content.requests), extra=extra)]


def _message_in(choice: Any) -> Any:
    if not isinstance(choice, Mapping):
        return None
    if "message" not in choice:
        return under(choice, "message") or choice
    message = parsed(choice["message"])
    keys = {"role", "content", "parts", "tool_calls"}
    if isinstance(message, Mapping) and (not message or keys & message.keys()):
        return message
    return {"content": choice["message"]}


def _parts_of(entry: Mapping[str, Any]) -> list[Any]:
    """List all that a message holds as parts: its reasoning, its content and its calls."""
    if entry.get("type") in (*CALLS, *RESULTS):  # an item of the Responses API
        return [entry]
    parts = as_list(entry.get("parts"))
    if parts and entry.keys() <= {"role", "parts", "finish_reason", "id"}:
        return parts
    entry = without_withheld(entry)
    calls = as_list(entry.get("tool_calls")) or numbered(entry, "tool_calls")
    calls += as_list(entry.get("function_call") or under(entry, "function_call") or None)
    return [
        {"type": "reasoning", "text": first_of(entry, "reasoning_content", "reasoning")},
        *(parts or _content_parts(first_of(entry, "content", "refusal"))),
        *({**call, "type": "tool_call"} for call in calls if isinstance(call, Mapping)),
    ]


def _content_parts(content: Any) -> list[Any]:
    """Read content as parts. They may come as JSON text, but so may an answer, which stays text."""
    parts = parsed(content)
    if isinstance(parts, list | tuple) and parts:
        if isinstance(content, str):
            are_parts = all(map(is_part, parts))
        else:
            are_parts = any(isinstance(part, str) or is_part(part) for part in parts)
        if are_parts:
            return list(parts)
    return [{"type": "text", "text": content}]
