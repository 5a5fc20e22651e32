"""Messages of OpenAI's Chat Completions and of Anthropic's Messages, which logs often mix."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evals.core.chat_format import read_chat_message
from evals.core.messages import Message
from evals.traces.messages.parts import Content, as_failure, is_failure, read_parts
from evals.traces.values import as_text, first_of
from evals.util.jsontext import JsonObject


def read_messages(items: Iterable[JsonObject], system: Any = None) -> list[Message]:
    """Read a conversation. Anthropic has the `system` prompt beside it."""
    messages = read_message({"role": "system", "content": system}) if system else []
    for item in items:
        if item["role"] == "function":
            item = {**item, "role": "tool"}
        messages += read_message(with_tool_calls(item))
    return messages


def read_message(data: JsonObject) -> list[Message]:
    """Read one message. A user's comes after a message for each tool result that it holds."""
    parts = first_of(data, "content", "parts")
    if isinstance(parts, list):
        *results, message = _read_with_parts(data, parts)
        has_more = message.content or message.images or message.requests or message.extra
        if message.role in ("user", "system") and not has_more:
            return results
    else:
        results, message = [], read_chat_message(data)
    if message.role == "tool" and is_failure(data):
        message = replace(
            message, content=as_failure(message.content or as_text(data.get("error")))
        )
    return [*results, message]


def _read_with_parts(data: JsonObject, parts: list[Any]) -> list[Message]:
    is_reply = data.get("role") == "assistant"
    content = read_parts(parts, is_input=not is_reply)
    if data.get("role") == "tool" and content.results and not content.texts:  # Vercel's
        return content.results
    flat = {**data, "content": "\n".join(content.texts)}
    if content.thoughts:
        flat["reasoning_content"] = "\n".join(content.thoughts)
    message = with_content(read_chat_message(flat), content)
    if is_reply:
        return [replace(message, results=tuple(content.results))]
    return [*content.results, message]


def with_content(message: Message, content: Content) -> Message:
    """Add the images, calls and gaps of its parts. LangChain has each call in both places."""
    if not (content.images or content.requests or content.gaps):
        return message
    listed = {request.id for request in message.requests if request.id}
    others = [request for request in content.requests if request.id not in listed]
    return replace(
        message,
        images=tuple(content.images),
        requests=(*message.requests, *others),
        gaps=tuple(content.gaps),
    )


def message_of(role: str, content: Any, call_id: Any = None) -> Message:
    """Make a message of a text, of one part, or of a list of parts."""
    if isinstance(content, dict) and "text" in content:
        content = [content]
    messages = read_message({"role": role, "content": content, "tool_call_id": call_id})
    return messages[-1] if messages else read_chat_message({"role": role})


def with_tool_calls(message: JsonObject) -> JsonObject:
    """Rewrite the older `function_call`, custom tools' calls and LangChain's invalid ones."""
    calls = message.get("tool_calls") or []
    if message.get("function_call") and not calls:
        calls = [message["function_call"]]
    if message.get("invalid_tool_calls"):
        calls = [*calls, *message["invalid_tool_calls"]]
    if not (calls and isinstance(calls, list)):
        return message
    return {**message, "tool_calls": list(map(_as_function_call, calls))}


def _as_function_call(call: Any) -> Any:
    match call:
        case {"custom": {"name": name, "input": text}}:
            return {**call, "name": name, "arguments": {"input": text}}
        case {"function": dict()} | {"name": _}:
            return call
        case {"type": str(kind)} if kind != "function":  # a tool that a provider built in
            return {**call, "name": kind, "arguments": call.get(kind)}
    return call
