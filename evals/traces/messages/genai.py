"""Messages as tracing libraries record them: in the GenAI conventions' parts, or a provider's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from evals.core.messages import Message, Role
from evals.traces.messages import kinds
from evals.traces.messages.calls import call_id_of
from evals.traces.messages.kinds import is_part
from evals.traces.messages.parts import as_failure, is_failure, read_parts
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
    messages: list[Message] = []
    for entry in entries:
        if not isinstance(entry, Mapping):
            continue
        for message in _read_entry(entry, default_role):
            if messages and _is_same_reply(messages[-1], message):
                message = _joined(messages.pop(), message)
            messages.append(message)
    return messages


def read_choices(choices: list[Any]) -> Message | None:
    """Read a reply: the first text of any choice, and the calls of all, as the agent got them."""
    reply = None
    for choice in map(_message_in, choices):
        for message in read_entries([choice], "assistant"):
            if message.role == "tool":  # of a tool that the provider ran
                message = Message("assistant", results=(message,))
            elif reply and reply.content:
                message = replace(message, content="", extra={})
            reply = _joined(reply, message) if reply else replace(message, role="assistant")
    return reply


def _joined(first: Message, second: Message) -> Message:
    """Join two pieces of one reply."""
    return Message(
        "assistant",
        "\n".join(filter(None, [first.content, second.content])),
        requests=first.requests + second.requests,
        extra=first.extra or second.extra,
        results=first.results + second.results,
        gaps=first.gaps + second.gaps,
    )


def without_withheld(fields: Any) -> Any:
    if not isinstance(fields, Mapping):
        return fields
    return {key: value for key, value in fields.items() if value not in WITHHELD}


def _is_same_reply(earlier: Message, later: Message) -> bool:
    """Tell the items of one reply, which Responses lists one by one, from two replies."""
    if not earlier.role == later.role == "assistant":
        return False
    return bool(earlier.requests or later.requests or not (earlier.content and later.content))


def _read_entry(entry: Mapping[str, Any], default_role: str) -> list[Message]:
    role = _ROLES.get(str(entry.get("role") or default_role).lower(), "user")
    if _is_item(entry):
        role, parts = "assistant", [entry]
    else:
        parts = _parts_of(entry)
    content = read_parts(map(without_withheld, parts))
    message = content.as_reply()
    if role == "tool":
        result = message.content if content.texts else entry.get("content")
        if content.results or result is None:
            return content.results
        text = as_failure(as_text(result)) if is_failure(entry) else as_text(result)
        return [Message("tool", text, call_id=call_id_of(entry))]
    gaps = tuple(content.gaps) if role == "assistant" else ()
    if not (content.texts or content.thoughts or content.requests or gaps):
        return content.results
    asked = {request.id for request in content.requests}
    own = tuple(result for result in content.results if result.call_id in asked)
    earlier = [result for result in content.results if result.call_id not in asked]
    return [*earlier, replace(message, role=role, results=own, gaps=gaps)]


def _is_item(entry: Mapping[str, Any]) -> bool:
    """Tell an item of the Responses API that is no message."""
    kind = entry.get("type")
    if not isinstance(kind, str) or kind == "message":
        return False
    if kinds.is_call(kind) or kinds.is_result(kind) or kind in kinds.THOUGHTS | kinds.MARKS:
        return True
    return all(entry.get(key) is None for key in ("role", "content", "parts", "tool_calls"))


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
    parts = as_list(entry.get("parts"))
    if parts and entry.keys() <= {"role", "parts", "finish_reason", "id"}:
        return parts
    entry = without_withheld(entry)
    calls = as_list(entry.get("tool_calls")) or numbered(entry, "tool_calls")
    calls += as_list(entry.get("function_call") or under(entry, "function_call") or None)
    calls += as_list(entry.get("invalid_tool_calls"))
    calls = [call for call in calls if isinstance(call, Mapping)]
    parts = parts or _content_parts(first_of(entry, "content", "refusal"))
    listed = set(map(call_id_of, calls)) - {""}
    return [
        {"type": "reasoning", "text": first_of(entry, "reasoning_content", "reasoning")},
        *(part for part in parts if not (is_part(part) and _is_listed(part, listed))),
        *({**call, "type": "tool_call"} for call in calls),
    ]


def _is_listed(part: Mapping[str, Any], ids: set[str]) -> bool:
    """Tell whether a part is a call that `tool_calls` has too, as LangChain writes them."""
    return part.get("type") in kinds.CALLS and call_id_of(part) in ids


def _content_parts(content: Any) -> list[Any]:
    """Read content as parts. They may come as JSON text, but so may an answer, which stays text."""
    parts = parsed(content)
    if isinstance(parts, list | tuple) and parts:
        if isinstance(content, str):
            are_parts = any(map(is_part, parts)) and all(map(_has_type, parts))
        else:
            are_parts = any(isinstance(part, str) or is_part(part) for part in parts)
        if are_parts:
            return list(parts)
    return [{"type": "text", "text": content}]


def _has_type(part: Any) -> bool:
    return is_part(part) or (isinstance(part, Mapping) and "type" in part)
